package policy

import (
	"fmt"
	"testing"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func evict(s scene.Scene, name string) error {
	return s.Client.PolicyV1().Evictions(s.NS).Evict(s.T.Context(),
		&policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: s.NS}})
}

func TestDisruptionRoundsPercentagesUp(t *testing.T) {
	s := scene.Shared(t)
	s.AddWorkload("deploy/web", 7, scene.PodBody{}, "")
	s.AddPDB("b", "minAvailable: 1")
	for _, c := range [][2]string{
		{"minAvailable: 5", "desired=5 allowed=2 True SufficientPods"},
		{"minAvailable: 50%", "desired=4 allowed=3 True SufficientPods"},
		{"minAvailable: 9", "desired=9 allowed=0 False InsufficientPods"},
		{"minAvailable: null, maxUnavailable: 1", "desired=6 allowed=1 True SufficientPods"},
		{"maxUnavailable: 30%", "desired=4 allowed=3 True SufficientPods"},
		{"maxUnavailable: 0", "desired=7 allowed=0 False InsufficientPods"},
	} {
		s.Patch("pdb/b", "spec: {"+c[0]+"}")
		generation := s.Read("pdb/b", "{.metadata.generation}")
		s.Await("pdb/b", scene.PDBCounts+" "+scene.Condition("DisruptionAllowed")+" {.status.observedGeneration} {.status.conditions[0].observedGeneration}",
			fmt.Sprint("expected=7 healthy=7 ", c[1], " ", generation, " ", generation))
	}
}

func TestDisruptionLetsTheEvictionAPITakeOnePodAtATime(t *testing.T) {
	s := scene.Shared(t)
	s.AddWorkload("sts/web", 3, scene.PodBody{Image: lab.ImageManual}, "podManagementPolicy: Parallel")
	s.AddPDB("b", "maxUnavailable: 1")
	s.AwaitEach("pod", "", "{.metadata.name}", "web-0", "web-1", "web-2")
	for i := range 3 {
		s.Report(fmt.Sprint("web-", i), true)
	}
	s.Await("pdb/b", scene.PDBCounts, "expected=3 healthy=3 desired=2 allowed=1")
	s.Patch("pod/web-0", "metadata: {"+scene.SlowToStop+"}")
	lab.Must(s.T, evict(s, "web-0"))
	// The evicted pod is still Ready, but no longer counts.
	s.Await("pdb/b", scene.PDBCounts+" {.status.disruptedPods}", "expected=3 healthy=2 desired=2 allowed=0")
	if err := evict(s, "web-1"); !apierrors.IsTooManyRequests(err) {
		t.Fatalf("a second eviction: %v", err)
	}
	s.Patch("pod/web-0", "metadata: {annotations: null}")
	s.Await("pod/web-0", "{.status.phase}", "Pending")
	s.Keep("pdb/b", scene.PDBCounts, "expected=3 healthy=2 desired=2 allowed=0")
	s.Report("web-0", true)
	s.Await("pdb/b", scene.PDBCounts, "expected=3 healthy=3 desired=2 allowed=1")
	lab.Must(s.T, evict(s, "web-1"))
}

func TestDisruptionHoldsADrainUntilThereIsRoomElsewhere(t *testing.T) {
	s := scene.Shared(t)
	old, spare := s.NS+"-old", s.NS+"-spare"
	s.Nodes.Add(old, map[string]string{"pool": s.NS})
	s.AddWorkload("deploy/web", 3, scene.PodBody{Node: "-", Spec: "nodeSelector: {pool: $NS}"}, "")
	s.AddPDB("b", "minAvailable: 2")
	s.Await("pdb/b", scene.PDBCounts, "expected=3 healthy=3 desired=2 allowed=1")
	const placement = "{.spec.nodeName} {.status.phase}"
	if out, err := s.Kubectl("", "drain", old, "--timeout=8s"); err == nil {
		t.Fatalf("the drain had nowhere to move pods, and finished:\n%s", out)
	}
	s.AwaitEach("pod", "", placement, old+" Running", old+" Running", "Pending")
	s.Nodes.Add(spare, map[string]string{"pool": s.NS})
	s.Do("drain", old, "--timeout=120s")
	s.AwaitEach("pod", "", placement, spare+" Running", spare+" Running", spare+" Running")
}

func TestDisruptionReadsTheScaleOfACustomOwner(t *testing.T) {
	s := scene.Shared(t)
	s.DefineKind("Gadget")
	s.Create("gadget/web", "spec: {replicas: 5}")
	for i := range 4 {
		s.AddPod(fmt.Sprint("p", i), scene.PodBody{Meta: "ownerReferences: [{apiVersion: lab.example/v1, kind: Gadget, name: web, controller: true, uid: " + s.Read("gadget/web", scene.UID) + "}]"})
	}
	s.AddPDB("b", "maxUnavailable: 2")
	nudging(s, "pdb/b", func(i int) string { return fmt.Sprintf("metadata: {annotations: {nudge: n%d}}", i) },
		s.Shows("pdb/b", scene.PDBCounts, "expected=5 healthy=4 desired=3 allowed=1"))
}

func TestDisruptionAllowsNothingWhereItCannotTellTheSize(t *testing.T) {
	s := scene.Shared(t)
	s.AddPod("a", scene.PodBody{})
	s.AddPod("b", scene.PodBody{})
	s.AddPDB("number", "minAvailable: 1")
	s.AddPDB("relative", "maxUnavailable: 1")
	s.Await("pdb/number", scene.PDBCounts, "expected=2 healthy=2 desired=1 allowed=1")
	s.Await("pdb/relative", `allowed={.status.disruptionsAllowed} {.status.conditions[?(@.type=="DisruptionAllowed")].status}`, "allowed=0 False")
	s.Keep("pdb/relative", "{.status.disruptionsAllowed}", "0")
}

func TestDisruptionClosesWhileAnOwnerHasNoScale(t *testing.T) {
	s := scene.Shared(t)
	s.AddWorkload("deploy/web", 4, scene.PodBody{}, "")
	s.AddPDB("b", "minAvailable: 50%")
	state := "{.status.disruptionsAllowed} " + scene.Condition("DisruptionAllowed")
	s.Await("pdb/b", state, "2 True SufficientPods")
	s.Create("job/task", fmt.Sprintf("spec: {template: {%s}}", scene.PodBody{Spec: "restartPolicy: Never"}))
	s.Await("pdb/b", state, "0 False SyncFailed")
	s.Delete("job/task")
	s.Await("pdb/b", state, "2 True SufficientPods")
}

func TestDisruptionClearsOnlyAStaleTargetCondition(t *testing.T) {
	s := scene.Shared(t)
	for name, c := range map[string]struct {
		reason string
		age    time.Duration
	}{"stale": {"PreemptionByScheduler", time.Hour}, "fresh": {"PreemptionByScheduler", 0}, "ending": {"TerminationByKubelet", time.Hour}} {
		s.AddPod(name, scene.PodBody{Image: lab.ImageManual})
		since := time.Now().Add(-c.age).UTC().Format(time.RFC3339)
		s.Patch("pod/"+name, fmt.Sprintf(`status: {conditions: [{type: DisruptionTarget, status: "True", reason: %s, lastTransitionTime: %q}]}`, c.reason, since), "status")
	}
	s.AwaitEach("pod", "", "{.metadata.name} "+scene.Condition("DisruptionTarget"), "stale False", "fresh True PreemptionByScheduler",
		"ending True TerminationByKubelet")
}

func TestAPodThatTwoPDBsSelectGetsAWarning(t *testing.T) {
	s := scene.Shared(t)
	for _, name := range []string{"a", "b"} {
		s.AddPDB(name, "minAvailable: 1")
		s.AwaitObserved("pdb/" + name)
	}
	s.AddPod("web", scene.PodBody{})
	s.AwaitWarning("web", "MultiplePodDisruptionBudgets")
}
