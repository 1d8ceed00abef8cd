package inspect

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/runtime/host"
	"github.com/minikcm/minikcm/loop/meta"
)

func ref(kind, namespace, name string) meta.Ref {
	return meta.Ref{API: meta.API{Kind: kind, Resource: strings.ToLower(kind) + "s"}, Namespace: namespace, Name: name}
}

func note(about meta.Ref, stuck bool, causes ...meta.Ref) host.Note {
	return host.Note{About: about, Finding: meta.Finding{Text: about.Name, Stuck: stuck, Causes: causes}}
}

func TestStatusNamesTheRoots(t *testing.T) {
	deployment, set, pod := ref("Deployment", "a", "web"), ref("ReplicaSet", "a", "web-1"), ref("Pod", "a", "web-1-x")
	node, claim := ref("Node", "", "dead"), ref("PersistentVolumeClaim", "a", "data")
	hen, egg := ref("ConfigMap", "b", "hen"), ref("ConfigMap", "b", "egg")
	found := findings{notes: notesByObject(&host.Report{Notes: []host.Note{
		note(deployment, false, set), note(set, true, pod), note(pod, false, node, claim), note(node, true), note(claim, true),
		note(hen, true, egg), note(egg, true, hen), note(ref("Deployment", "a", "fine"), false, ref("ReplicaSet", "a", "fine-1")),
	}})}
	var got []string
	for _, root := range found.stuckRoots() {
		got = append(got, root.Text)
	}
	if want := []string{"web", "dead", "egg"}; !slices.Equal(got, want) {
		t.Errorf("the roots are %v, want %v", got, want)
	}
}

func TestStatusHidesNoNamespaceBehindAnother(t *testing.T) {
	status := &Status{Stuck: []Remark{{Object: Object{"job", "zoo", "last"}}, {Object: Object{"node", "", "dead"}}}}
	for i := range 22 {
		status.Stuck = append(status.Stuck, Remark{Object: Object{"deployment", "alpha", fmt.Sprint("web-", i)}})
	}
	takeTurns(status.Stuck)
	short, long := &Screen{}, &Screen{}
	status.Print(short)
	status.All = true
	status.Print(long)
	for _, want := range []string{"Stuck: 24\n  node/dead", "job/last", "and 14 more (deployment: 14); --all shows them"} {
		if !strings.Contains(short.String(), want) {
			t.Errorf("it lacks %q:\n%s", want, short)
		}
	}
	if got := strings.Count(long.String(), "minikcm explain"); got != 24 {
		t.Errorf("--all shows %d", got)
	}
}

func TestFalseChangesAreDropped(t *testing.T) {
	write := func(method, namespace, name, subresource, before, after string) host.Write {
		target := kube.Target{Namespace: namespace, Name: name, Subresource: subresource}
		return host.Write{Loop: "loop", Method: method, Target: target, Before: []byte(before), After: []byte(after)}
	}
	condition := func(reason, message string) string {
		return fmt.Sprintf(`{"status":{"conditions":[{"reason":%q,"message":%q}]}}`, reason, message)
	}
	report := &host.Report{
		Writes: []host.Write{
			write(http.MethodPost, "going", "doomed", "", "", ""),
			write(http.MethodPut, "going", "its-owner", "status", condition("A", ""), condition("B", "")),
			write(http.MethodDelete, "going", "deleted", "", "", ""),
			write(http.MethodPost, "shop", "created", "", "", ""),
			write(http.MethodPut, "shop", "reworded", "status", condition("A", "theirs"), condition("A", "ours")),
			write(http.MethodPut, "shop", "changed", "status", condition("A", "theirs"), condition("B", "ours")),
			write(http.MethodPut, "shop", "unread", "status", condition("A", ""), condition("FailedGetScale", "")),
		},
		Notes:    []host.Note{{Loop: "loop", About: ref("HPA", "shop", "unread"), Warning: "FailedGetScale"}},
		Failures: []host.Failure{{Loop: "loop", Key: "shop/unread", Err: errors.New("forbidden"), Unanswered: true}},
	}
	dropUnanswered(report)
	dropDoomed(report, func(namespace string) bool { return namespace == "going" })
	reworded := dropRewordings(report, "")
	var got []string
	for _, w := range report.Writes {
		got = append(got, w.Target.Name)
	}
	if !slices.Equal(got, []string{"deleted", "created", "changed"}) || reworded != 1 || len(report.Notes) > 0 {
		t.Errorf("the writes are %v, with %d reworded and the notes %v", got, reworded, report.Notes)
	}
}

func TestAKindThatCannotBeListedIsNotTakenForEmpty(t *testing.T) {
	report := &host.Report{
		Notes:      []host.Note{{Loop: "pod-garbage-collector-controller"}, {Loop: "job-controller"}},
		Unreadable: map[schema.GroupResource]error{corev1.Resource("nodes"): errors.New("forbidden")},
	}
	dropBlind(report)
	if len(report.Notes) != 1 || report.Notes[0].Loop != "job-controller" {
		t.Errorf("the notes are %v", report.Notes)
	}
}

func TestEvictionsCountUnlessABrakeHolds(t *testing.T) {
	now := time.Unix(0, 0)
	due := func(about meta.Ref, causes ...meta.Ref) host.Note {
		n := note(about, false, causes...)
		n.Loop, n.Due = "taint-eviction-controller", now.Add(4*time.Minute)
		return n
	}
	waiting, braked := ref("Node", "", "waiting"), ref("Node", "", "braked")
	plan, screen := &Plan{Loops: []string{"one"}}, &Screen{Now: now}
	(&Cluster{Leadership: Leadership{Guessed: true}}).addRemarks(plan, &host.Report{Notes: []host.Note{
		due(ref("Pod", "a", "tainted")), due(ref("Pod", "a", "next"), waiting), due(waiting), due(ref("Pod", "a", "safe"), braked),
	}}, "")
	plan.Print(screen)
	const want = "1 loop has nothing to do now. Evictions to come: 2 pods, the first in 4m, at 1970-01-01T00:04:00Z " +
		"(if the manager has the default settings).\n"
	if !strings.HasSuffix(screen.String(), want) || strings.Contains(screen.String(), "safe") {
		t.Errorf("the plan is:\n%s", screen)
	}
}

func TestAPDBBlocksAsTheAPIServerWould(t *testing.T) {
	for name, row := range map[string]struct {
		status        policyv1.PodDisruptionBudgetStatus
		policy        policyv1.UnhealthyPodEvictionPolicyType
		ready, allows bool
	}{
		"with one to spare":               {status: policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: 1}, ready: true, allows: true},
		"with none":                       {status: policyv1.PodDisruptionBudgetStatus{CurrentHealthy: 1, DesiredHealthy: 1}, ready: true},
		"an unready pod, while it is met": {status: policyv1.PodDisruptionBudgetStatus{CurrentHealthy: 1, DesiredHealthy: 1}, allows: true},
		"and while it is not":             {status: policyv1.PodDisruptionBudgetStatus{DesiredHealthy: 1}},
		"unless it always allows that":    {status: policyv1.PodDisruptionBudgetStatus{DesiredHealthy: 1}, policy: "AlwaysAllow", allows: true},
	} {
		b := &policyv1.PodDisruptionBudget{Status: row.status}
		b.Spec.UnhealthyPodEvictionPolicy = &row.policy
		if got := allowsEviction(b, row.ready); got != row.allows {
			t.Errorf("%s: it allows the eviction: %v", name, got)
		}
	}
}

func TestAnotherControllersConditionsAreTold(t *testing.T) {
	for status, want := range map[string]string{
		`{"conditions":[{"type":"Ready","status":"False","reason":"NoIssuer","message":"none"}]}`: "its condition Ready is False: NoIssuer: none",
		`{"conditions":[{"type":"Stalled","status":"True"},{"type":"Ready","status":"True"}]}`:    "its condition Stalled is True",
		`{"conditions":[{"type":"Paused","status":"False"}]}`:                                     "",
		`{"conditions":"none"}`: "",
	} {
		got := ""
		for _, reason := range conditionReasons(json.RawMessage(status)) {
			got += reason.Text
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", status, got, want)
		}
	}
}
