package nodettl

import (
	"fmt"
	"testing"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

const withTTL = `{metadata: {annotations: {node.alpha.kubernetes.io/ttl: %q}}}`

func nodes(prefix string, count int, seconds string) (all []string) {
	for i := range count {
		all = append(all, looptest.With(fmt.Sprintf(`{kind: Node, metadata: {name: %s-%d}}`, prefix, i), fmt.Sprintf(withTTL, seconds)))
	}
	return all
}

func TestNodeTTL(t *testing.T) {
	set := func(seconds string) looptest.Call { return looptest.Patch("node").With(withTTL, seconds) }

	looptest.Run(t, loop.Spec{Setup: Setup}, []looptest.Row{{
		Name:  "a node gets the annotation, and gets it back",
		Given: []string{`{kind: Node, metadata: {name: a}}`},
		Want:  []looptest.Call{set("0")},
		Then:  []looptest.Step{{Do: func(w *looptest.World) { w.Edit("node/a", fmt.Sprintf(withTTL, "7")) }, Want: []looptest.Call{set("0")}}},
	}, {
		Name:  "the TTL rises above 100 nodes, and falls only below 90",
		Given: append(nodes("a", 89, "0"), nodes("b", 11, "0")...),
		Then: []looptest.Step{
			{Do: func(w *looptest.World) { w.Add(nodes("c", 1, "15")...) }, Want: []looptest.Call{set("15").Times(100)}},
			{Do: func(w *looptest.World) { w.Delete("node/b-*") }},
			{Do: (*looptest.World).Restart},
			{Do: func(w *looptest.World) { w.Add(nodes("d", 11, "15")...) }},
			{Do: func(w *looptest.World) { w.Delete("node/d-*") }},
			{Do: func(w *looptest.World) { w.Delete("node/c-*") }, Want: []looptest.Call{set("0").Times(89)}},
		},
	}, {
		Name:   "a refused patch is retried",
		Before: func(w *looptest.World) { w.Refuse(looptest.Patch("node").Times(1)) },
		Given:  nodes("a", 1, "600"),
		Want:   []looptest.Call{looptest.Patch("node").Failing(), set("0")},
	}})
}
