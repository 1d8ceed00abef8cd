package loop

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/internal/runtime/informer"
)

// maxRounds ends the wait for loops that never settle, because something keeps undoing their work.
const maxRounds = 200

// writtenResources holds the resources that passes have changed, or have found changed, since it was last asked.
type writtenResources struct {
	mu        sync.Mutex
	resources map[schema.GroupResource]bool
}

func (w *writtenResources) add(resource schema.GroupResource) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.resources == nil {
		w.resources = map[schema.GroupResource]bool{}
	}
	if resource.String() == "bindings" { // A Binding is not stored. It changes its pod.
		resource.Resource = "pods"
	}
	w.resources[resource] = true
}

func (w *writtenResources) take() map[schema.GroupResource]bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	taken := w.resources
	w.resources = nil
	return taken
}

// skipped returns by how much the manager's clock has outrun the real one since the manager was made.
func (m *manager) skipped() time.Duration {
	onClock := m.clock.Since(m.madeAtOnClock)
	return max(onClock-time.Since(m.madeAt), 0)
}

func (m *manager) AwaitPresent(ctx context.Context) error {
	m.written.take()
	return m.awaitCaches(ctx, func(*informer.Informer) bool { return true })
}

// Settle works in rounds. A key waits only for its own cache to show its writes, so each round ends with a wait for the others.
func (m *manager) Settle(ctx context.Context) (nextDeadline time.Time, err error) {
	for range maxRounds {
		for _, l := range m.loops {
			l.pool.Hasten()
		}
		if !m.changes.Await(ctx, func() bool { return m.passes.Zero() && m.unsettled.Zero() && m.passes.Zero() }) {
			return nextDeadline, context.Cause(ctx)
		}
		written := m.written.take()
		if len(written) == 0 {
			break
		}
		if err := m.awaitCaches(ctx, func(i *informer.Informer) bool { return written[i.API().GroupResource()] }); err != nil {
			return nextDeadline, err
		}
	}
	for _, l := range m.loops {
		nextDeadline = timing.Earliest(nextDeadline, l.pool.NextDeadline())
	}
	return nextDeadline, nil
}

// awaitCaches leaves out the caches that do not follow the API server, since their loops are not at work.
func (m *manager) awaitCaches(ctx context.Context, wanted func(*informer.Informer) bool) error {
	var behind []*informer.Informer
	for _, i := range m.informers.All() {
		if wanted(i) && i.Problem() == nil {
			behind = append(behind, i)
		}
	}
	if err := Parallel(behind, func(i *informer.Informer) error { return i.AwaitPresent(ctx) }); err != nil {
		return fmt.Errorf("waiting for the caches to show the latest changes: %w", err)
	}
	return nil
}
