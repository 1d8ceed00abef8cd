package scheduler

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// A domain is the nodes that have one value of a topology label.
type domain struct{ key, value string }

// A neighbourhood tells in which domains the placed pods are.
type neighbourhood struct {
	candidate
	nodes  map[string]*corev1.Node
	placed *placements
}

// neighbourChecks returns the checks that depend on where other pods are. They are worked out once for all nodes.
func (c candidate) neighbourChecks(nodes []*corev1.Node, placed *placements) (checks []check) {
	n := neighbourhood{c, map[string]*corev1.Node{}, placed}
	for _, node := range nodes {
		n.nodes[node.Name] = node
	}
	for _, constraint := range c.pod.Spec.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable == corev1.DoNotSchedule {
			checks = append(checks, n.spread(constraint))
		}
	}
	for _, term := range affinityOf(c.pod) {
		checks = append(checks, n.affinity(term))
	}
	for _, term := range antiAffinityOf(c.pod) {
		checks = append(checks, avoid(n.count(term.TopologyKey, n.matcher(c.pod, term)), "node(s) didn't match pod anti-affinity rules"))
	}
	return append(checks, avoid(n.closedByOthers(), "node(s) didn't satisfy existing pods anti-affinity rules"))
}

func (n neighbourhood) affinity(term corev1.PodAffinityTerm) check {
	matches := n.matcher(n.pod, term)
	company := n.count(term.TopologyKey, matches)
	isFirst := len(company) == 0 && matches(n.pod) // The first of a group that wants to be together can go anywhere.
	return func(node *corev1.Node) string {
		if d, labelled := domainOf(node, term.TopologyKey); !labelled || company[d] == 0 && !isFirst {
			return "node(s) didn't match pod affinity rules"
		}
		return ""
	}
}

// closedByOthers returns the domains from which the anti-affinity of placed pods keeps the candidate.
func (n neighbourhood) closedByOthers() map[domain]int {
	closed := map[domain]int{}
	for _, other := range n.placed.demanding {
		for _, term := range antiAffinityOf(other.pod) {
			if d, labelled := domainOf(n.nodes[other.node], term.TopologyKey); labelled && n.matcher(other.pod, term)(n.pod) {
				closed[d]++
			}
		}
	}
	return closed
}

func avoid(domains map[domain]int, reason string) check {
	return func(node *corev1.Node) string {
		for key, value := range node.Labels {
			if domains[domain{key, value}] > 0 {
				return reason
			}
		}
		return ""
	}
}

func (n neighbourhood) spread(constraint corev1.TopologySpreadConstraint) check {
	selector := selectorOf(constraint.LabelSelector)
	matches := func(p *corev1.Pod) bool {
		sameRevision := !slices.ContainsFunc(constraint.MatchLabelKeys, func(key string) bool { return p.Labels[key] != n.pod.Labels[key] })
		return p.Namespace == n.pod.Namespace && p.DeletionTimestamp == nil && sameRevision && selector.Matches(labels.Set(p.Labels))
	}
	present := n.count(constraint.TopologyKey, matches)
	eligible := map[domain]int{}
	for _, node := range n.nodes {
		if d, labelled := domainOf(node, constraint.TopologyKey); labelled && n.selectsNode(node) == "" {
			eligible[d] = present[d]
		}
	}
	fewest := 0
	if len(eligible) > 0 && (constraint.MinDomains == nil || len(eligible) >= int(*constraint.MinDomains)) {
		fewest = slices.Min(slices.Collect(maps.Values(eligible)))
	}
	return func(node *corev1.Node) string {
		d, labelled := domainOf(node, constraint.TopologyKey)
		skew := present[d] - fewest
		if matches(n.pod) {
			skew++
		}
		if !labelled || skew > int(constraint.MaxSkew) {
			return "node(s) didn't match pod topology spread constraints"
		}
		return ""
	}
}

// count returns how many of the placed pods that match are in each domain of a topology.
func (n neighbourhood) count(topologyKey string, matches func(*corev1.Pod) bool) map[domain]int {
	counts := map[domain]int{}
	for _, other := range n.placed.byPod {
		if d, labelled := domainOf(n.nodes[other.node], topologyKey); labelled && matches(other.pod) {
			counts[d]++
		}
	}
	return counts
}

// matcher returns the test of whether a pod is one that the owner's term speaks of.
func (n neighbourhood) matcher(owner *corev1.Pod, term corev1.PodAffinityTerm) func(*corev1.Pod) bool {
	pods, namespaces := selectorOf(term.LabelSelector), selectorOf(term.NamespaceSelector)
	named := term.Namespaces
	if len(named) == 0 && term.NamespaceSelector == nil {
		named = []string{owner.Namespace}
	}
	return func(p *corev1.Pod) bool {
		inScope := slices.Contains(named, p.Namespace) || namespaces.Matches(labels.Set(n.namespaceLabels(p.Namespace)))
		return inScope && pods.Matches(labels.Set(p.Labels))
	}
}

// selectorOf returns a selector that matches nothing for one that is absent or invalid.
func selectorOf(s *metav1.LabelSelector) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(s)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

// domainOf takes nil for a node that is not simulated.
func domainOf(node *corev1.Node, key string) (_ domain, labelled bool) {
	if node == nil {
		return domain{}, false
	}
	value, labelled := node.Labels[key]
	return domain{key, value}, labelled
}

func affinityOf(pod *corev1.Pod) []corev1.PodAffinityTerm {
	if a := pod.Spec.Affinity; a != nil && a.PodAffinity != nil {
		return a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

func antiAffinityOf(pod *corev1.Pod) []corev1.PodAffinityTerm {
	if a := pod.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		return a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}
