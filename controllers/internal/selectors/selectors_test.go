package selectors

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/minikcm/minikcm/loop"
)

type dice struct{ *rand.Rand }

func (d dice) word() string { return []string{"", "1", "2", "3", "a"}[d.IntN(5)] }

func (d dice) labels() labels.Set {
	set := labels.Set{}
	for range d.IntN(6) {
		set[fmt.Sprint("k", d.IntN(4))] = d.word()
	}
	return set
}

func (d dice) selector(t *testing.T) labels.Selector {
	if d.IntN(20) == 0 {
		return labels.Nothing()
	}
	selector := labels.NewSelector()
	for range d.IntN(4) {
		operators := []selection.Operator{"=", "==", "!=", "in", "notin", "exists", "!", "gt", "lt"}
		operator, values := operators[d.IntN(len(operators))], []string{d.word()}
		switch operator {
		case selection.In, selection.NotIn:
			values = append(values, d.word(), d.word())
			for i := range d.IntN(2) * 40 { // This makes the selector long.
				values = append(values, fmt.Sprint("filler-", i))
			}
		case selection.Exists, selection.DoesNotExist:
			values = nil
		case selection.GreaterThan, selection.LessThan:
			values = []string{fmt.Sprint(d.IntN(4))}
		default:
		}
		requirement, err := labels.NewRequirement(fmt.Sprint("k", d.IntN(3)), operator, values)
		if err != nil {
			t.Fatal(err)
		}
		selector = selector.Add(*requirement)
	}
	return selector
}

func sorted(keys []loop.Key) []loop.Key {
	slices.SortFunc(keys, func(a, b loop.Key) int { return strings.Compare(a.Name, b.Name) })
	return keys
}

func TestIndexAgreesWithAScan(t *testing.T) {
	for seed := range uint64(40) {
		d, index, all := dice{rand.New(rand.NewPCG(seed, 0))}, &Index{}, map[loop.Key]labels.Selector{}
		for step := range 300 {
			key := loop.Key{Namespace: fmt.Sprint(d.IntN(2)), Name: fmt.Sprint(d.IntN(15))}
			all[key] = d.selector(t)
			index.Set(key, Bounded(all[key]))
			if d.IntN(4) == 0 {
				delete(all, key)
				index.Set(key, nil)
			}

			set, want := d.labels(), []loop.Key(nil)
			for other, selector := range all {
				if other.Namespace == key.Namespace && selector.Matches(set) {
					want = append(want, other)
				}
			}
			if got := slices.Collect(index.Selecting(key.Namespace, set)); !slices.Equal(sorted(got), sorted(want)) {
				t.Fatalf("seed %d, step %d: %v is selected by %v, not %v, among %v", seed, step, set, got, want, all)
			}
			candidates := index.Candidates(key.Namespace, []labels.Set{d.labels(), set})
			if slices.ContainsFunc(want, func(k loop.Key) bool { return !slices.Contains(candidates, k) }) {
				t.Fatalf("seed %d, step %d: the candidates %v lack some of %v", seed, step, candidates, want)
			}
		}
		for key := range all {
			index.Set(key, nil)
		}
		if len(index.spaces) > 0 {
			t.Fatalf("seed %d: an empty index holds %v", seed, index.spaces)
		}
	}
}

// counting counts how often a selector is tested.
type counting struct {
	labels.Selector
	tests *int
}

func (c counting) Matches(set labels.Labels) bool {
	*c.tests++
	return c.Selector.Matches(set)
}

func TestALabelThatAllSelectorsShareMakesNoLookupSlow(t *testing.T) {
	index, tests := &Index{}, 0
	setOf := func(i int) labels.Set { return labels.Set{"a-team": "web", "name": fmt.Sprint(i), "tier": "front"} }
	for i := range 2000 {
		index.Set(loop.Key{Name: fmt.Sprint(i)}, counting{setOf(i).AsSelectorPreValidated(), &tests})
	}
	if found := slices.Collect(index.Selecting("", setOf(1234))); len(found) != 1 || tests > 3 {
		t.Errorf("found %v with %d tests", found, tests)
	}
}

func TestALongSelectorCostsMemoryInProportion(t *testing.T) {
	pairs, values := labels.Set{}, []string(nil)
	for i := range 4000 {
		pairs[fmt.Sprintf("key-%045d", i)] = "v"
	}
	for i := range 30_000 {
		values = append(values, fmt.Sprint(i))
	}
	among := []metav1.LabelSelectorRequirement{{Key: "app", Operator: metav1.LabelSelectorOpIn, Values: values}}
	for _, c := range []struct {
		selector metav1.LabelSelector
		set      labels.Set
	}{{metav1.LabelSelector{MatchLabels: pairs}, pairs}, {metav1.LabelSelector{MatchExpressions: among}, labels.Set{"app": "7"}}} {
		index, before := &Index{}, liveBytes()
		selector, err := Compile(&c.selector)
		index.Set(loop.Key{Name: "long"}, selector)
		grown := liveBytes() - before
		if found := slices.Collect(index.Selecting("", c.set)); err != nil || len(found) != 1 || grown > 2<<20 {
			t.Errorf("a selector of 200 KB takes %d KiB, and finds %v: %v", grown>>10, found, err)
		}
	}
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

type budget = policyv1.PodDisruptionBudget

// oneNamespace is a cache whose handler the test calls.
type oneNamespace struct {
	budgets map[string]*budget
	handle  func(old, current *budget)
}

func (c *oneNamespace) Count(string) int                           { return len(c.budgets) }
func (c *oneNamespace) OnLaterChange(h func(old, current *budget)) { c.handle = h }

func (c *oneNamespace) List(string) (all []*budget) {
	for _, b := range c.budgets {
		all = append(all, b)
	}
	return all
}

func TestFollowerAgreesWithItsCache(t *testing.T) {
	for seed := range uint64(40) {
		d, cache := dice{rand.New(rand.NewPCG(seed, 0))}, &oneNamespace{budgets: map[string]*budget{}}
		follower := Follow(cache, func(b *budget) *metav1.LabelSelector { return b.Spec.Selector })
		for step := range 200 {
			current := &budget{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(d.IntN(3))}}
			if d.IntN(5) > 0 {
				current.Spec.Selector = &metav1.LabelSelector{MatchLabels: d.labels()}
			}
			old := cache.budgets[current.Name]
			cache.budgets[current.Name] = current
			if old != nil && d.IntN(2) == 0 {
				delete(cache.budgets, old.Name)
				current = nil
			}
			if d.IntN(4) == 0 {
				follower.Selecting("", nil) // A lookup may come between a change and its handler.
			}
			cache.handle(old, current)
			if d.IntN(3) > 0 {
				continue
			}
			set, want := d.labels(), []loop.Key(nil)
			for _, b := range cache.budgets {
				if selector, _ := metav1.LabelSelectorAsSelector(b.Spec.Selector); selector.Matches(set) {
					want = append(want, loop.KeyOf(b))
				}
			}
			if got := follower.Selecting("", set); !slices.Equal(sorted(got), sorted(want)) {
				t.Fatalf("seed %d, step %d: %v is selected by %v, not %v", seed, step, set, got, want)
			}
		}
	}
}
