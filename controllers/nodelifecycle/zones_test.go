package nodelifecycle

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// observe makes nodes from words such as "a1:False:tainted". The first letter is the zone. Unless
// a word says otherwise, the node has just sent a heartbeat. Earlier nodes have been unready for longer.
func observe(words string, now time.Time) (nodes []observedNode) {
	for i, word := range strings.Fields(words) {
		parts := strings.Split(word, ":")
		n := observedNode{Node: &corev1.Node{}, heartbeat: heartbeat{at: now, received: !slices.Contains(parts, "unheard")}}
		n.Name, n.Labels, n.hasTurn = parts[0], map[string]string{corev1.LabelTopologyZone: word[:1]}, slices.Contains(parts, "turn")
		n.Status.Conditions = []corev1.NodeCondition{
			{Type: corev1.NodeReady, Status: corev1.ConditionStatus(parts[1]), LastTransitionTime: metav1.Unix(int64(i), 0)},
		}
		switch parts[len(parts)-1] {
		case "tainted":
			added := metav1.NewTime(now.Add(-3 * time.Second))
			n.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoExecute, TimeAdded: &added}}
		case "excluded":
			n.Labels["node.kubernetes.io/exclude-disruption"] = ""
		case "quiet":
			n.heartbeat.at = now.Add(-25 * time.Second)
		case "overdue":
			n.heartbeat.at = now.Add(-51 * time.Second)
		}
		nodes = append(nodes, n)
	}
	return nodes
}

func TestPlanEvictions(t *testing.T) {
	const second, monitor = time.Second, time.Minute
	c := Config{MonitorPeriod: monitor, GracePeriod: 50 * second, EvictionRate: 0.125, LargeClusterSize: 50, UnhealthyZoneThreshold: 0.55}
	now := time.Unix(1000, 0)
	names := func(nodes []*corev1.Node) string {
		var all []string
		for _, n := range nodes {
			all = append(all, n.Name)
		}
		slices.Sort(all)
		return strings.Join(all, " ")
	}
	type outcome struct {
		braking     bool
		give, end   string
		planAgainIn time.Duration
	}
	for _, row := range []struct {
		name, nodes string
		sinceTurn   time.Duration // It is for zone a.
		want        outcome
	}{
		{"an empty cluster", "", 0, outcome{}},
		{"a healthy cluster", "a1:True b1:True", 0, outcome{}},
		{"the longest unready node goes first", "a3:False a2:Unknown a1:True", 0, outcome{give: "a3", planAgainIn: 8 * second}},
		{"each zone has its own limit", "a1:True a2:False b1:False b2:False b3:False", 0, outcome{give: "a2 b1", planAgainIn: 8 * second}},
		{"too soon after the last turn", "a1:True a2:False", 7 * second, outcome{planAgainIn: second}},
		{"just when the interval ends", "a1:True a2:False", 8 * second, outcome{give: "a2", planAgainIn: 8 * second}},
		{"a new leader goes by the taints", "a1:True a2:False:tainted a3:False", 0, outcome{planAgainIn: 6 * second}},
		{"a turn is given once", "a1:True a2:False:turn", 0, outcome{planAgainIn: monitor}},
		{"a turn ends with the taint", "a1:True a2:False:turn:tainted", 0, outcome{end: "a2", planAgainIn: monitor}},
		{"no node is Ready", "a1:False b1:Unknown", 0, outcome{braking: true, planAgainIn: monitor}},
		{"an excluded node does not release the brake", "a1:False a2:True:excluded", 0, outcome{braking: true, planAgainIn: monitor}},
		{"if all nodes are excluded, all count", "a1:True:excluded a2:False:excluded", 0, outcome{give: "a2", planAgainIn: 8 * second}},
		{"an excluded node is still evicted", "a1:True a2:False:excluded", 0, outcome{give: "a2", planAgainIn: 8 * second}},
		{"the Ready node may be cut off too", "a1:True:quiet a2:Unknown", 0, outcome{planAgainIn: monitor}},
		{"the Ready node has not been heard yet", "a1:True:unheard a2:Unknown", 0, outcome{planAgainIn: monitor}},
		{"a small zone is mostly down", "a1:True a2:False a3:False a4:False", 0, outcome{planAgainIn: monitor}},
		{"an overdue node counts as unhealthy", "a1:True a2:False a3:False a4:True:overdue", 0, outcome{planAgainIn: monitor}},
		{"an unheard node may be unhealthy", "a1:True a2:False a3:False a4:True:unheard", 0, outcome{planAgainIn: monitor}},
	} {
		lastTurn := map[string]time.Time{"a zone that is gone": now}
		if row.sinceTurn > 0 {
			lastTurn[zoneSeparator+"a"] = now.Add(-row.sinceTurn)
		}
		before := maps.Clone(lastTurn)
		plan := c.planEvictions(observe(row.nodes, now), lastTurn, now)
		got := outcome{plan.braking, names(plan.giveTurn), names(plan.endTurn), max(plan.wakeAt.Sub(now), 0)}
		if got != row.want {
			t.Errorf("%s: got %+v, want %+v", row.name, got, row.want)
		}
		if !maps.Equal(lastTurn, before) || len(plan.lastTurn) != len(plan.zones) {
			t.Errorf("%s: the input became %v, and the output is %v", row.name, lastTurn, plan.lastTurn)
		}
	}
}

func TestANewLeaderEvictsNoFasterThanItsUnheardNodesCouldAllow(t *testing.T) {
	c := Config{EvictionRate: 0.1, SecondaryEvictionRate: 0.01, LargeClusterSize: 8, UnhealthyZoneThreshold: 0.55}
	for size := 1; size <= 12; size++ {
		for unhealthy := 1; unhealthy <= size; unhealthy++ {
			for unheard := range size - unhealthy + 1 {
				lowest := c.EvictionRate
				for silent := range unheard + 1 {
					lowest = min(lowest, c.rate(zone{size: size, unhealthy: unhealthy + silent}))
				}
				if got := c.cautiousRate(zone{size: size, unhealthy: unhealthy, unheard: unheard}); got != lowest {
					t.Errorf("%d nodes, %d unhealthy and %d unheard: the rate %v, not %v", size, unhealthy, unheard, got, lowest)
				}
			}
		}
	}
}
