package storage

import (
	"fmt"
	"testing"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestResourceClaimIsMadeOnceForEachPodFromItsTemplate(t *testing.T) {
	lab.Since(t, 34)
	s := scene.Shared(t)
	wants := scene.PodBody{Node: "-", Spec: "schedulerName: nobody, resourceClaims: [{name: card, resourceClaimTemplateName: gpu}]"}
	s.AddPod("early", wants)
	s.Create("claimtemplate/gpu", "spec: {metadata: {labels: {team: blue}}, spec: {"+scene.OneDevice+"}}")
	s.AddPod("late", wants)
	fields := "{.spec.devices.requests[*].name} " + scene.Annotation("resource.kubernetes.io/pod-claim-name") + " " + scene.Owners
	controls := " true"
	if lab.Minor() < 35 {
		controls = " true true" // The second is blockOwnerDeletion.
	}
	s.AwaitEach("claim", "team=blue", fields, "gpu card Pod early "+s.Read("pod/early", scene.UID)+controls,
		"gpu card Pod late "+s.Read("pod/late", scene.UID)+controls)
	made := s.ReadEach("claim", "", "{.metadata.ownerReferences[0].name} card {.metadata.name}")
	s.AwaitEach("pod", "", "{.metadata.name} {.status.resourceClaimStatuses[*].name} {.status.resourceClaimStatuses[*].resourceClaimName}",
		made...)

	s.Exit("early", 0)
	s.AwaitEach("claim", "", "{.metadata.ownerReferences[0].name}", "late")
	lab.Stays(t, lab.Quiet, "a finished pod gets no new claim", func() error { return lab.Want(len(s.List("claim", "")) == 1, "another") })
}

func TestResourceClaimIsDeallocatedWhenItsLastPodEnds(t *testing.T) {
	lab.Since(t, 34)
	s := scene.Shared(t)
	s.Create("claim/gpu", "metadata: {finalizers: [resource.kubernetes.io/delete-protection]}, spec: {"+scene.OneDevice+"}")
	var users string
	for _, name := range []string{"a", "b"} {
		s.AddPod(name, scene.PodBody{Node: "-", Spec: "schedulerName: nobody, resourceClaims: [{name: card, resourceClaimName: gpu}]"})
		users += fmt.Sprintf("{resource: pods, name: %s, uid: %s}, ", name, s.Read("pod/"+name, scene.UID))
	}
	s.Patch("claim/gpu", "status: {allocation: {devices: {results: [{request: gpu, driver: lab.example, pool: p, device: d0}]}}, reservedFor: ["+users+"]}", "status")
	const state = "{.status.reservedFor[*].name} {.status.allocation.devices.results[*].device} " + scene.Finalizers
	s.Delete("pod/a")
	s.Await("claim/gpu", state, "b d0 resource.kubernetes.io/delete-protection")
	s.Exit("b", 0)
	s.Await("claim/gpu", state, "")
}
