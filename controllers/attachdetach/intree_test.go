package attachdetach

import (
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop/looptest"
)

func TestInTreeDisks(t *testing.T) {
	const (
		target = `iscsi: {targetPortal: "portal:3260", iqn: "iqn.example:a", lun: 3}`
		name   = "kubernetes.io/iscsi/portal:3260:iqn.example:a:3"
		inUse  = `{status: {volumesInUse: ["` + name + `"]}}`
	)
	iscsi := func(objects ...string) []string {
		return append(objects, boundPVC, looptest.With(csiPV, `{spec: {csi: null, `+target+`}}`))
	}
	attached := func(nodeName, podName, name string) []looptest.Call {
		return []looptest.Call{
			looptest.PatchStatus("node/"+nodeName).With(`{status: {volumesAttached: [{name: %q}]}}`, name),
			looptest.Event("pod/"+podName, "SuccessfulAttachVolume"),
		}
	}
	contested := iscsi(nodeNamed("a", nodeIsReady), nodeNamed("b"), podOn("a", "first", usesPVC), podOn("b", "second", usesPVC))
	blocked := failedToAttach("second", "Multi-Attach")
	mounts := looptest.Step{Do: edit("node/a", inUse), Want: []looptest.Call{blocked.AtLeast(0)}}

	looptest.Run(t, spec, []looptest.Row{{
		Name:  "a single-writer disk moves only once it is unmounted",
		Given: contested,
		Want:  append(attached("a", "first", name), blocked),
		Then: []looptest.Step{
			mounts,
			{Do: remove("pod/first"), For: 10 * time.Minute, Want: []looptest.Call{blocked}},
			{Do: edit("node/a", `{status: {volumesInUse: null}}`), Want: append(attached("b", "second", name), unlisting, blocked.AtLeast(0))},
		},
	}, {
		Name:  "a deleted Node keeps its disk for six minutes",
		Given: contested,
		Want:  append(attached("a", "first", name), blocked),
		Then: []looptest.Step{mounts, {
			Do: func(w *looptest.World) {
				w.Remove("node/a")
				w.Remove("pod/first")
			},
			For: unmountTimeout - time.Second, Want: []looptest.Call{blocked},
		}, {For: 5 * time.Second, Want: append(attached("b", "second", name), blocked.AtLeast(0))}},
	}, {
		Name:  "a Node that registers again keeps its disk until it has reported that it does not use it",
		Given: contested,
		Want:  append(attached("a", "first", name), blocked),
		Then: []looptest.Step{mounts, {
			Do: func(w *looptest.World) {
				w.Remove("node/a")
				w.Remove("pod/first")
				w.Add(nodeNamed("a"))
			},
			For: time.Minute, Want: []looptest.Call{blocked},
		}, {
			Do: func(w *looptest.World) {
				w.Edit("node/a", inUse)
				w.Edit("node/a", nodeIsReady)
			},
			For: 10 * time.Minute, Want: []looptest.Call{blocked},
		}, {
			Do: edit("node/a", `{status: {volumesInUse: null}}`), Want: append(attached("b", "second", name), blocked.AtLeast(0)),
		}},
	}, {
		Name:  "an inline disk is attached wherever it is needed",
		Given: []string{nodeNamed("a"), nodeNamed("b"), podOn("a", "first", `{name: v, `+target+`}`), podOn("b", "second", `{name: v, `+target+`}`)},
		Want:  append(attached("a", "first", name), attached("b", "second", name)...),
	}, {
		Name: "Fibre Channel disks have the names that the kubelet expects",
		Given: []string{
			nodeNamed("a"), podOn("a", "first", `{name: v, fc: {targetWWNs: [w1, w2], lun: 2}}`),
			nodeNamed("b"), podOn("b", "second", `{name: v, fc: {wwids: [i1, i2]}}`),
		},
		Want: append(attached("a", "first", "kubernetes.io/fc/[w1 w2]:2"), attached("b", "second", "kubernetes.io/fc/[i1 i2]")...),
	}})
}

func TestWhichAttachmentsAreDetached(t *testing.T) {
	madeBy := func(manager string) func(*looptest.World) {
		return func(w *looptest.World) {
			w.Add(looptest.With(attachedToNodeA, `{metadata: {managedFields: [{manager: `+manager+`, operation: Update}]}}`))
		}
	}
	looptest.Run(t, spec, []looptest.Row{{
		Name:  "one that someone else makes is left alone",
		Given: withDisk(nodeNamed("a")),
		Then:  []looptest.Step{{Do: madeBy("backup"), For: 10 * time.Minute}},
	}, {
		Name:  "one that an earlier leader's create makes late is not",
		Given: withDisk(nodeNamed("a")),
		Then:  []looptest.Step{{Do: madeBy("kube-controller-manager"), Want: []looptest.Call{looptest.Delete(attachmentRef)}}},
	}, {
		Name:  "nor is one of a node that has lost its annotation",
		Given: withDisk(nodeNamed("a", listsAttached, `{metadata: {annotations: null}}`), attachedToNodeA),
		Want:  detaching,
	}, {
		Name: "one stays while an ephemeral container of a terminating pod runs",
		Given: withDisk(nodeNamed("a", listsAttached), attachedToNodeA,
			looptest.With(podOn("a", "web", usesPVC), `{status: {ephemeralContainerStatuses: [{name: debug, state: {running: {}}}]}}`)),
		Then: []looptest.Step{
			{Do: func(w *looptest.World) { w.Delete("pod/web") }},
			{Do: edit("pod/web", `{status: {ephemeralContainerStatuses: null}}`), Want: detaching},
		},
	}})
}
