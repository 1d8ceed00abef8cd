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
	generation int64
	fits       map[string]fit
	wanted     []string // sorted
}

func newSurvey(ds *appsv1.DaemonSet, nodes []*corev1.Node) *survey {
	s := &survey{generation: ds.Generation, fits: make(map[string]fit, len(nodes))}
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
	known map[types.UID]*survey
}

func newSurveys(sets *loop.Kind[*appsv1.DaemonSet], nodes *loop.Kind[*corev1.Node], wake func(loop.Key)) *surveys {
	s := &surveys{nodes: nodes, known: map[types.UID]*survey{}}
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

// of holds the lock while it reads the nodes, so that a change in the meantime discards the result.
func (s *surveys) of(ds *appsv1.DaemonSet) *survey {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.known[ds.UID]; known == nil || known.generation != ds.Generation {
		s.known[ds.UID] = newSurvey(ds, s.nodes.List(""))
	}
	return s.known[ds.UID]
}

func (s *surveys) forget(ds *appsv1.DaemonSet) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.known, ds.UID)
}
