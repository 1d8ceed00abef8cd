package garbagecollector

import (
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/loop"
)

// searchBatch gathers absent owners, since a search reads a whole cache. An index by UID would cost memory for good.
const searchBatch = 500 * time.Millisecond

// misplaced warns of references to an owner that exists, but in another namespace. It decides nothing.
type misplaced struct {
	kinds *loop.Kinds
	queue *loop.Queue[schema.GroupResource]

	mu     sync.Mutex
	absent map[schema.GroupResource]map[types.UID][]reference
}

type reference struct {
	dependent object
	metav1.OwnerReference
}

func newMisplaced(l *loop.Loop, kinds *loop.Kinds) *misplaced {
	m := &misplaced{kinds: kinds, absent: map[schema.GroupResource]map[types.UID][]reference{}}
	m.queue = loop.NewQueue(l, "garbage_collector_misplaced_owners", m.search)
	return m
}

// suspect takes a reference whose owner is not in the dependent's namespace.
func (m *misplaced) suspect(resource schema.GroupResource, ref reference) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.absent[resource] == nil {
		m.absent[resource] = map[types.UID][]reference{}
	}
	m.absent[resource][ref.UID] = append(m.absent[resource][ref.UID], ref)
	m.queue.AddAfter(resource, searchBatch)
}

func (m *misplaced) search(p *loop.Pass, resource schema.GroupResource) error {
	k, watched := m.kinds.Of(resource)
	m.mu.Lock()
	defer m.mu.Unlock()
	absent := m.absent[resource]
	delete(m.absent, resource)
	if !watched {
		return nil
	}
	for _, o := range k.List("") {
		for _, ref := range absent[o.GetUID()] {
			if o.GetNamespace() != ref.dependent.GetNamespace() {
				ref.warn(p)
			}
		}
	}
	return nil
}

func (r reference) warn(p *loop.Pass) {
	r.dependent.kind.Warn(p, r.dependent.Object, "OwnerRefInvalidNamespace",
		"The owner %s %q (UID %s) cannot be in the namespace %q: an owner is cluster-scoped, or in its dependent's namespace",
		r.Kind, r.Name, r.UID, r.dependent.GetNamespace())
}
