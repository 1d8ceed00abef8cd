package protection

import (
	"testing"
	"time"

	"github.com/minikcm/minikcm/controllers/gates"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

const (
	pvcRef, pvRef, classRef = "persistentvolumeclaim/data", "persistentvolume/disk", "volumeattributesclass/gold"

	dataPVC = `{kind: PersistentVolumeClaim, metadata: {name: data}}`
	diskPV  = `{kind: PersistentVolume, metadata: {name: disk}}`
	webPod  = `{kind: Pod, metadata: {name: web}, spec: {nodeName: worker, volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}}`

	isBound = `{status: {phase: Bound}}`
)

func finalizer(kind string) string {
	return `{metadata: {finalizers: [kubernetes.io/` + kind + `-protection]}}`
}

func protected(reference, kind string) []looptest.Call {
	return []looptest.Call{looptest.Update(reference).With("%s", finalizer(kind))}
}

func released(reference string) []looptest.Call {
	return []looptest.Call{looptest.Update(reference).With(`{metadata: {finalizers: []}}`)}
}

func deletes(reference string) func(*looptest.World) {
	return func(w *looptest.World) { w.Delete(reference) }
}

func removes(reference string) func(*looptest.World) {
	return func(w *looptest.World) { w.Remove(reference) }
}

// addsUnseen adds an object that the cache of its kind does not show, and then deletes another.
func addsUnseen(kind, object, thenDelete string) func(*looptest.World) {
	return func(w *looptest.World) {
		w.HoldWatch(kind)
		w.Add(object)
		w.Delete(thenDelete)
	}
}

func TestPVProtection(t *testing.T) {
	looptest.Run(t, loop.Spec{Setup: SetupVolumes}, []looptest.Row{{
		Name:  "a PV is kept while it is bound",
		Given: []string{looptest.With(diskPV, isBound)},
		Want:  protected(pvRef, "pv"),
		Then: []looptest.Step{
			{Do: deletes(pvRef)},
			{Do: func(w *looptest.World) { w.Edit(pvRef, `{status: {phase: Released}}`) }, Want: released(pvRef)},
		},
	}, {
		Name:   "a refused update is retried",
		Before: func(w *looptest.World) { w.Refuse(looptest.Update(pvRef).Times(1)) },
		Given:  []string{diskPV},
		Want:   append(protected(pvRef, "pv"), looptest.Update(pvRef).Failing()),
	}})
}

func TestPVCProtection(t *testing.T) {
	guarded := looptest.With(dataPVC, finalizer("pvc"))

	looptest.Run(t, loop.Spec{Setup: Config{}.SetupClaims}, []looptest.Row{{
		Name:  "a PVC is kept while a pod uses it",
		Given: []string{dataPVC, webPod},
		Want:  protected(pvcRef, "pvc"),
		Check: func(w *looptest.World) { w.ExpectFindings(pvcRef) },
		Then: []looptest.Step{
			{Do: deletes(pvcRef), Check: func(w *looptest.World) { w.ExpectFindings(pvcRef, "*protected while pods use it") }},
			{Do: removes("pod/web"), Want: released(pvcRef)},
		},
	}, {
		Name:  "a pod without a node keeps no PVC",
		Given: []string{guarded, looptest.With(webPod, `{spec: {nodeName: null}}`)},
		Then:  []looptest.Step{{Do: deletes(pvcRef), Want: released(pvcRef)}},
	}, {
		Name:  "a pod that the cache never shows keeps the PVC for as long as it exists",
		Given: []string{guarded},
		Then: []looptest.Step{
			{Do: addsUnseen("pod", webPod, pvcRef), For: time.Minute},
			{Do: removes("pod/web"), For: 30 * time.Second, Want: released(pvcRef)},
		},
	}, {
		Name:  "a PVC is kept while pods cannot be listed",
		Given: []string{guarded},
		Then: []looptest.Step{{For: time.Minute, Do: func(w *looptest.World) {
			w.LoseRequest(looptest.List("pod"))
			w.Delete(pvcRef)
		}}},
	}})
}

func TestUnusedCondition(t *testing.T) {
	condition := func(status string) string {
		return `{status: {conditions: [{type: Unused, status: "` + status + `", lastProbeTime: null}]}}`
	}
	set := func(status string) []looptest.Call {
		return []looptest.Call{looptest.UpdateStatus(pvcRef).With("%s", condition(status))}
	}
	bound := looptest.With(dataPVC, finalizer("pvc"), isBound)
	olderRelease := func(w *looptest.World) { w.SetRelease(unusedSince - 1) }

	looptest.Run(t, loop.Spec{Setup: Config{}.SetupClaims}, []looptest.Row{{
		Name:  "the condition follows the PVC's pods",
		Given: []string{bound},
		Want:  set("True"),
		Then: []looptest.Step{
			{Do: func(w *looptest.World) { w.Add(webPod) }, Want: set("False")},
			{Do: func(w *looptest.World) { w.Edit("pod/web", `{status: {phase: Succeeded}}`) }, Want: set("True")},
		},
	}, {
		Name: "an older release gets no new condition", Before: olderRelease, Given: []string{bound},
	}, {
		Name: "a gate that is turned off adds no condition", Given: []string{bound},
		Loops: []loop.Spec{{Setup: Config{Gates: gates.Settings{gates.PersistentVolumeClaimUnusedSinceTime: false}}.SetupClaims}},
	}, {
		Name: "a gate that is turned on adds it on an older release", Before: olderRelease, Given: []string{bound},
		Loops: []loop.Spec{{Setup: Config{Gates: gates.Settings{gates.PersistentVolumeClaimUnusedSinceTime: true}}.SetupClaims}},
		Want:  set("True"),
	}, {
		Name: "but not where the loop may not write it", Before: func(w *looptest.World) { w.SetRelease(35) }, Given: []string{bound},
		Loops: []loop.Spec{{Setup: Config{Gates: gates.Settings{gates.PersistentVolumeClaimUnusedSinceTime: true}}.SetupClaims}},
	}, {
		Name: "an older release has its conditions kept up", Before: olderRelease,
		Given: []string{looptest.With(bound, condition("True")), webPod},
		Want:  set("False"),
	}})
}

func TestAttributesClassProtection(t *testing.T) {
	const gold, usesGold = `{kind: VolumeAttributesClass, metadata: {name: gold}}`, `{spec: {volumeAttributesClassName: gold}}`
	rows := []looptest.Row{{
		Name:  "a class is kept while a PV or a PVC names it",
		Given: []string{gold, looptest.With(diskPV, usesGold), looptest.With(dataPVC, usesGold)},
		Want:  protected(classRef, "vac"),
		Then:  []looptest.Step{{Do: deletes(classRef)}, {Do: deletes(pvcRef)}, {Do: deletes(pvRef), Want: released(classRef)}},
	}}
	for kind, object := range map[string]string{"persistentvolume": diskPV, "persistentvolumeclaim": dataPVC} {
		rows = append(rows, looptest.Row{
			Name:  "a " + kind + " that the cache never shows keeps the class for as long as it exists",
			Given: []string{looptest.With(gold, finalizer("vac"))},
			Then: []looptest.Step{
				{Do: addsUnseen(kind, looptest.With(object, usesGold), classRef), For: time.Minute},
				{Do: deletes(kind), For: 30 * time.Second, Want: released(classRef)},
			},
		})
	}
	looptest.Run(t, loop.Spec{Setup: SetupAttributesClasses}, rows)
}
