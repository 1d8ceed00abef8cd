package deployment

import (
	"math"
	"math/big"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"
)

func FuzzSurge(f *testing.F) {
	f.Add("25%", int32(10))
	f.Add("100%", int32(math.MaxInt32))
	f.Add("9223372036854775807%", int32(100))
	f.Add(strings.Repeat("9", 400)+"%", int32(1))
	f.Fuzz(func(t *testing.T, surge string, replicas int32) {
		if replicas <= 0 || len(validation.IsValidPercent(surge)) > 0 {
			return
		}
		want, _ := new(big.Int).SetString(strings.TrimSuffix(surge, "%"), 10)
		want.Add(want, big.NewInt(100)).Mul(want, big.NewInt(int64(replicas))).Add(want, big.NewInt(99)).Div(want, big.NewInt(100))
		if want.BitLen() > 31 {
			want.SetInt64(math.MaxInt32)
		}
		if _, maxTotal := rolling(replicas, surge, "1", [2]int32{}).bounds(); int64(maxTotal) != want.Int64() {
			t.Errorf("%d replicas with a surge of %s may be %d, not %d", replicas, surge, maxTotal, want)
		}
	})
}

// Whatever an old ReplicaSet's annotations say, a change of size shares out exactly the maxTotal.
func FuzzSizeAnnotations(f *testing.F) {
	f.Add("10", "13", int32(20), int32(8), int32(5))
	f.Add("x", "1", int32(math.MaxInt32), int32(math.MaxInt32), int32(math.MaxInt32))
	f.Add("-1", "9223372036854775806", int32(1), int32(3), int32(3))
	f.Fuzz(func(t *testing.T, desired, before string, replicas, old, current int32) {
		if replicas < 0 || old <= 0 || current <= 0 {
			return
		}
		r := rolling(replicas, "25%", "25%", [2]int32{old}, [2]int32{current})
		r.old[0].Annotations[desiredKey], r.old[0].Annotations[maxReplicasKey] = desired, before
		sizes := r.take(r.scale())
		if _, maxTotal := r.bounds(); totalSize(r.all()) != maxTotal || size(r.old[0]) < 0 || size(r.current) < 0 || r.rescaled() {
			t.Errorf("the sizes are %s, for a maxTotal of %d", sizes, maxTotal)
		}
	})
}

func FuzzRevisionAnnotations(f *testing.F) {
	f.Add("3", "1", "")
	f.Add("9223372036854775806", "9223372036854775807", "1,2")
	f.Add("5", "4", strings.Repeat("1", 3000))
	f.Fuzz(func(t *testing.T, old, current, history string) {
		r := rolling(1, "1", "1", [2]int32{}, [2]int32{})
		r.old[0].Annotations[revisionKey], r.current.Annotations[revisionKey], r.current.Annotations[historyKey] = old, current, history
		r.makeLatest(r.current)
		revision, kept := r.current.Annotations[revisionKey], r.current.Annotations[historyKey]
		if n, ok := new(big.Int).SetString(revision, 10); !ok || n.Int64() <= revisionOf(r.old[0]) || kept != history && len(kept) > maxHistoryLength {
			t.Errorf("after %q comes %q, with a history of %d bytes", old, revision, len(kept))
		}
		r.makeLatest(r.current)
		if r.current.Annotations[revisionKey] != revision || r.current.Annotations[historyKey] != kept {
			t.Errorf("a second pass goes on from %q to %v", revision, r.current.Annotations)
		}
	})
}
