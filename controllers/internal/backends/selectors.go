package backends

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/controllers/internal/pod"
)

// path is a place in a tree of all selectors, each spelt as its pairs in order. A pod's labels are followed
// down only the branches that exist, so the cost of finding its Services does not grow with their number.
type path struct {
	namespace, pairs string
	whole            bool // a selector ends here, where otherwise one only passes through
}

func (p path) then(key, value string) path {
	return path{namespace: p.namespace, pairs: p.pairs + key + "=" + value + ","}
}

func pathsOf(s *corev1.Service) (paths []path) {
	if !Selects(s) {
		return nil
	}
	at := path{namespace: s.Namespace}
	for _, key := range slices.Sorted(maps.Keys(s.Spec.Selector)) {
		at = at.then(key, s.Spec.Selector[key])
		paths = append(paths, at)
	}
	paths[len(paths)-1].whole = true
	return paths
}

// Selecting returns the Services that select a pod.
func (b *Backends) Selecting(p *pod.Pod) (found []*corev1.Service) {
	var follow func(from path, keys []string)
	follow = func(from path, keys []string) {
		for i, key := range keys {
			at := from.then(key, p.Labels[key])
			if b.bySelector.Count(at) > 0 {
				follow(at, keys[i+1:])
			}
			at.whole = true
			found = append(found, b.bySelector.Get(at)...)
		}
	}
	follow(path{namespace: p.Namespace}, slices.Sorted(maps.Keys(p.Labels)))
	return found
}
