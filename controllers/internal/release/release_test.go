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

func TestBinaryOf(t *testing.T) {
	for text, want := range map[string]int{"v1.31.4": 31, "v1.33.4+k3s1": 33, "v0.0.0-master": Newest, "": Newest} {
		if got := binaryOf(&version.Info{GitVersion: text, EmulationMinor: "30"}); got != want {
			t.Errorf("%q: got %d, want %d", text, got, want)
		}
	}
}
