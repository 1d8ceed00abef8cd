// Package aggregation gives each ClusterRole that has an aggregation rule the rules of the roles that it selects.
package aggregation

import (
	"cmp"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

type role = rbacv1.ClusterRole

// Setup is the loop.
func Setup(l *loop.Loop) {
	l.ReportWithoutAccount()
	roles := loop.Watch(l, kinds.ClusterRoles)
	byLabel := loop.ByLabel(roles)
	aggregates := loop.NewIndex(roles, "aggregates", func(r *role) []bool { return []bool{r.AggregationRule != nil} })
	queue := loop.Reconcile(roles, "ClusterRoleAggregator", func(p *loop.Pass, r *role) error {
		if r.AggregationRule == nil {
			return nil
		}
		var sources []*role
		taken := sets.New(r.Name)
		for _, written := range r.AggregationRule.ClusterRoleSelectors {
			selector, err := metav1.LabelSelectorAsSelector(&written)
			if err != nil {
				return loop.BadInput(fmt.Errorf("the role keeps its rules until its selector is mended: %w", err))
			}
			selected := slices.DeleteFunc(byLabel.Select("", selector), func(source *role) bool { return taken.Has(source.Name) })
			slices.SortFunc(selected, func(a, b *role) int { return cmp.Compare(a.Name, b.Name) })
			for _, source := range selected {
				taken.Insert(source.Name)
			}
			sources = append(sources, selected...)
		}
		_, err := roles.Update(p, r, func(r *role) { r.Rules = union(sources) })
		return err
	})
	loop.Wake(roles, queue, func(*role) []loop.Key { return objects.Keys(aggregates.Get(true)) })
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
