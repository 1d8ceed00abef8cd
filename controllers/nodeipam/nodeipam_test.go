package nodeipam

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func nodeWith(name string, ranges ...string) string {
	return fmt.Sprintf(`{kind: Node, metadata: {name: %s}, spec: {podCIDRs: [%s]}}`, name, strings.Join(ranges, ", "))
}

func assigned(name, cidr string) looptest.Call {
	return looptest.Patch("node/"+name).With(`{spec: {podCIDR: %q}}`, cidr)
}

func add(name string) func(*looptest.World) { return func(w *looptest.World) { w.Add(nodeWith(name)) } }

func TestNodeIPAM(t *testing.T) {
	four := Range{Cluster: netip.MustParsePrefix("10.0.0.0/22"), NodeBits: 24}
	dualStack := Config{
		Ranges:   []Range{four, {Cluster: netip.MustParsePrefix("fd00::/48"), NodeBits: 64}},
		Services: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/24")},
	}

	looptest.Run(t, loop.Spec{Setup: Config{Ranges: []Range{four}}.Setup}, []looptest.Row{{
		Name:  "a node gets a range of each family, and none of the Services'",
		Loops: []loop.Spec{{Setup: dualStack.Setup}},
		Given: []string{nodeWith("a")},
		Want:  []looptest.Call{looptest.Patch("node/a").With(`{spec: {podCIDR: 10.0.1.0/24, podCIDRs: [10.0.1.0/24, "fd00::/64"]}}`)},
	}, {
		Name:  "a new leader goes on after the newest node's range",
		Given: []string{nodeWith("a", "10.0.1.0/24"), nodeWith("b")},
		Want:  []looptest.Call{assigned("b", "10.0.2.0/24")},
	}, {
		Name:  "a node waits, with one warning, until a range is free",
		Given: []string{nodeWith("a", "10.0.0.0/23"), nodeWith("b", "10.0.2.0/24"), nodeWith("c", "10.0.3.0/24"), nodeWith("d")},
		Want:  []looptest.Call{looptest.Warning("node/d", "CIDRNotAvailable")},
		Then: []looptest.Step{
			{Do: add("e"), Want: []looptest.Call{looptest.Warning("node/e", "CIDRNotAvailable")}},
			{Do: func(w *looptest.World) { w.Delete("node/b") }, Want: []looptest.Call{assigned("d", "10.0.2.0/24")}},
		},
	}, {
		Name:  "a range outside the cluster's is kept, with a warning",
		Given: []string{nodeWith("a", "10.9.0.0/24")},
		Want:  []looptest.Call{looptest.Warning("node/a", "CIDROutsideClusterRange")},
	}, {
		Name:   "a node whose patch hangs keeps its range, and delays no other",
		Before: func(w *looptest.World) { w.Hang(looptest.Patch("node/slow").Times(1)) },
		Given:  []string{nodeWith("slow")},
		Then: []looptest.Step{{Do: add("quick"), Want: []looptest.Call{assigned("quick", "10.0.1.0/24")}}, {
			For: time.Minute,
			Want: []looptest.Call{
				looptest.Patch("node/slow").Failing(), looptest.Warning("node/slow", "CIDRAssignmentFailed"), assigned("slow", "10.0.0.0/24"),
			},
		}},
	}})
}
