package identity

import (
	"strings"
	"testing"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestAggregationKeepsTheUnionOfTheSelectedRoles(t *testing.T) {
	s := scene.Shared(t)
	rule := func(resource string) string { return `{apiGroups: [""], verbs: [get], resources: [` + resource + "]}" }
	await := func(want ...string) {
		t.Helper()
		lab.Eventually(t, "the rules are aggregated", func() error {
			return s.SameLines(strings.Fields(s.Read("clusterrole/$NS", "{.rules[*].resources[*]}")), want)
		})
	}
	s.Create("clusterrole/$NS-a", "metadata: {labels: {into: $NS}}, rules: ["+rule("pods")+", "+rule("services")+"]")
	s.Create("clusterrole/$NS-b", "metadata: {labels: {into: $NS}}, rules: ["+rule("pods")+", "+rule("nodes")+"]")
	s.Create("clusterrole/$NS-c", "rules: ["+rule("events")+"]")
	s.Create("clusterrole/$NS", "aggregationRule: {clusterRoleSelectors: [{matchLabels: {into: $NS}}]}, rules: ["+rule("secrets")+"]")
	await("pods", "services", "nodes")
	s.Expect("clusterrole/$NS", `{.metadata.managedFields[?(@.operation=="Apply")].manager}`, "clusterrole-aggregation-controller")
	s.Keep("clusterrole/$NS", "{.metadata.resourceVersion}", s.Read("clusterrole/$NS", "{.metadata.resourceVersion}"))
	s.Patch("clusterrole/$NS-c", "metadata: {labels: {into: $NS}}")
	await("pods", "services", "nodes", "events")
	s.Patch("clusterrole/$NS-a", "metadata: {labels: null}")
	await("pods", "nodes", "events")
	s.Delete("clusterrole/$NS-b")
	await("events")
	s.Delete("clusterrole/$NS-c")
	await()
}
