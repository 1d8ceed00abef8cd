package attachdetach

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// A disk that a node reports as in use must be recognised, or it would be detached.
func FuzzDiskName(f *testing.F) {
	f.Add("disk.example.com", "vol^1/a")
	f.Add("kubernetes.io/csi/a^b", "")
	f.Fuzz(func(t *testing.T, driver, handle string) {
		if d := (disk{driver, handle}); !strings.Contains(driver, "^") && !slices.Equal(namedDisk(d.uniqueName()), []disk{d}) {
			t.Errorf("%s reads as %v", d, namedDisk(d.uniqueName()))
		}
		for _, d := range namedDisk(corev1.UniqueVolumeName(driver)) {
			if d.String() != driver {
				t.Errorf("%q is taken for %s", driver, d)
			}
		}
	})
}
