// Package aggregation gives each ClusterRole that has an aggregation rule the rules of the roles that it selects.
package aggregation

import (
	"cmp"
	"reflect"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/kinds"
	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/loop"
)

type role = rbacv1.ClusterRole

// Setup is the loop.
func Setup(l *loop.Loop) {
	roles := loop.Watch(l, kinds.ClusterRoles)
	byLabel := loop.ByLabel(roles)
	aggregates := loop.NewIndex(roles, "aggregates", func(r *role) []bool { return []bool{r.AggregationRule != nil} })
	queue := loop.Reconcile(roles, "ClusterRoleAggregator", func(p *loop.Pass, r *role) error {
		if r.AggregationRule == nil {
			return nil
		}
		var sources []*role
		for _, written := range r.AggregationRule.ClusterRoleSelectors {
			selector, err := metav1.LabelSelectorAsSelector(&written)
			if err != nil {
				p.Logger().Error(err, "The role keeps its rules until its selector is mended") // this account may not send events
				return nil
			}
			selected := slices.DeleteFunc(byLabel.Select("", selector), func(source *role) bool { return source.Name == r.Name })
			slices.SortFunc(selected, func(a, b *role) int { return cmp.Compare(a.Name, b.Name) })
			sources = append(sources, selected...)
		}
		_, err := roles.Update(p, r, func(r *role) { r.Rules = union(sources) })
		return err
	})
	loop.Wake(roles, queue, func(*role) []loop.Key { return objects.Keys(aggregates.Get(true)) })
}

// union keeps the first of equal rules.
func union(sources []*role) (rules []rbacv1.PolicyRule) {
	for _, source := range sources {
		for _, rule := range source.Rules {
			if !slices.ContainsFunc(rules, func(known rbacv1.PolicyRule) bool { return reflect.DeepEqual(known, rule) }) {
				rules = append(rules, rule)
			}
		}
	}
	return rules
}
