package garbagecollector

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func expectLines(w *looptest.World, want int, pattern string) {
	w.T.Helper()
	if got := len(regexp.MustCompile(pattern).FindAllString(w.Log(), -1)); got != want {
		w.T.Errorf("%d lines match %s, want %d:\n%s", got, pattern, want, w.Log())
	}
}

func TestTheRecordNamesTheRootCause(t *testing.T) {
	const leaf = `object="configmap/default/c" uid="configmap-c" .* cause="configmap/default/b" .* root="configmap/default/%s" `
	for name, row := range map[string]struct {
		play func(*looptest.World)
		root string
	}{
		"in the background": {func(w *looptest.World) { w.Delete("configmap/root") }, "root"},
		"in the foreground": {deleting("root", inForeground), "root"},
		"after a restart it is shorter": {func(w *looptest.World) {
			w.Refuse(looptest.Delete("configmap/c"))
			w.Delete("configmap/root")
			w.Advance(time.Second)
			w.Heal()
			w.Restart()
		}, "b"},
		"a delete whose answer is lost may be another's": {func(w *looptest.World) {
			w.LoseReply(looptest.Delete("configmap/b"))
			w.Delete("configmap/root")
		}, "b"},
		"somebody else deletes a link first": {func(w *looptest.World) {
			w.Delay(looptest.Delete("configmap/b"), 500*time.Millisecond)
			w.Delete("configmap/root")
			w.Advance(100 * time.Millisecond)
			w.Delete("configmap/b")
		}, "b"},
	} {
		t.Run(name, func(t *testing.T) {
			looptest.Test(t, func(w *looptest.World) {
				w.Add(configMap("root"), configMap("a", "root"), configMap("b", "a"), configMap("c", "b"))
				w.Start(loop.Spec{Name: "gc", Setup: Config{}.Setup})
				w.Advance(time.Second)
				row.play(w)
				w.Advance(time.Minute)
				expectLines(w, 1, `action="delete" `+fmt.Sprintf(leaf, row.root))
				expectLines(w, 0, "Unspecified")
				w.Discard()
			})
		})
	}
}

func TestTheBrake(t *testing.T) {
	const volume = `{kind: PersistentVolume, metadata: {name: disk},
		spec: {persistentVolumeReclaimPolicy: Delete, claimRef: {namespace: default, name: data, uid: persistentvolumeclaim-data}}}`
	const release = `{metadata: {annotations: {minikcm.io/allow-data-loss: "true"}}}`
	claim := looptest.With(owned("PersistentVolumeClaim", "data", "gone"), `{spec: {volumeName: disk}}`)
	policy := func(name string) string { return `{spec: {persistentVolumeReclaimPolicy: ` + name + `}}` }
	deleted := []looptest.Call{looptest.Delete("persistentvolumeclaim/data")}
	holds := func(want float64) func(*looptest.World) {
		return func(w *looptest.World) {
			if got := w.Metric("minikcm_deletion_brake_held_claims"); got != want {
				w.T.Errorf("the metric counts %v holds, want %v", got, want)
			}
		}
	}
	heldUntil := func(name, reference, patch string, want []looptest.Call) looptest.Row {
		return looptest.Row{
			Name: "it is held until " + name, Given: []string{defaultNamespace, claim, volume, configMap("keeper")}, For: time.Minute,
			Check: func(w *looptest.World) {
				holds(1)(w)
				expectLines(w, 1, "The deletion brake holds")
				w.ExpectFindings("persistentvolumeclaim/data", "its owner is gone, but the deletion brake holds it*")
			},
			Then: []looptest.Step{{Do: func(w *looptest.World) { w.Edit(reference, patch) }, Want: want, Check: holds(0)}},
		}
	}
	looptest.Run(t, loop.Spec{Setup: Config{Brake: true}.Setup}, []looptest.Row{
		heldUntil("it is annotated", "persistentvolumeclaim/data", release, deleted),
		heldUntil("its namespace is annotated", "namespace/default", release, deleted),
		heldUntil("its volume is retained", "persistentvolume/disk", policy("Retain"), deleted),
		heldUntil("it has no owner", "persistentvolumeclaim/data", `{metadata: {ownerReferences: null}}`, nil),
		{Name: "recycling destroys too", Given: []string{claim, looptest.With(volume, policy("Recycle"))}, Check: holds(1)},
		{Name: "off, it holds nothing", Loops: []loop.Spec{{Setup: Config{}.Setup}}, Given: []string{claim, volume}, Want: deleted},
		{Name: "a PVC that is not bound goes", Given: []string{owned("PersistentVolumeClaim", "data", "gone"), volume}, Want: deleted},
		{
			Name: "a pod's PVC goes", Want: deleted,
			Given: []string{volume, looptest.With(claim, `{metadata: {ownerReferences: [{apiVersion: v1, kind: Pod, name: gone, uid: pod}]}}`)},
		},
		{
			Name: "a stale cache does not let it go", Given: []string{claim, configMap("gone"), looptest.With(volume, policy("Retain"))},
			Then: []looptest.Step{{For: 10 * time.Second, Do: func(w *looptest.World) {
				w.HoldWatch("persistentvolume")
				w.Edit("persistentvolume/disk", policy("Delete"))
				w.Delete("configmap/gone")
			}}, {For: 2 * time.Second, Do: func(w *looptest.World) { w.ReleaseWatch("persistentvolume") }, Check: holds(1)}},
		},
	})
}

func TestAnOwnerIsCalledDeletedOnlyIfThatWasSeen(t *testing.T) {
	says := func(pattern string) func(*looptest.World) {
		return func(w *looptest.World) { expectLines(w, 1, pattern) }
	}
	deleted := []looptest.Call{looptest.Delete("configmap/a")}
	looptest.Run(t, loop.Spec{Setup: Config{}.Setup}, []looptest.Row{
		{Name: "it was never there", Given: []string{configMap("a", "owner")}, Want: deleted, Check: says(`"OwnerMissing" .*was not found`)},
		{
			Name:  "it was restored",
			Given: []string{configMap("a", "owner"), `{kind: ConfigMap, metadata: {name: owner, uid: new}}`},
			Want:  deleted, Check: says(`"OwnerMissing" .*has another UID`),
		},
		{
			Name: "it is deleted", Given: []string{configMap("a", "owner"), configMap("owner")},
			Then: []looptest.Step{{Do: func(w *looptest.World) { w.Delete("configmap/owner") }, Want: deleted, Check: says(`"OwnerDeleted"`)}},
		},
	})
}
