package selectors

import (
	"math"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// Compile turns a selector of the API into a [Bounded] one. Nil selects nothing, and an empty one everything.
func Compile(selector *metav1.LabelSelector) (labels.Selector, error) {
	if selector != nil && len(selector.MatchExpressions) == 0 {
		// This is bounded as it is, since a test ends at the first label that is missing.
		return labels.SelectorFromValidatedSet(selector.MatchLabels), nil
	}
	compiled, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return nil, err
	}
	return Bounded(compiled), nil
}

// shortSelector is the most requirements and values that are tested one by one.
const shortSelector = 32

// Bounded returns an equal selector whose test of a [labels.Set] costs time in proportion to that set, however long the selector is.
// apimachinery's goes through every value of every requirement, for each pod.
func Bounded(selector labels.Selector) labels.Selector {
	requirements, _ := selector.Requirements()
	size := len(requirements)
	for i := range requirements {
		size += len(requirements[i].ValuesUnsorted())
	}
	if size <= shortSelector {
		return selector
	}
	b := &byKey{Selector: selector, rules: map[string]*rule{}}
	for i := range requirements {
		key := requirements[i].Key()
		if b.rules[key] == nil {
			b.rules[key] = &rule{above: math.MinInt64, below: math.MaxInt64}
		}
		b.rules[key].add(&requirements[i])
	}
	for _, r := range b.rules {
		slices.Sort(r.denied)
		if r.required {
			b.required++
		}
	}
	return b
}

// byKey is a long selector whose requirements are merged into one rule for each key.
type byKey struct {
	labels.Selector
	rules    map[string]*rule
	required int // the number of rules whose label must be present
}

// A rule is all that a selector says about one key.
type rule struct {
	required, forbidden bool
	// If restricted is set, the value must be among allowed. Both lists are sorted.
	restricted      bool
	allowed, denied []string
	// The value must be a number between above and below, as far as hasAbove and hasBelow say so.
	hasAbove, hasBelow bool
	above, below       int64
}

func (b *byKey) Matches(given labels.Labels) bool {
	set, listable := given.(labels.Set)
	if !listable {
		return b.Selector.Matches(given)
	}
	present := 0
	for key, value := range set {
		r := b.rules[key]
		if r == nil {
			continue
		}
		if !r.admits(value) {
			return false
		}
		if r.required {
			present++
		}
	}
	return present == b.required
}

func (r *rule) add(requirement *labels.Requirement) {
	values := sortedValues(requirement)
	switch requirement.Operator() {
	case selection.DoesNotExist:
		r.forbidden = true
	case selection.NotIn, selection.NotEquals:
		r.denied = append(r.denied, values...)
	case selection.Exists:
		r.required = true
	case selection.In, selection.Equals, selection.DoubleEquals:
		if r.restricted {
			values = slices.DeleteFunc(values, func(value string) bool { return !contains(r.allowed, value) })
		}
		r.required, r.restricted, r.allowed = true, true, values
	case selection.GreaterThan:
		limit, _ := strconv.ParseInt(values[0], 10, 64) // The requirement has been validated.
		r.required, r.hasAbove, r.above = true, true, max(r.above, limit)
	case selection.LessThan:
		limit, _ := strconv.ParseInt(values[0], 10, 64)
		r.required, r.hasBelow, r.below = true, true, min(r.below, limit)
	}
}

func (r *rule) admits(value string) bool {
	if r.forbidden || r.restricted && !contains(r.allowed, value) || contains(r.denied, value) {
		return false
	}
	if !r.hasAbove && !r.hasBelow {
		return true
	}
	number, err := strconv.ParseInt(value, 10, 64)
	return err == nil && (!r.hasAbove || number > r.above) && (!r.hasBelow || number < r.below)
}

func contains(sorted []string, value string) bool {
	_, found := slices.BinarySearch(sorted, value)
	return found
}
