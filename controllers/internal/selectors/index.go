// Package selectors finds the objects whose label selectors match a set of labels, such as the Services of a pod.
//
// Tenants write both the selectors and the labels, and lookups run in the handlers of shared watches.
// So memory is linear in the selectors, and a lookup is at worst linear in the labels and the namespace's selectors.
package selectors

import (
	"iter"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/minikcm/minikcm/loop"
)

// Index holds one selector for each of some objects. The zero value is empty, and it is safe for concurrent use.
//
// Each selector is filed under just one of its requirements, its anchor. A lookup tests only
// the selectors whose anchors the labels meet, and those that require no label at all.
type Index struct {
	mu     sync.RWMutex
	spaces map[string]*space // by namespace
}

type space struct {
	byName   map[string]*entry
	byAnchor map[anchor][]*entry
}

type entry struct {
	name     string
	selector labels.Selector
	anchors  []anchor // A set of labels meets at most one of them.
}

// An anchor is a label that a selector requires. The zero anchor is met by every set of labels.
type anchor struct {
	key, value string
	anyValue   bool
}

// maxAnchors is the most values under which one selector is filed. One with more is filed under their key.
const maxAnchors = 16

// Set gives an object its selector, in place of any that it had. With nil, the object is removed.
// A selector that a tenant wrote should be [Bounded].
func (x *Index) Set(key loop.Key, selector labels.Selector) {
	x.mu.Lock()
	defer x.mu.Unlock()
	s := x.spaces[key.Namespace]
	if s == nil {
		s = &space{byName: map[string]*entry{}, byAnchor: map[anchor][]*entry{}}
	}
	s.remove(key.Name)
	if selector != nil {
		s.add(key.Name, selector)
	}
	switch {
	case len(s.byName) == 0:
		delete(x.spaces, key.Namespace)
	case x.spaces == nil:
		x.spaces = map[string]*space{key.Namespace: s}
	default:
		x.spaces[key.Namespace] = s
	}
}

// Selecting yields, in no particular order, the objects of a namespace whose selectors match the labels.
// The index is locked meanwhile, so the caller must not use it.
func (x *Index) Selecting(namespace string, set labels.Set) iter.Seq[loop.Key] {
	return func(yield func(loop.Key) bool) {
		x.mu.RLock()
		defer x.mu.RUnlock()
		s := x.spaces[namespace]
		if s == nil {
			return
		}
		for met := range anchorsMetBy(set) {
			for _, e := range s.byAnchor[met] {
				if e.selector.Matches(set) && !yield(loop.Key{Namespace: namespace, Name: e.name}) {
					return
				}
			}
		}
	}
}

// Candidates returns every object that selects one of several sets of labels, and perhaps others.
// It suits a wake: the exact answer could cost the product of the sets and the selectors.
func (x *Index) Candidates(namespace string, sets []labels.Set) (keys []loop.Key) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	s := x.spaces[namespace]
	if s == nil {
		return nil
	}
	visited, found := map[anchor]bool{}, map[*entry]bool{}
	for _, set := range sets {
		for met := range anchorsMetBy(set) {
			if len(s.byAnchor[met]) == 0 || visited[met] {
				continue
			}
			visited[met] = true
			for _, e := range s.byAnchor[met] {
				found[e] = true
			}
		}
	}
	for e := range found {
		keys = append(keys, loop.Key{Namespace: namespace, Name: e.name})
	}
	return keys
}

func anchorsMetBy(set labels.Set) iter.Seq[anchor] {
	return func(yield func(anchor) bool) {
		for key, value := range set {
			if !yield(anchor{key: key, value: value}) || !yield(anchor{key: key, anyValue: true}) {
				return
			}
		}
		yield(anchor{})
	}
}

func (s *space) add(name string, selector labels.Selector) {
	requirements, selectable := selector.Requirements()
	if !selectable {
		return
	}
	e := &entry{name: name, selector: selector, anchors: s.leastCrowded(requirements)}
	s.byName[name] = e
	for _, a := range e.anchors {
		s.byAnchor[a] = append(s.byAnchor[a], e)
	}
}

func (s *space) remove(name string) {
	e := s.byName[name]
	if e == nil {
		return
	}
	delete(s.byName, name)
	for _, a := range e.anchors {
		s.byAnchor[a] = slices.DeleteFunc(s.byAnchor[a], func(other *entry) bool { return other == e })
		if len(s.byAnchor[a]) == 0 {
			delete(s.byAnchor, a)
		}
	}
}

// leastCrowded picks the requirement that the fewest other selectors are filed under. Of a thousand Services that
// share a team's label and each name an app, all but one are then filed under their app.
func (s *space) leastCrowded(requirements labels.Requirements) []anchor {
	best, fewest := []anchor{{}}, -1
	for i := range requirements {
		anchors, crowd := anchorsOf(&requirements[i]), 0
		for _, a := range anchors {
			crowd += len(s.byAnchor[a])
		}
		if len(anchors) > 0 && (fewest < 0 || crowd < fewest) {
			best, fewest = anchors, crowd
		}
	}
	return best
}

// anchorsOf returns none for a requirement that is met by the absence of its label.
func anchorsOf(r *labels.Requirement) (anchors []anchor) {
	switch r.Operator() {
	case selection.NotIn, selection.NotEquals, selection.DoesNotExist:
		return nil
	case selection.In, selection.Equals, selection.DoubleEquals:
		if values := sortedValues(r); len(values) <= maxAnchors {
			for _, value := range values {
				anchors = append(anchors, anchor{key: r.Key(), value: value})
			}
			return anchors
		}
	default:
	}
	return []anchor{{key: r.Key(), anyValue: true}}
}

func sortedValues(r *labels.Requirement) []string {
	values := r.ValuesUnsorted()
	slices.Sort(values)
	return slices.Compact(values)
}
