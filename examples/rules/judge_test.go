package main

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func sound() spec {
	return spec{
		Destination: "reviews", Matches: []match{{Header: ":path", Prefix: "/"}},
		Backends: []backend{{"v1", 90}, {"v2", 10}}, Faults: []fault{{Percent: 5, Delay: "1s"}, {Percent: 100, Abort: 503}},
	}
}

func TestEachMistakeIsNamed(t *testing.T) {
	for want, spoil := range map[string]func(*spec){
		`destination: "a b"`:          func(s *spec) { s.Destination = "a b" },
		`"x y" is not a header`:       func(s *spec) { s.Matches[0].Header = "x y" },
		"one of exact":                func(s *spec) { s.Matches[0].Exact = "/" },
		"missing closing )":           func(s *spec) { s.Matches[0] = match{Header: "user", Regex: "("} },
		`version "" is not`:           func(s *spec) { s.Backends[0].Version = "" },
		"listed twice":                func(s *spec) { s.Backends[1].Version = "v1" },
		"weight is negative":          func(s *spec) { s.Backends = []backend{{"v1", 110}, {"v2", -10}} },
		"add up to 0,":                func(s *spec) { s.Backends = nil },
		"add up to 101,":              func(s *spec) { s.Backends[0].Weight++ },
		"percent must be":             func(s *spec) { s.Faults[1].Percent++ },
		"one of delay and abort":      func(s *spec) { s.Faults[0].Abort = 500 },
		`delay "soon" is not`:         func(s *spec) { s.Faults[0].Delay = "soon" },
		"abort must be a status from": func(s *spec) { s.Faults[1].Abort = 200 },
	} {
		s := sound()
		spoil(&s)
		if got := s.problems(); len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("got %q, want one problem with %q", got, want)
		}
	}
}

func TestOldestSoundRuleHoldsAPriority(t *testing.T) {
	born := func(name string, second int64, edit func(*spec)) *rule {
		r := &rule{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.Unix(second, 0)}, Spec: sound()}
		edit(&r.Spec)
		return r
	}
	verdicts := judge([]*rule{
		born("a-new", 3, func(*spec) {}),
		born("old", 2, func(*spec) {}),
		born("broken", 1, func(s *spec) { s.Backends = nil }),
		born("higher", 4, func(s *spec) { s.Priority = 1 }),
		born("elsewhere", 4, func(s *spec) { s.Destination = "ratings" }),
	})
	for name, want := range map[string]verdict{"a-new": conflict, "old": valid, "broken": invalid, "higher": valid, "elsewhere": valid} {
		if got := verdicts[name]; got.Verdict != want {
			t.Errorf("%s: got %v, want %s", name, got, want)
		}
	}
}
