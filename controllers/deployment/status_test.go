package deployment

import (
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
)

func TestProgressOverTime(t *testing.T) {
	r := rolling(2, "1", "0", [2]int32{2, 0})
	r.Spec.ProgressDeadlineSeconds = new(int32(60))
	available := func(n int32) func() { return func() { r.current.Status.AvailableReplicas = n } }
	paused := func(is bool) func() { return func() { r.Spec.Paused = is } }
	revisions := func(reported, current string) func() {
		return func() {
			r.Annotations, r.current.Annotations[revisionKey] = map[string]string{revisionKey: reported}, current
			r.current.Name = "set-" + current
		}
	}
	for _, step := range []struct {
		second int
		change func()
		want   string
	}{
		{0, available(0), reasonUpdated},
		{50, paused(true), reasonPaused},
		{500, paused(false), reasonResumed},
		{560, available(0), reasonResumed},
		{561, available(0), reasonTimedOut},
		{562, paused(true), reasonTimedOut},
		{563, paused(false), reasonTimedOut},
		{600, available(1), reasonUpdated},
		{601, available(2), reasonDone},
		{999, available(0), reasonDone},
		{1000, revisions("1", "2"), reasonFound},
		{1060, revisions("2", "2"), reasonFound},
		{1061, revisions("2", "2"), reasonTimedOut},
		{1062, revisions("1", "2"), reasonTimedOut}, // an old manifest is applied
		{1063, revisions("2", "3"), reasonFound},
		{1064, available(2), reasonDone},
		{1065, available(0), reasonDone},
		{1066, revisions("1", "3"), reasonDone},
	} {
		step.change()
		r.Status, _ = r.status(epoch.Add(time.Duration(step.second) * time.Second))
		if got := (&conditionList{list: r.Status.Conditions}).get(appsv1.DeploymentProgressing).Reason; got != step.want {
			t.Fatalf("at second %d: got %s, want %s", step.second, got, step.want)
		}
	}
}

func TestRevisionNumbers(t *testing.T) {
	for _, tc := range []struct{ old, current, history, want, wantHistory string }{
		{"2", "1", "", "3", "1"},
		{"4", "3", "1", "5", "1,3"},
		{"1", "7", "", "7", ""},
		{"2", "junk", "", "3", ""},
		{"9223372036854775807", "1", "", "1", ""},
		{"3546343826724305832", "", "", "3546343826724305833", ""},
		{"4", "3", strings.Repeat("1,", 999) + "2", "5", strings.Repeat("1,", 998) + "2,3"},
	} {
		r := rolling(1, "1", "0", [2]int32{}, [2]int32{})
		got := r.current.Annotations
		r.old[0].Annotations[revisionKey], got[revisionKey], got[historyKey] = tc.old, tc.current, tc.history
		r.makeLatest(r.current)
		if got[revisionKey] != tc.want || got[historyKey] != tc.wantHistory {
			t.Errorf("%q after %q became %q with the history %q", tc.current, tc.old, got[revisionKey], got[historyKey])
		}
	}
}
