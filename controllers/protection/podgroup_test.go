package protection

import (
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func TestPodGroupProtection(t *testing.T) {
	const (
		ref    = "podgroup/gang"
		gang   = `{kind: PodGroup, metadata: {name: gang, finalizers: [` + podGroupFinalizer + `, example.com/other]}}`
		member = `{kind: Pod, metadata: {name: web}, spec: {schedulingGroup: {podGroupName: gang}}}`
	)
	release := []looptest.Call{looptest.Update(ref).With(`{metadata: {finalizers: [example.com/other]}}`)}

	looptest.Run(t, loop.Spec{Setup: SetupPodGroups}, []looptest.Row{{
		Name:  "a group is held until its pods have ended",
		Given: []string{gang, member},
		Then: []looptest.Step{
			{Do: deletes(ref), Check: func(w *looptest.World) { w.ExpectFindings(ref, "*protected while its pods run") }},
			{Do: func(w *looptest.World) { w.Edit("pod/web", `{status: {phase: Succeeded}}`) }, Want: release},
		},
	}, {
		Name:  "a pod that only the cache lacks holds it too",
		Given: []string{gang},
		Then:  []looptest.Step{{Do: addsUnseen("pod", member, ref)}, {Do: removes("pod/web"), For: time.Minute, Want: release}},
	}})
}
