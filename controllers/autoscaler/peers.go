package autoscaler

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/controllers/internal/selectors"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// peers knows the selectors of all HPAs' targets, so that two HPAs never scale the same pods.
type peers struct {
	mu sync.Mutex
	// selectorText has each cached HPA's selector as it was last read, or "".
	selectorText map[types.UID]string
	// unvisited holds, by namespace, the HPAs whose selectors this leader has not yet tried to read.
	unvisited map[string]map[types.UID]bool
	selectors selectors.Index
}

func newPeers() *peers {
	return &peers{selectorText: map[types.UID]string{}, unvisited: map[string]map[types.UID]bool{}}
}

func (ps *peers) follow(old, current *hpa) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	switch {
	case old == nil:
		ps.selectorText[current.UID] = ""
		if ps.unvisited[current.Namespace] == nil {
			ps.unvisited[current.Namespace] = map[types.UID]bool{}
		}
		ps.unvisited[current.Namespace][current.UID] = true
	case current == nil:
		delete(ps.selectorText, old.UID)
		ps.dropUnvisited(old)
		ps.selectors.Set(loop.KeyOf(old), nil)
	}
}

// noteVisit records that a pass has read an HPA's selector, or has found that it cannot.
func (ps *peers) noteVisit(a *hpa) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.dropUnvisited(a)
}

func (ps *peers) dropUnvisited(a *hpa) {
	delete(ps.unvisited[a.Namespace], a.UID)
	if len(ps.unvisited[a.Namespace]) == 0 {
		delete(ps.unvisited, a.Namespace)
	}
}

// othersVisited reports whether every other HPA of the namespace has had a pass.
func (ps *peers) othersVisited(a *hpa) bool {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	waiting := ps.unvisited[a.Namespace]
	return len(waiting) == 0 || len(waiting) == 1 && waiting[a.UID]
}

// noteSelector takes the selector of an HPA's target, both as it was read and parsed.
func (ps *peers) noteSelector(a *hpa, text string, selector labels.Selector) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if known, cached := ps.selectorText[a.UID]; cached && known != text {
		ps.selectorText[a.UID] = text
		ps.selectors.Set(loop.KeyOf(a), selector)
	}
}

// maxRivals is how many rivals are named. The search ends at one more, so that it stays short where hundreds share a target.
const maxRivals = 10

// rivals returns the sorted names of the other HPAs that select any of the pods, up to one more than maxRivals.
func (ps *peers) rivals(a *hpa, pods []*pod.Pod) (names []string) {
	for _, set := range pod.LabelsByNamespace(pods)[a.Namespace] {
		for other := range ps.selectors.Selecting(a.Namespace, set) {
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
