// Package torture tries to break the manager: docs/reliability.md says how, and what that shows.
package torture

import (
	"flag"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/lab"
)

var (
	seed     = flag.Uint64("seed", 0, "decides every choice of the campaign; 0 picks one")
	recovery = flag.Duration("recovery", 2*time.Minute, "how long a manager may take to catch up after faults, its back-offs included")
)

func TestMain(m *testing.M) {
	if flag.Parse(); *seed == 0 {
		*seed = rand.Uint64N(1e9) + 1
	}
	fmt.Printf("Seed %d. To replay it: make torture SEED=%[1]d, with RUN=name for one part.\n", *seed)
	lab.Main(m)
}

// dice depends only on the seed and a name, so a part that is run alone makes the same choices.
func dice(name string) *rand.Rand {
	h := fnv.New64()
	_, _ = h.Write([]byte(name))
	return rand.New(rand.NewPCG(*seed, h.Sum64()))
}

func pick[T any](d *rand.Rand, from ...T) T { return from[d.IntN(len(from))] }

// sample is all of from or, in the short campaign, n of them.
func sample[T any](name string, n int, from []T) []T {
	if !testing.Short() || len(from) <= n {
		return from
	}
	var some []T
	for _, i := range dice(name).Perm(len(from))[:n] {
		some = append(some, from[i])
	}
	return some
}
