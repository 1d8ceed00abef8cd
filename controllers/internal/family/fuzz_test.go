package family

import (
	"math"
	"math/big"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/loop/kinds/pod"
)

func FuzzDeletionCost(f *testing.F) {
	for _, text := range []string{"", "5", "-2147483648", "2147483648", "1e3", " 1"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, ok := new(big.Int).SetString(text, 10)
		if !ok || !want.IsInt64() || want.Int64() < math.MinInt32 || want.Int64() > math.MaxInt32 {
			want = new(big.Int)
		}
		if got := deletionCost(&pod.Pod{Meta: &pod.Meta{Annotations: map[string]string{corev1.PodDeletionCost: text}}}); int64(got) != want.Int64() {
			t.Errorf("%q costs %d, not %d", text, got, want)
		}
	})
}
