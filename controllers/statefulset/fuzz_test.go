package statefulset

import (
	"strconv"
	"testing"
)

// An identity has one spelling, or two pods could share it.
func FuzzPodName(f *testing.F) {
	for _, name := range []string{"db-0", "db-01", "db--1", "db-+1", "-1", "7", "db-4294967293", "db-99999999999999999999"} {
		f.Add(name, uint32(3))
	}
	f.Fuzz(func(t *testing.T, name string, n uint32) {
		if parent, ordinal := splitName(name); parent != "" && (ordinal < 0 || parent+"-"+strconv.Itoa(ordinal) != name) {
			t.Errorf("%q is taken for ordinal %d of %q", name, ordinal, parent)
		}
		if parent, ordinal := splitName(name + "-" + strconv.Itoa(int(n))); parent != name || ordinal != int(n) {
			t.Errorf("ordinal %d of %q reads as %d of %q", n, name, ordinal, parent)
		}
	})
}
