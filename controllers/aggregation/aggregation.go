// Package aggregation gives each ClusterRole that has an aggregation rule the rules of the roles that it selects.
package aggregation

import (
	"cmp"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

type role = rbacv1.ClusterRole

type controller struct {
	roles   *loop.Kind[*role]
	byLabel loop.Labels[*role]
}

// Setup watches ClusterRoles. A change to any of them reconciles all that have an aggregation rule, of which there are few.
func Setup(l *loop.Loop) {
	l.ReportWithoutAccount()
	c := &controller{roles: loop.Watch(l, kinds.ClusterRoles)}
	c.byLabel = loop.ByLabel(c.roles)
	aggregates := loop.NewIndex(c.roles, "aggregates", func(r *role) []bool { return []bool{r.AggregationRule != nil} })
	queue := loop.Reconcile(c.roles, "ClusterRoleAggregator", c.reconcile)
	loop.Wake(c.roles, queue, func(*role) []loop.Key { return objects.Keys(aggregates.Get(true)) })
}

func (c *controller) reconcile(p *loop.Pass, r *role) error {
	if r.AggregationRule == nil {
		return nil
	}
	sources, err := c.selectedBy(r)
	if err != nil {
		return loop.BadInput(fmt.Errorf("the role keeps its rules until its selector is mended: %w", err))
	}
	rules := union(sources)
	if equality.Semantic.DeepEqual(rules, r.Rules) {
		return nil
	}
	// Tools that apply the role tell by the field manager that its rules are not theirs.
	fields := loop.Fields{"rules": append([]rbacv1.PolicyRule{}, rules...)}
	_, err = c.roles.Patch(p, r, loop.Patch{Apply: true, FieldManager: "clusterrole-aggregation-controller", IfUnchanged: true, Fields: fields})
	return err
}

// selectedBy returns the other roles that a role selects, each once, in the order of its selectors and then by name.
func (c *controller) selectedBy(r *role) (sources []*role, err error) {
	taken := sets.New(r.Name)
	for _, written := range r.AggregationRule.ClusterRoleSelectors {
		selector, err := metav1.LabelSelectorAsSelector(&written)
		if err != nil {
			return nil, err
		}
		selected := slices.DeleteFunc(c.byLabel.Select("", selector), func(source *role) bool { return taken.Has(source.Name) })
		slices.SortFunc(selected, func(a, b *role) int { return cmp.Compare(a.Name, b.Name) })
		for _, source := range selected {
			taken.Insert(source.Name)
		}
		sources = append(sources, selected...)
	}
	return sources, nil
}

// union keeps the first of equal rules.
func union(sources []*role) (rules []rbacv1.PolicyRule) {
	seen := sets.New[string]()
	for _, source := range sources {
		for _, rule := range source.Rules {
			text := fmt.Sprintf("%q", [][]string{rule.Verbs, rule.APIGroups, rule.Resources, rule.ResourceNames, rule.NonResourceURLs})
			if !seen.Has(text) {
				seen.Insert(text)
				rules = append(rules, rule)
			}
		}
	}
	return rules
}
