package resourceclaim

import (
	"fmt"
	"testing"

	"github.com/minikcm/minikcm/controllers/gates"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func TestGroupsShareTheirClaims(t *testing.T) {
	const (
		gang         = `{kind: PodGroup, metadata: {name: gang}, spec: {resourceClaims: [{name: r0, resourceClaimTemplateName: gpu}]}}`
		madeForGang  = `{metadata: {ownerReferences: [{kind: PodGroup, name: gang, controller: true, blockOwnerDeletion: null}]}}`
		heldByGang   = `{status: {reservedFor: [{apiGroup: scheduling.k8s.io, resource: podgroups, name: gang, uid: podgroup-gang}]}}`
		joinsTheGang = `{spec: {nodeName: worker, schedulingGroup: {podGroupName: gang}}}`
	)
	member := looptest.With(podWithRequests(1), joinsTheGang)
	shared := []looptest.Call{
		looptest.Create("resourceclaim/gang-r0-*").With(madeForGang),
		looptest.PatchStatus("podgroup/gang").With(recordedAs, "gang-r0-*"), looptest.PatchStatus("pod/web").With(recordedAs, "gang-r0-*"),
	}

	looptest.Run(t, loop.Spec{Setup: Config{}.Setup}, []looptest.Row{{
		Name:  "a member waits for its group, takes its claim, and has that reserved for the group",
		Given: []string{member, gpuTemplate},
		Then: []looptest.Step{{Do: func(w *looptest.World) { w.Add(gang) }, Want: shared}, {
			Do:   func(w *looptest.World) { w.Edit("resourceclaim", `{status: {allocation: {}}}`) },
			Want: []looptest.Call{looptest.UpdateStatus("resourceclaim").With(heldByGang)},
		}},
	}, {
		Name:  "a group waits for its template",
		Given: []string{gang, member},
		Want:  []looptest.Call{looptest.Warning("podgroup/gang", "FailedResourceClaimCreation")},
		Then:  []looptest.Step{{Do: func(w *looptest.World) { w.Add(gpuTemplate) }, Want: shared}},
	}, {
		Name: "a member keeps a claim of its own",
		Given: []string{
			gang, gpuTemplate, looptest.With(member, fmt.Sprintf(recordedAs, "gpu")), looptest.With(gpuClaim, madeForWeb, reservedForWeb),
		},
		Want: shared[:2],
	}, {
		Name:  "the devices are freed when the group is gone",
		Given: []string{looptest.With(gang, `{spec: {resourceClaims: null}}`), looptest.With(gpuClaim, heldByGang)},
		Then: []looptest.Step{{
			Do:   func(w *looptest.World) { w.Remove("podgroup/gang") },
			Want: []looptest.Call{looptest.UpdateStatus(claimRef).With(`{status: {allocation: null}}`), looptest.Update(claimRef)},
		}},
	}, {
		Name:  "with the gate turned off, a member gets a claim of its own",
		Loops: []loop.Spec{{Setup: Config{Gates: gates.Settings{gates.DRAWorkloadResourceClaims: false}}.Setup}},
		Given: []string{gang, member, gpuTemplate},
		Want:  []looptest.Call{looptest.Create("resourceclaim/web-r0-*"), looptest.PatchStatus("pod/web")},
	}, {
		Name:   "before 1.35, a claim blocks the deletion of its pod",
		Before: func(w *looptest.World) { w.SetRelease(34) },
		Given:  []string{podWithRequests(1), gpuTemplate},
		Want: []looptest.Call{
			looptest.Create("resourceclaim").With(`{metadata: {ownerReferences: [{blockOwnerDeletion: true}]}}`), looptest.PatchStatus("pod/web"),
		},
	}})
}
