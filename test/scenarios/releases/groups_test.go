package releases

import (
	"testing"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestAPodGroupOutlastsItsPods(t *testing.T) {
	lab.Since(t, 36)
	s := scene.Shared(t)
	s.Create("podgroup/gang", "spec: {schedulingPolicy: {basic: {}}}")
	s.AddPod("member", scene.PodBody{Node: "node-0", Spec: "schedulingGroup: {podGroupName: gang}"})
	s.Delete("podgroup/gang")
	s.Keep("podgroup/gang", scene.Finalizers, "scheduling.k8s.io/podgroup-protection")
	s.Exit("member", 0)
	s.AwaitGone("podgroup/gang")
}

func TestAJobsPodsShareAGroupAndItsClaim(t *testing.T) {
	lab.Since(t, 37)
	s := scene.Shared(t)
	const claims = "resourceClaims: [{name: card, resourceClaimTemplateName: card}]"
	s.Create("claimtemplate/card", "spec: {spec: {"+scene.OneDevice+"}}")
	s.Create("job/work", "spec: {parallelism: 2, scheduling: {schedulingPolicy: {gang: {}}, "+claims+"}, "+
		"template: {spec: {restartPolicy: Never, schedulerName: nobody, containers: [{name: app, image: app}], "+claims+"}}}")
	s.AwaitEach("claim", "", "{.metadata.ownerReferences[*].kind}", "PodGroup")
	shared := s.ReadEach("claim", "", "{.metadata.ownerReferences[*].name} {.metadata.name}")[0]
	s.AwaitEach("pod", "", "{.spec.schedulingGroup.podGroupName} {.status.resourceClaimStatuses[*].resourceClaimName}", shared, shared)

	s.Patch("job/work", "spec: {parallelism: 3}")
	s.AwaitEach("podgroup", "", "{.spec.schedulingPolicy.gang.minCount}", "3")
	s.AwaitEach("workload", "", "{.spec.podGroupTemplates[*].schedulingPolicy.gang.minCount}", "3")
	s.Delete("job/work")
	for _, kind := range []string{"pod", "podgroup", "workload", "claim"} {
		s.AwaitEach(kind, "", "{.metadata.name}")
	}
}
