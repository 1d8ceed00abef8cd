package cluster

import (
	"strings"
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

func TestIdentityAggregationKeepsTheUnionOfTheSelectedRoles(t *testing.T) {
	s := shared(t)
	rule := func(resource string) string { return `{apiGroups: [""], verbs: [get], resources: [` + resource + "]}" }
	await := func(want ...string) {
		t.Helper()
		lab.Eventually(t, "the rules are aggregated", func() error {
			return s.same(strings.Fields(s.read("clusterrole/$NS", "{.rules[*].resources[*]}")), want)
		})
	}
	s.create("clusterrole/$NS-a", "metadata: {labels: {into: $NS}}, rules: ["+rule("pods")+", "+rule("services")+"]")
	s.create("clusterrole/$NS-b", "metadata: {labels: {into: $NS}}, rules: ["+rule("pods")+", "+rule("nodes")+"]")
	s.create("clusterrole/$NS-c", "rules: ["+rule("events")+"]")
	s.create("clusterrole/$NS", "aggregationRule: {clusterRoleSelectors: [{matchLabels: {into: $NS}}]}, rules: ["+rule("secrets")+"]")
	await("pods", "services", "nodes")
	s.keep("clusterrole/$NS", "{.metadata.resourceVersion}", s.read("clusterrole/$NS", "{.metadata.resourceVersion}"))
	s.patch("clusterrole/$NS-c", "metadata: {labels: {into: $NS}}")
	await("pods", "services", "nodes", "events")
	s.patch("clusterrole/$NS-a", "metadata: {labels: null}")
	await("pods", "nodes", "events")
	s.remove("clusterrole/$NS-b")
	await("events")
	s.remove("clusterrole/$NS-c")
	await()
}
