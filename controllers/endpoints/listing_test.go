package endpoints

import (
	"fmt"
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestSubsetsMeanWhatWasListed(t *testing.T) {
	for seed := range uint64(100) {
		random, want := rand.New(rand.NewPCG(seed, 0)), listing{}
		for i := range random.IntN(12) {
			b := backend{ip: fmt.Sprint("10.0.0.", i), pod: fmt.Sprint(i), ready: random.IntN(2) == 0}
			for _, name := range []string{"http", "stats"} {
				at := port{Name: name, Number: 80 + random.Int32N(2)}
				want[at] = append(want[at], b)
			}
		}
		if got := listingOf(want.sorted().subsets()); !got.equal(want) {
			t.Fatalf("seed %d: %v became %v", seed, want, got)
		}
	}
}

func TestTruncationFillsTheCapacityWithReadyAddressesFirst(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		subsets := make([]subset, 1+random.IntN(4))
		for i := range subsets {
			subsets[i].Addresses = make([]corev1.EndpointAddress, random.IntN(700))
			subsets[i].NotReadyAddresses = make([]corev1.EndpointAddress, random.IntN(300))
		}
		count := func() (ready, all int) {
			for _, s := range subsets {
				ready, all = ready+len(s.Addresses), all+len(s.Addresses)+len(s.NotReadyAddresses)
			}
			return ready, all
		}
		readyBefore, allBefore := count()
		var truncated bool
		subsets, truncated = truncate(subsets)
		if ready, all := count(); ready != min(readyBefore, capacity) || all != min(allBefore, capacity) || truncated != (allBefore > capacity) {
			t.Fatalf("seed %d: %d ready of %d became %d of %d, truncated %v", seed, readyBefore, allBefore, ready, all, truncated)
		}
	}
}
