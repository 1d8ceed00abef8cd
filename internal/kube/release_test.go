package kube

import (
	"net/http"
	"strings"
	"testing"
)

func TestUntestedReleasesAreNamed(t *testing.T) {
	for answer, want := range map[string]string{
		`{"major":"1","minor":"31"}`:                                            "",
		`{"major":"1","minor":"37+"}`:                                           "",
		`{"major":"1","minor":"38","emulationMajor":"1","emulationMinor":"37"}`: "",
		`{"gitVersion":"v1.33.2+k3s1"}`:                                         "",
		`{"major":"1","minor":"38+"}`:                                           "1.38, newer",
		`{"major":"2","minor":"0"}`:                                             "2.0, newer",
		`{"major":"1","minor":"30"}`:                                            "1.30, older",
		`{"major":"1","minor":"4"}`:                                             "1.4, older",
		`{"gitVersion":"night\nly"}`:                                            `"night\nly", may not be`,
	} {
		client := clientOf(t, nil, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(answer)) })
		if got, err := client.Untested(t.Context()); err != nil || !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s gives %q and %v, want %q", answer, got, err, want)
		}
	}
}
