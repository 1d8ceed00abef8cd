package statefulset

import (
	"strconv"
	"strings"
	"testing"
)

// A name is its parent, a dash and its ordinal, which may be padded.
func FuzzPodName(f *testing.F) {
	for _, name := range []string{"db-0", "db-01", "db--1", "db-+1", "-1", "7", "db-4294967293", "db-99999999999999999999"} {
		f.Add(name, uint32(3))
	}
	f.Fuzz(func(t *testing.T, name string, n uint32) {
		parent, ordinal := splitName(name)
		digits, cut := strings.CutPrefix(name, parent+"-")
		if parent != "" && (!cut || strings.TrimLeft(digits, "0") != strings.TrimLeft(strconv.Itoa(ordinal), "0")) {
			t.Errorf("%q is taken for ordinal %d of %q", name, ordinal, parent)
		}
		if parent, ordinal := splitName(name + "-" + strconv.Itoa(int(n))); parent != name || ordinal != int(n) {
			t.Errorf("ordinal %d of %q reads as %d of %q", n, name, ordinal, parent)
		}
	})
}
