package informer

import (
	"maps"
	"testing"
)

func FuzzHandover(f *testing.F) {
	for _, note := range []string{"", "pods=12,replicasets.apps=7", "pods=0,=3,a=b=4,,pods", "pods=18446744073709551615,nodes=18446744073709551616"} {
		f.Add(note)
	}
	f.Fuzz(func(t *testing.T, note string) {
		h := parseHandover(note)
		if again := parseHandover(h.String()); !maps.Equal(h, again) {
			t.Errorf("%v is written as %q, which reads as %v", map[string]revision(h), h, again)
		}
		for resource, r := range h {
			if r == 0 {
				t.Errorf("any cache of %q would count as caught up", resource)
			}
		}
	})
}
