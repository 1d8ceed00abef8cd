package looptest

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/internal/runtime/host"
	"github.com/minikcm/minikcm/loop"
)

// dryRun is what the commands plan and explain do. It runs beside the leader, if there is one, and changes nothing.
func (w *World) dryRun() *host.Report {
	w.tester.Helper()
	manager, closeManager := w.newManager(prometheus.NewRegistry(), &host.Scope{})
	defer closeManager()
	report, err := manager.DryRun(klog.NewContext(context.Background(), w.log))
	w.must(err)
	for _, failure := range report.Failures {
		if failure.Unanswered {
			w.fatalf("the dry run of %s has failed: %v", failure.Key, failure.Err)
		}
	}
	return report
}

// Findings returns what the loops' explainers say about the objects that a reference names, sorted by text.
func (w *World) Findings(reference string) (findings []loop.Finding) {
	w.tester.Helper()
	for _, note := range w.dryRun().Notes {
		if note.Warning == "" && parseReference(reference).matches(nameOf(note.About)) {
			findings = append(findings, note.Finding)
		}
	}
	slices.SortFunc(findings, func(a, b loop.Finding) int { return cmp.Compare(a.Text, b.Text) })
	return findings
}

func nameOf(ref loop.Ref) objectName {
	return objectName{strings.ToLower(ref.API.Kind), ref.Namespace, ref.Name}
}

// ExpectFindings checks that [World.Findings] has exactly the given texts, in any order. A * in them is any text.
func (w *World) ExpectFindings(reference string, want ...string) {
	w.tester.Helper()
	var got []string
	for _, finding := range w.Findings(reference) {
		got = append(got, finding.Text)
	}
	paired := pair(len(want), len(got), func(i, j int) bool { return matchText(want[i], got[j]) })
	if len(got) != len(want) || slices.Contains(paired, -1) {
		w.fatalf("the findings about %s are %q, want %q", reference, got, want)
	}
}

// ExpectPlan checks the writes and warnings that minikcm plan would show. [Call.With] is compared with the
// body of a create, an update or a patch. To plan for a world that no loop has touched, call [World.Stop] before changing it.
func (w *World) ExpectPlan(want ...Call) {
	w.tester.Helper()
	verbs := map[string]string{http.MethodPost: "create", http.MethodPut: "update", http.MethodPatch: "patch", http.MethodDelete: "delete"}
	report := w.dryRun()
	var got []*record
	for _, write := range report.Writes {
		target := write.Target
		r := &record{
			verb: verbs[write.Method], object: nameOf(loop.Ref{API: target.API, Namespace: target.Namespace, Name: target.Name}),
			subresource: target.Subresource, time: time.Now(),
		}
		if target.Name == "" {
			r.verb = "deletecollection"
		}
		_ = json.Unmarshal(write.After, &r.fields) // A delete has no body here.
		got = append(got, r)
	}
	for _, note := range report.Notes {
		if note.Warning != "" {
			fields := map[string]any{"message": note.Text}
			got = append(got, &record{verb: corev1.EventTypeWarning, object: nameOf(note.About), reason: note.Warning, fields: fields, time: time.Now()})
		}
	}
	w.check(want, got)
}
