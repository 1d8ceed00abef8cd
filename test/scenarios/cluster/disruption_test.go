package cluster

import (
	"fmt"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestPolicyDisruptionRoundsPercentagesUp(t *testing.T) {
	s := shared(t)
	s.workload("deploy/web", 7, pod{}, "")
	s.budget("b", "minAvailable: 1")
	for _, c := range [][2]string{
		{"minAvailable: 5", "desired=5 allowed=2 True SufficientPods"},
		{"minAvailable: 50%", "desired=4 allowed=3 True SufficientPods"},
		{"minAvailable: 9", "desired=9 allowed=0 False InsufficientPods"},
		{"minAvailable: null, maxUnavailable: 1", "desired=6 allowed=1 True SufficientPods"},
		{"maxUnavailable: 30%", "desired=4 allowed=3 True SufficientPods"},
		{"maxUnavailable: 0", "desired=7 allowed=0 False InsufficientPods"},
	} {
		s.patch("pdb/b", "spec: {"+c[0]+"}")
		generation := s.read("pdb/b", "{.metadata.generation}")
		s.await("pdb/b", budget+" "+condition("DisruptionAllowed")+" {.status.observedGeneration} {.status.conditions[0].observedGeneration}",
			fmt.Sprint("expected=7 healthy=7 ", c[1], " ", generation, " ", generation))
	}
}

func TestPolicyDisruptionLetsTheEvictionAPITakeOnePodAtATime(t *testing.T) {
	s := shared(t)
	s.workload("sts/web", 3, pod{image: lab.ImageManual}, "podManagementPolicy: Parallel")
	s.budget("b", "maxUnavailable: 1")
	s.awaitEach("pod", "", "{.metadata.name}", "web-0", "web-1", "web-2")
	for i := range 3 {
		s.running(fmt.Sprint("web-", i), true)
	}
	s.await("pdb/b", budget, "expected=3 healthy=3 desired=2 allowed=1")
	s.patch("pod/web-0", "metadata: {"+scene.SlowToStop+"}")
	lab.Must(s.t, s.evict("web-0"))
	// The evicted pod is still Ready, but no longer counts.
	s.await("pdb/b", budget+" {.status.disruptedPods}", "expected=3 healthy=2 desired=2 allowed=0")
	if err := s.evict("web-1"); !apierrors.IsTooManyRequests(err) {
		t.Fatalf("a second eviction: %v", err)
	}
	s.patch("pod/web-0", "metadata: {annotations: null}")
	s.await("pod/web-0", "{.status.phase}", "Pending")
	s.keep("pdb/b", budget, "expected=3 healthy=2 desired=2 allowed=0")
	s.running("web-0", true)
	s.await("pdb/b", budget, "expected=3 healthy=3 desired=2 allowed=1")
	lab.Must(s.t, s.evict("web-1"))
}

// The API server notes a pod in disruptedPods before it deletes it. The note holds for two minutes.
func TestPolicyDisruptionHonoursAGrantedEvictionUntilItLapses(t *testing.T) {
	s := shared(t)
	s.pod("a", pod{})
	s.pod("b", pod{})
	s.budget("b", "minAvailable: 1")
	s.await("pdb/b", budget, "expected=2 healthy=2 desired=1 allowed=1")
	s.patch("pdb/b", fmt.Sprintf("status: {disruptionsAllowed: 0, disruptedPods: {a: %q}}", time.Now().Add(-100*time.Second).UTC().Format(time.RFC3339)), "status")
	s.await("pdb/b", budget, "expected=2 healthy=1 desired=1 allowed=0")
	s.keep("pdb/b", budget, "expected=2 healthy=1 desired=1 allowed=0")
	s.await("pdb/b", budget+" {.status.disruptedPods}", "expected=2 healthy=2 desired=1 allowed=1")
}

func TestPolicyDisruptionHoldsADrainUntilThereIsRoomElsewhere(t *testing.T) {
	s := shared(t)
	old, spare := s.ns+"-old", s.ns+"-spare"
	s.Nodes.Add(old, map[string]string{"pool": s.ns})
	s.workload("deploy/web", 3, pod{node: "-", spec: "nodeSelector: {pool: $NS}"}, "")
	s.budget("b", "minAvailable: 2")
	s.await("pdb/b", budget, "expected=3 healthy=3 desired=2 allowed=1")
	const placement = "{.spec.nodeName} {.status.phase}"
	if out, err := s.Kubectl("", "drain", old, "--timeout=8s"); err == nil {
		t.Fatalf("the drain had nowhere to move pods, and finished:\n%s", out)
	}
	s.awaitEach("pod", "", placement, old+" Running", old+" Running", "Pending")
	s.Nodes.Add(spare, map[string]string{"pool": s.ns})
	s.Do(t, s.ns, "drain", old, "--timeout=120s")
	s.awaitEach("pod", "", placement, spare+" Running", spare+" Running", spare+" Running")
}

func TestPolicyDisruptionReadsTheScaleOfACustomOwner(t *testing.T) {
	s := shared(t)
	s.define("Gadget")
	s.create("gadget/web", "spec: {replicas: 5}")
	for i := range 4 {
		s.pod(fmt.Sprint("p", i), pod{meta: "ownerReferences: [{apiVersion: lab.example/v1, kind: Gadget, name: web, controller: true, uid: " + s.read("gadget/web", uid) + "}]"})
	}
	s.budget("b", "maxUnavailable: 2")
	s.nudging("pdb/b", func(i int) string { return fmt.Sprintf("metadata: {annotations: {nudge: n%d}}", i) },
		s.is("pdb/b", budget, "expected=5 healthy=4 desired=3 allowed=1"))
}

func TestPolicyDisruptionAllowsNothingWhereItCannotTellTheSize(t *testing.T) {
	s := shared(t)
	s.pod("a", pod{})
	s.pod("b", pod{})
	s.budget("number", "minAvailable: 1")
	s.budget("relative", "maxUnavailable: 1")
	s.await("pdb/number", budget, "expected=2 healthy=2 desired=1 allowed=1")
	s.await("pdb/relative", `allowed={.status.disruptionsAllowed} {.status.conditions[?(@.type=="DisruptionAllowed")].status}`, "allowed=0 False")
	s.keep("pdb/relative", "{.status.disruptionsAllowed}", "0")
}

func TestPolicyDisruptionClosesWhileAnOwnerHasNoScale(t *testing.T) {
	s := shared(t)
	s.workload("deploy/web", 4, pod{}, "")
	s.budget("b", "minAvailable: 50%")
	state := "{.status.disruptionsAllowed} " + condition("DisruptionAllowed")
	s.await("pdb/b", state, "2 True SufficientPods")
	s.create("job/task", fmt.Sprintf("spec: {template: {%s}}", pod{spec: "restartPolicy: Never"}))
	s.await("pdb/b", state, "0 False SyncFailed")
	s.remove("job/task")
	s.await("pdb/b", state, "2 True SufficientPods")
}
