package shrink

import (
	"regexp"
	"testing"
)

func TestSequenceKeepsWhatTheFailureNeeds(t *testing.T) {
	const alphabet = "abcdefghijklmnopqrstuvwxyz"
	for name, tc := range map[string]struct {
		items, failure, want string
		mostTries            int
	}{
		"one item among many":                    {alphabet, "q", "q", 12},
		"items far apart keep their order":       {alphabet, "b.*m.*y", "bmy", 36},
		"every item":                             {"abcd", "abcd", "abcd", 6},
		"no item":                                {"abcd", "", "", 2},
		"an item that only a dropped one needed": {"abc", "^a.*c|^c", "c", 6},
		"an empty sequence":                      {"", "", "", 0},
	} {
		t.Run(name, func(t *testing.T) {
			failure, tried := regexp.MustCompile(tc.failure), map[string]bool{}
			got := Sequence([]byte(tc.items), func(candidate []byte) bool {
				if tried[string(candidate)] {
					t.Errorf("%q was tried twice", candidate)
				}
				tried[string(candidate)] = true
				return failure.Match(candidate)
			})
			if string(got) != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
			if len(tried) > tc.mostTries {
				t.Errorf("it took %d tries, want at most %d", len(tried), tc.mostTries)
			}
		})
	}
}
