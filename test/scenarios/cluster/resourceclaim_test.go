package cluster

import (
	"fmt"
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

const oneDevice = "devices: {requests: [{name: gpu, exactly: {deviceClassName: lab.example}}]}"

func TestStorageResourceClaimIsMadeOnceForEachPodFromItsTemplateSince134(t *testing.T) {
	s := shared(t)
	wants := pod{node: "-", spec: "schedulerName: nobody, resourceClaims: [{name: card, resourceClaimTemplateName: gpu}]"}
	s.pod("early", wants)
	s.create("claimtemplate/gpu", "spec: {metadata: {labels: {team: blue}}, spec: {"+oneDevice+"}}")
	s.pod("late", wants)
	fields := "{.spec.devices.requests[*].name} " + annotation("resource.kubernetes.io/pod-claim-name") + " " + owner
	s.awaitEach("claim", "team=blue", fields, "gpu card Pod early "+s.read("pod/early", uid)+" true true", "gpu card Pod late "+s.read("pod/late", uid)+" true true")
	made := s.each("claim", "", "{.metadata.ownerReferences[0].name} card {.metadata.name}")
	s.awaitEach("pod", "", "{.metadata.name} {.status.resourceClaimStatuses[*].name} {.status.resourceClaimStatuses[*].resourceClaimName}", made...)

	s.finish("early", 0)
	s.awaitEach("claim", "", "{.metadata.ownerReferences[0].name}", "late")
	lab.Stays(t, lab.Quiet, "a finished pod gets no new claim", func() error { return lab.Want(len(s.list("claim", "")) == 1, "another") })
}

func TestStorageResourceClaimIsDeallocatedWhenItsLastPodEndsSince134(t *testing.T) {
	s := shared(t)
	s.create("claim/gpu", "metadata: {finalizers: [resource.kubernetes.io/delete-protection]}, spec: {"+oneDevice+"}")
	var users string
	for _, name := range []string{"a", "b"} {
		s.pod(name, pod{node: "-", spec: "schedulerName: nobody, resourceClaims: [{name: card, resourceClaimName: gpu}]"})
		users += fmt.Sprintf("{resource: pods, name: %s, uid: %s}, ", name, s.read("pod/"+name, uid))
	}
	s.patch("claim/gpu", "status: {allocation: {devices: {results: [{request: gpu, driver: lab.example, pool: p, device: d0}]}}, reservedFor: ["+users+"]}", "status")
	const state = "{.status.reservedFor[*].name} {.status.allocation.devices.results[*].device} " + finalizers
	s.remove("pod/a")
	s.await("claim/gpu", state, "b d0 resource.kubernetes.io/delete-protection")
	s.finish("b", 0)
	s.await("claim/gpu", state, "")
}
