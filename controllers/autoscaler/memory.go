package autoscaler

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/controllers/internal/selectors"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// memory is what is kept of one autoscaler between passes. Only those use it, bar the fields that memories guards.
type memory struct {
	history history
	// reported is what the last round found, if its status was stored.
	reported []condition
	// setback is the last round's, or nil.
	setback *setback

	// selector is its target's, as last read. The lock of memories guards it.
	selector string
}

// A setback is a write that has failed. It stands until the next period, since to try again means to read every metric again.
type setback struct {
	err   error
	until time.Time
	spec  *hpaSpec
}

// memories holds a memory for each cached autoscaler, and what the autoscalers of a namespace need to know of each other.
type memories struct {
	mu    sync.Mutex
	byUID map[types.UID]*memory
	// unvisited holds, by namespace, the autoscalers whose selectors this leader has not yet tried to read.
	unvisited map[string]map[types.UID]bool
	selectors selectors.Index
}

func newMemories() *memories {
	return &memories{byUID: map[types.UID]*memory{}, unvisited: map[string]map[types.UID]bool{}}
}

func (m *memories) follow(old, current *hpa) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case old == nil:
		m.byUID[current.UID] = &memory{}
		if m.unvisited[current.Namespace] == nil {
			m.unvisited[current.Namespace] = map[types.UID]bool{}
		}
		m.unvisited[current.Namespace][current.UID] = true
	case current == nil:
		delete(m.byUID, old.UID)
		m.dropUnvisited(old)
		m.selectors.Set(loop.KeyOf(old), nil)
	}
}

// of returns nil for an autoscaler that has only just come or gone.
func (m *memories) of(a *hpa) *memory {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.byUID[a.UID]
}

// noteVisit records that a round has read an autoscaler's selector, or has found that it cannot.
func (m *memories) noteVisit(a *hpa) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.dropUnvisited(a)
}

func (m *memories) dropUnvisited(a *hpa) {
	delete(m.unvisited[a.Namespace], a.UID)
	if len(m.unvisited[a.Namespace]) == 0 {
		delete(m.unvisited, a.Namespace)
	}
}

// othersVisited reports whether every other autoscaler of the namespace has had a round.
func (m *memories) othersVisited(a *hpa) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	waiting := m.unvisited[a.Namespace]
	return len(waiting) == 0 || len(waiting) == 1 && waiting[a.UID]
}

// noteSelector takes the selector of an autoscaler's target, both as it was read and parsed.
func (m *memories) noteSelector(a *hpa, text string, selector labels.Selector) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if known := m.byUID[a.UID]; known != nil && known.selector != text {
		known.selector = text
		m.selectors.Set(loop.KeyOf(a), selector)
	}
}

// maxRivals is how many rivals are named. The search ends at one more, so that it stays short where hundreds share a target.
const maxRivals = 10

// rivals returns the sorted names of the other autoscalers that select any of the pods, up to one more than maxRivals.
func (m *memories) rivals(a *hpa, pods []*pod.Pod) (names []string) {
	for _, set := range pod.LabelsByNamespace(pods)[a.Namespace] {
		for other := range m.selectors.Selecting(a.Namespace, set) {
			if other.Name != a.Name && !slices.Contains(names, other.Name) {
				names = append(names, other.Name)
			}
			if len(names) > maxRivals {
				return names
			}
		}
	}
	slices.Sort(names)
	return names
}
