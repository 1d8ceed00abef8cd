package autoscaler

import (
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/labels"
)

// memory is what is kept of one autoscaler between passes.
type memory struct {
	// busy guards the next two: an edit of the metrics can start a pass in one lane before the last has ended in another.
	busy    sync.Mutex
	history history
	// reported is what the last round found, if its status was stored.
	reported []condition
	// selector is its target's, as last read. Other autoscalers check theirs against it.
	selector atomic.Pointer[labels.Selector]
	// visited is set once this leader has had a round for it, and so has tried to read that selector.
	visited atomic.Bool
}

// memories holds a memory for each cached autoscaler, by UID.
type memories struct{ byUID sync.Map }

func (m *memories) follow(old, current *hpa) {
	switch {
	case old == nil:
		m.byUID.Store(current.UID, &memory{})
	case current == nil:
		m.byUID.Delete(old.UID)
	}
}

// of returns nil for an autoscaler that has only just come or gone.
func (m *memories) of(a *hpa) *memory {
	stored, _ := m.byUID.Load(a.UID)
	found, _ := stored.(*memory)
	return found
}
