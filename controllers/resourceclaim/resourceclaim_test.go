package resourceclaim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

const (
	claimRef = "resourceclaim/gpu"

	gpuTemplate = `{kind: ResourceClaimTemplate, metadata: {name: gpu}, spec: {metadata: {labels: {a: b}}}}`
	gpuClaim    = `{kind: ResourceClaim, metadata: {name: gpu, finalizers: [resource.kubernetes.io/delete-protection]},
		status: {allocation: {}}}`
	sharingPod = `{kind: Pod, metadata: {name: web}, spec: {nodeName: worker, resourceClaims: [{name: r0, resourceClaimName: gpu}]}}`

	reservedForWeb = `{status: {reservedFor: [{resource: pods, name: web, uid: pod-web}]}}`
	madeForWeb     = `{metadata: {annotations: {resource.kubernetes.io/pod-claim-name: r0},
		ownerReferences: [{apiVersion: v1, kind: Pod, name: web, uid: pod-web, controller: true}]}}`
	recordedAs = `{status: {resourceClaimStatuses: [{name: r0, resourceClaimName: %q}]}}`
)

func podWithRequests(count int) string {
	var all []string
	for i := range count {
		all = append(all, fmt.Sprintf(`{name: r%d, resourceClaimTemplateName: gpu}`, i))
	}
	return `{kind: Pod, metadata: {name: web}, spec: {resourceClaims: [` + strings.Join(all, ", ") + `]}}`
}

func TestPodsGetTheirClaims(t *testing.T) {
	anyCreation, warning := looptest.Create("resourceclaim"), looptest.Warning("pod/web", "FailedResourceClaimCreation")
	creation := []looptest.Call{anyCreation.With(madeForWeb), looptest.PatchStatus("pod/web").With(recordedAs, "web-r0-*")}

	looptest.Run(t, loop.Spec{Setup: Config{}.Setup}, []looptest.Row{{
		Name:  "a claim is made from its template, and made again if it is deleted",
		Given: []string{podWithRequests(1), gpuTemplate},
		Want:  creation,
		Then:  []looptest.Step{{Do: (*looptest.World).Restart}, {Do: func(w *looptest.World) { w.Delete("resourceclaim") }, Want: creation}},
	}, {
		Name:  "a pod waits for its template",
		Given: []string{podWithRequests(1)},
		Want:  []looptest.Call{warning},
		Then:  []looptest.Step{{Do: func(w *looptest.World) { w.Add(gpuTemplate) }, Want: creation}},
	}, {
		Name:  "a claim that was made but not recorded is not made again",
		Given: []string{podWithRequests(1), gpuTemplate, looptest.With(gpuClaim, madeForWeb)},
		Want:  []looptest.Call{looptest.PatchStatus("pod/web").With(recordedAs, "gpu")},
	}, {
		Name:  "a recorded claim that only the cache lacks is not made again",
		Given: []string{gpuTemplate},
		Then: []looptest.Step{{For: time.Minute, Do: func(w *looptest.World) {
			w.HoldWatch("resourceclaim")
			w.Add(looptest.With(gpuClaim, madeForWeb), looptest.With(podWithRequests(1), fmt.Sprintf(recordedAs, "gpu")))
		}}},
	}, {
		Name:  "a pod that was given its node directly gets its reservation",
		Given: []string{sharingPod, gpuClaim},
		Want:  []looptest.Call{looptest.UpdateStatus(claimRef).With(reservedForWeb)},
	}, {
		Name:   "many refused claims cost few requests",
		Before: func(w *looptest.World) { w.Refuse(anyCreation) },
		Given:  []string{podWithRequests(100), gpuTemplate},
		For:    time.Minute,
		Want:   []looptest.Call{anyCreation.Failing().Between(2, 24), warning},
		Then: []looptest.Step{{
			Do: (*looptest.World).Heal, For: time.Minute,
			Want: []looptest.Call{anyCreation.Times(100), warning.AtLeast(0), looptest.PatchStatus("pod/web")},
		}},
	}})
}

func TestClaimsAreDeallocated(t *testing.T) {
	reserved := looptest.With(gpuClaim, reservedForWeb)
	deallocation := []looptest.Call{
		looptest.UpdateStatus(claimRef).With(`{status: {reservedFor: null, allocation: null}}`),
		looptest.Update(claimRef).With(`{metadata: {finalizers: []}}`),
	}
	finish := func(w *looptest.World) { w.Edit("pod/web", `{status: {phase: Succeeded}}`) }

	looptest.Run(t, loop.Spec{Setup: Config{}.Setup}, []looptest.Row{{
		Name:  "a shared claim is deallocated when its last pod ends",
		Given: []string{sharingPod, reserved},
		Then:  []looptest.Step{{Do: finish, Want: deallocation}},
	}, {
		Name:  "a pod's own claim is deleted too",
		Given: []string{sharingPod, looptest.With(reserved, madeForWeb)},
		Then:  []looptest.Step{{Do: finish, Want: append(deallocation, looptest.Delete(claimRef))}},
	}, {
		Name:  "a consumer that is no pod keeps its reservation",
		Given: []string{looptest.With(gpuClaim, `{status: {reservedFor: [{apiGroup: example.com, resource: jobs, name: a, uid: u}]}}`)},
	}, {
		Name:  "a reservation for what no pod can be called is dropped",
		Given: []string{looptest.With(gpuClaim, `{status: {reservedFor: [{resource: pods, name: a/b, uid: u}]}}`)},
		Want:  deallocation,
	}, {
		Name: "a pod that the cache never shows keeps its reservation for as long as it exists",
		Then: []looptest.Step{{For: time.Minute, Do: func(w *looptest.World) {
			w.HoldWatch("pod")
			w.Add(sharingPod, reserved)
		}}, {
			Do: func(w *looptest.World) { w.Remove("pod/web") }, For: 30 * time.Second, Want: deallocation,
		}},
	}})
}
