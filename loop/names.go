package loop

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
)

const (
	// As the API server makes names from a generateName.
	maxNamePrefix, nameSuffixLength = 58, 5
	// doubtLifetime outlasts any request that the API server may still be working on.
	doubtLifetime = 2 * time.Minute
)

// names picks the names of generated objects, which the API server would otherwise do.
// Knowing the name, a loop can look for a create whose reply was lost. That create may also land
// later still, so the next one of its sort uses the same name, and only one of the two succeeds.
type names struct {
	mu       sync.Mutex
	doubtful []doubtfulName
}

type doubtfulName struct {
	sort  nameSort
	name  string
	since time.Time
}

type nameSort struct {
	namespace, prefix string
	controller        types.UID
}

func sortOf(o Whole) nameSort {
	s := nameSort{namespace: o.GetNamespace(), prefix: o.GetGenerateName()}
	if ref := ControllerOf(o); ref != nil {
		s.controller = ref.UID
	}
	return s
}

func (n *names) pick(o Whole) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.doubtful = slices.DeleteFunc(n.doubtful, func(d doubtfulName) bool { return time.Since(d.since) > doubtLifetime })
	sort := sortOf(o)
	if i := slices.IndexFunc(n.doubtful, func(d doubtfulName) bool { return d.sort == sort }); i >= 0 {
		name := n.doubtful[i].name
		n.doubtful = slices.Delete(n.doubtful, i, i+1)
		return name
	}
	return sort.prefix[:min(len(sort.prefix), maxNamePrefix)] + rand.String(nameSuffixLength)
}

func (n *names) doubt(o Whole) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.doubtful = append(n.doubtful, doubtfulName{sortOf(o), o.GetName(), time.Now()})
}
