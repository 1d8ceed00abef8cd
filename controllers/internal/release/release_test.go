package release

import (
	"testing"

	"k8s.io/apimachinery/pkg/version"
)

func TestMinorOf(t *testing.T) {
	for info, want := range map[version.Info]int{
		{Minor: "37"}:                       37,
		{Minor: "37+"}:                      37,
		{Minor: "37", EmulationMinor: "36"}: 36,
		{}:                                  0,
	} {
		if got := minorOf(&info); got != want {
			t.Errorf("%#v: got %d", info, got)
		}
	}
}
