package attachdetach

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minikcm/minikcm/controllers/ephemeral"
	"github.com/minikcm/minikcm/controllers/protection"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

const (
	csiPV = `{kind: PersistentVolume, metadata: {name: disk}, spec: {accessModes: [ReadWriteOnce],
		csi: {driver: example.com, volumeHandle: one}, claimRef: {namespace: default, name: data, uid: persistentvolumeclaim-data}}}`
	boundPVC = `{kind: PersistentVolumeClaim, metadata: {name: data}, spec: {volumeName: disk}, status: {phase: Bound}}`

	usesPVC       = `{name: v, persistentVolumeClaim: {claimName: data}}`
	isAttached    = `{status: {attached: true}}`
	listsAttached = `{status: {volumesAttached: [{name: kubernetes.io/csi/example.com^one}]}}`
	listsInUse    = `{status: {volumesInUse: [kubernetes.io/csi/example.com^one]}}`
	nodeIsReady   = `{status: {conditions: [{type: Ready, status: "True"}]}}`
)

var (
	spec            = loop.Spec{Setup: Config{}.Setup}
	attachmentOnA   = disk{"example.com", "one"}.attachmentName("a")
	attachmentRef   = "volumeattachment/" + attachmentOnA
	attachedToNodeA = looptest.With(`{kind: VolumeAttachment, metadata: {name: `+attachmentOnA+`},
		spec: {attacher: example.com, nodeName: a, source: {persistentVolumeName: disk}}}`, isAttached)

	unlisting = looptest.PatchStatus("node/a").With(`{status: {volumesAttached: []}}`)
	detaching = []looptest.Call{unlisting, looptest.Delete(attachmentRef)}
)

func nodeNamed(name string, patches ...string) string {
	const format = `{kind: Node, metadata: {name: %s, annotations: {volumes.kubernetes.io/controller-managed-attach-detach: "true"}}}`
	return looptest.With(fmt.Sprintf(format, name), patches...)
}

func podOn(nodeName, name, volumes string) string {
	return fmt.Sprintf(`{kind: Pod, metadata: {name: %s}, spec: {nodeName: %s, volumes: [%s]}}`, name, nodeName, volumes)
}

// inlineGCEDisks returns a pod's volumes, for disks whose names begin with a prefix.
func inlineGCEDisks(prefix string, count int) string {
	var volumes []string
	for i := range count {
		volumes = append(volumes, fmt.Sprintf(`{name: v%d, gcePersistentDisk: {pdName: %s-%[1]d}}`, i, prefix))
	}
	return strings.Join(volumes, ", ")
}

func withDisk(objects ...string) []string { return append(objects, csiPV, boundPVC) }

func edit(reference, patch string) func(*looptest.World) {
	return func(w *looptest.World) { w.Edit(reference, patch) }
}

func remove(reference string) func(*looptest.World) {
	return func(w *looptest.World) { w.Remove(reference) }
}

func attaching(nodeName string) looptest.Call {
	return looptest.Create("volumeattachment").With(`{spec: {attacher: example.com, nodeName: %s}}`, nodeName)
}

func failedToAttach(podName, message string) looptest.Call {
	return looptest.Warning("pod/"+podName, failedAttach).With(`{message: "*%s*"}`, message)
}

func TestAttaching(t *testing.T) {
	web := podOn("a", "web", usesPVC)

	looptest.Run(t, spec, []looptest.Row{{
		Name:  "a disk is attached for its pod, and detached after it",
		Given: withDisk(nodeNamed("a"), web),
		Want:  []looptest.Call{attaching("a")},
		Then: []looptest.Step{
			{Do: edit(attachmentRef, isAttached), Want: []looptest.Call{
				looptest.PatchStatus("node/a").With(listsAttached), looptest.Event("pod/web", "SuccessfulAttachVolume"),
			}},
			{Do: edit("node/a", listsInUse)},
			{Do: remove("pod/web")},
			{Do: edit("node/a", `{status: {volumesInUse: null}}`), Want: detaching},
		},
	}, {
		Name:  "a pod is told of a silent attacher after two minutes, and of an error at once",
		Given: withDisk(nodeNamed("a"), web),
		For:   attachWarningDelay - time.Second,
		Want:  []looptest.Call{attaching("a")},
		Then: []looptest.Step{
			{For: 2 * time.Second, Want: []looptest.Call{failedToAttach("web", "has not answered")}},
			{Do: edit(attachmentRef, `{status: {attachError: {message: no slot}}}`), Want: []looptest.Call{failedToAttach("web", "no slot")}},
		},
	}, {
		Name:  "a single-writer disk goes to a second node only after it has left the first",
		Given: withDisk(nodeNamed("a", listsAttached), nodeNamed("b"), attachedToNodeA, web, podOn("b", "second", usesPVC)),
		Want:  []looptest.Call{failedToAttach("second", "another has it for web")},
		Then: []looptest.Step{{
			Do:   remove("pod/web"),
			Want: append(slices.Clone(detaching), attaching("b"), failedToAttach("second", "Multi-Attach").AtLeast(0)),
		}},
	}, {
		Name:   "after a create that got no answer, the disk goes to no other node for a minute",
		Before: func(w *looptest.World) { w.LoseRequest(attaching("a")) },
		Given:  withDisk(nodeNamed("a"), nodeNamed("b"), web),
		Want:   []looptest.Call{attaching("a").Failing().AtLeast(1), failedToAttach("web", "lost")},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.Remove("pod/web")
				w.Add(podOn("b", "second", usesPVC))
			},
			For:  requestLifetime - 2*time.Second,
			Want: []looptest.Call{failedToAttach("second", "Multi-Attach"), failedToAttach("web", "lost").AtLeast(0)},
		}, {For: 3 * time.Second, Want: []looptest.Call{attaching("b")}}},
	}, {
		Name:  "a deleted VolumeAttachment is made again",
		Given: withDisk(nodeNamed("a", listsAttached), attachedToNodeA, web),
		Then:  []looptest.Step{{Do: remove(attachmentRef), Want: []looptest.Call{attaching("a"), unlisting}}},
	}, {
		Name:  "a disk is attached only while its driver requires that",
		Given: withDisk(nodeNamed("a"), web, `{kind: CSIDriver, metadata: {name: example.com}, spec: {attachRequired: false}}`),
		Then:  []looptest.Step{{Do: remove("csidriver"), Want: []looptest.Call{attaching("a")}}},
	}, {
		Name:  "an inline in-tree volume is attached by its CSI driver",
		Given: []string{nodeNamed("a"), podOn("a", "web", inlineGCEDisks("pd", 1))},
		Want:  []looptest.Call{looptest.Create("volumeattachment").With(`{spec: {attacher: pd.csi.storage.gke.io}}`)},
		Then:  []looptest.Step{{Do: remove("pod/web"), Want: []looptest.Call{looptest.Delete("volumeattachment")}}},
	}, {
		Name:  "a pod is told of a PV that cannot be attached",
		Given: []string{nodeNamed("a"), web, boundPVC},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.Add(looptest.With(csiPV, `{spec: {csi: null, flexVolume: {driver: example/disk}}}`))
			},
			Want: []looptest.Call{failedToAttach("web", "use a CSI driver")},
		}},
	}})
}

func TestDetaching(t *testing.T) {
	failedNode := withDisk(nodeNamed("a", listsAttached, listsInUse), attachedToNodeA)
	deletion := []looptest.Call{looptest.Delete(attachmentRef)}

	looptest.Run(t, spec, []looptest.Row{{
		Name:  "a mounted disk leaves a node that is not Ready after six minutes",
		Given: failedNode,
		For:   unmountTimeout - time.Second,
		Then:  []looptest.Step{{For: 2 * time.Second, Want: detaching}},
	}, {
		Name:  "a mounted disk never leaves a Ready node",
		Given: withDisk(nodeNamed("a", listsAttached, listsInUse, nodeIsReady), attachedToNodeA),
		For:   time.Hour,
	}, {
		Name:  "without the timeout, it leaves only a node that is out of service",
		Loops: []loop.Spec{{Setup: Config{NoForceDetach: true}.Setup}},
		Given: failedNode,
		For:   time.Hour,
		Then:  []looptest.Step{{Do: edit("node/a", `{spec: {taints: [{key: node.kubernetes.io/out-of-service}]}}`), Want: detaching}},
	}, {
		Name:  "a pod that the cache does not show prevents a forced detach",
		Given: failedNode,
		Then: []looptest.Step{{For: 2 * unmountTimeout, Do: func(w *looptest.World) {
			w.HoldWatch("pod")
			w.Add(podOn("a", "web", usesPVC))
		}}},
	}, {
		Name:  "a mount that the cache does not show prevents a detach",
		Given: withDisk(nodeNamed("a", listsAttached, nodeIsReady), attachedToNodeA, podOn("a", "web", usesPVC)),
		Then: []looptest.Step{{For: 2 * time.Minute, Do: func(w *looptest.World) {
			w.HoldWatch("node")
			w.Edit("node/a", listsInUse)
			w.Remove("pod/web")
		}}},
	}, {
		Name:  "a disk that a deleted Node did not have mounted leaves with its pod",
		Given: withDisk(nodeNamed("a", listsAttached), attachedToNodeA, podOn("a", "web", usesPVC)),
		Then:  []looptest.Step{{Do: remove("node/a")}, {Do: remove("pod/web"), Want: deletion}},
	}, {
		Name:  "an attachment without its PV is deleted once no pod needs it",
		Given: []string{nodeNamed("a"), attachedToNodeA, boundPVC, podOn("a", "web", usesPVC)},
		For:   time.Minute,
		Then:  []looptest.Step{{Do: remove("pod/web"), For: 30 * time.Second, Want: deletion}},
	}, {
		Name:  "an attachment without its PV or its Node is deleted after six minutes",
		Given: []string{attachedToNodeA},
		For:   unmountTimeout - time.Second,
		Then:  []looptest.Step{{For: 32 * time.Second, Want: deletion}},
	}})
}

func TestATenantsHangingAttachmentsDelayNoOthers(t *testing.T) {
	looptest.Test(t, func(w *looptest.World) {
		w.Add(nodeNamed("a"), looptest.With(podOn("a", "web", inlineGCEDisks("slow", 200)), `{metadata: {namespace: slow}}`))
		w.Hang(looptest.Create("volumeattachment").With(`{spec: {source: {inlineVolumeSpec: {csi: {volumeHandle: "*slow-*"}}}}}`))
		w.Start(spec)
		w.Advance(3 * time.Second)
		w.Add(podOn("a", "web", inlineGCEDisks("quick", 1)))
		w.Advance(100 * time.Millisecond)
		w.ExpectCount("volumeattachment", 1)
	})
}

// Allocations stand for time, which a busy machine would blur.
func TestAPodsVolumesCostInProportionToTheirNumber(t *testing.T) {
	cost := func(n int) uint64 {
		var ephemeralVolumes string
		for i := range n {
			ephemeralVolumes += fmt.Sprintf(`, {name: e%d, ephemeral: {volumeClaimTemplate: {}}}`, i)
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		looptest.Test(t, func(w *looptest.World) {
			w.Add(nodeNamed("a"), podOn("a", "huge", inlineGCEDisks("pd", n)+ephemeralVolumes))
			w.Start(spec, loop.Spec{Setup: ephemeral.Setup}, loop.Spec{Setup: protection.Config{}.SetupClaims})
			w.Advance(time.Second)
			w.ExpectCount("volumeattachment", n)
		})
		runtime.ReadMemStats(&after)
		return after.Mallocs - before.Mallocs
	}
	if small, large := cost(100), cost(400); large > 7*small {
		t.Errorf("four times the volumes took %d allocations in place of %d", large, small)
	}
}
