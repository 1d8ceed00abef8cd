package family

import (
	"fmt"
	"math"
	"math/big"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/minikcm/minikcm/controllers/internal/pod"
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

// A refusal that reads differently at each try would be written at each try.
func FuzzRefusal(f *testing.F) {
	f.Add("web", `exceeded quota: "few"`)
	f.Add("a123456789.123456789-123456789-123456789-123456789-123456789-123", "\"bcdfg\"\nmore")
	f.Fuzz(func(t *testing.T, owner, cause string) {
		if len(validation.IsDNS1123Subdomain(owner)) > 0 {
			return
		}
		prefix := owner + "-"
		word := func(suffix string) string {
			return Refusal(fmt.Errorf("pods %q is forbidden: %s", prefix[:min(len(prefix), 58)]+suffix, cause), prefix)
		}
		if first, second := word("bcdfg"), word("x2459"); first != second {
			t.Errorf("%q, and then %q", first, second)
		}
	})
}
