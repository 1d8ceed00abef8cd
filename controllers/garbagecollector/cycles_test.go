package garbagecollector

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"k8s.io/apimachinery/pkg/types"
)

func TestCyclesAgreeWithASearchAndReadEachNodeOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		size := 1 + random.IntN(10)
		node := func() types.UID { return types.UID(strconv.Itoa(random.IntN(size))) }
		graph, reads := map[types.UID][]types.UID{}, map[types.UID]int{}
		for range random.IntN(2 * size) {
			from := node()
			graph[from] = append(graph[from], node())
		}
		leads := func(from, to types.UID) bool {
			return reach([]string{string(from)}, func(n types.UID) []types.UID { return graph[n] })[to]
		}
		c := newCycles(func(n types.UID) types.UID { return n }, func(n types.UID) []types.UID { reads[n]++; return graph[n] })
		for range 30 {
			a, b := node(), node()
			if got := c.together(a, b); got != (leads(a, b) && leads(b, a)) || reads[a] != 1 {
				t.Fatalf("in %v, %s and %s are together: %v, after %d reads", graph, a, b, got, reads[a])
			}
		}
	}
}
