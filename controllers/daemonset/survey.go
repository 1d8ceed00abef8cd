package daemonset

import (
	"maps"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/loop"
)

// survey is how the nodes suit one generation of a DaemonSet. It never changes once it is made.
type survey struct {
	fits   map[string]fit
	wanted []string // sorted
}

func newSurvey(ds *appsv1.DaemonSet, nodes []*corev1.Node) *survey {
	s := &survey{fits: make(map[string]fit, len(nodes))}
	judge := placement(&ds.Spec.Template.Spec)
	for _, node := range nodes {
		if s.fits[node.Name] = judge(node); s.fits[node.Name] == wanted {
			s.wanted = append(s.wanted, node.Name)
		}
	}
	slices.Sort(s.wanted)
	return s
}

// surveys keeps each DaemonSet's survey until its spec or a node's fit changes, so a pod's change costs no look at the nodes.
type surveys struct {
	nodes *loop.Kind[*corev1.Node]

	mu    sync.Mutex
	known map[types.UID]lazySurvey
}

type lazySurvey struct {
	generation int64
	get        func() *survey
}

func newSurveys(sets *loop.Kind[*appsv1.DaemonSet], nodes *loop.Kind[*corev1.Node], wake func(loop.Key)) *surveys {
	s := &surveys{nodes: nodes, known: map[types.UID]lazySurvey{}}
	sets.OnLaterChange(func(old, current *appsv1.DaemonSet) {
		if current == nil {
			s.forget(old)
		}
	})
	nodes.OnLaterChange(func(old, current *corev1.Node) {
		if old != nil && current != nil && maps.Equal(old.Labels, current.Labels) && slices.EqualFunc(old.Spec.Taints, current.Spec.Taints, sameTaint) {
			return
		}
		for _, ds := range sets.List("") {
			if judge := placement(&ds.Spec.Template.Spec); judge(old) != judge(current) {
				s.forget(ds)
				wake(loop.KeyOf(ds))
			}
		}
	})
	return s
}

func sameTaint(a, b corev1.Taint) bool { return a.MatchTaint(&b) && a.Value == b.Value }

// of reads the nodes without the lock, for which the node watch and other DaemonSets would wait as long as a huge affinity takes.
// The survey is entered first, so that a change in the meantime discards it.
func (s *surveys) of(ds *appsv1.DaemonSet) *survey {
	s.mu.Lock()
	known, ok := s.known[ds.UID]
	if !ok || known.generation != ds.Generation {
		known = lazySurvey{ds.Generation, sync.OnceValue(func() *survey { return newSurvey(ds, s.nodes.List("")) })}
		s.known[ds.UID] = known
	}
	s.mu.Unlock()
	return known.get()
}

func (s *surveys) forget(ds *appsv1.DaemonSet) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.known, ds.UID)
}
