package informer

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/internal/base/panics"
	"github.com/minikcm/minikcm/internal/base/signal"
	"github.com/minikcm/minikcm/internal/base/telemetry"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/internal/kube"
)

// Options is what a factory needs from its manager.
type Options struct {
	Reader  *kube.Client
	Logger  klog.Logger
	Metrics prometheus.Registerer
	// Life ends the caches. Fail is called with [ErrRestored], or after a panic.
	Life context.Context
	Fail func(error)
	// Running counts the factory's goroutines.
	Running *panics.Group
	// Changes is told when the health of a cache changes, or the catalog.
	Changes *signal.Broadcast
	// Snapshot, unless it is nil, makes each cache list once in place of watching.
	Snapshot *Snapshot
}

// Factory gives all loops of a manager the same cache for the same source.
type Factory struct {
	Options
	declared   map[sourceID]*Informer
	discovery  *Discovery // nil unless a loop uses it
	outgrown   sync.Map   // the APIs whose objects have had fields that their Go types lack
	complaints complaints
	listing    *signal.Tally // a snapshot's lists
}

// NewFactory returns a factory that has no caches.
func NewFactory(o Options) *Factory {
	f := &Factory{Options: o, declared: map[sourceID]*Informer{}, listing: o.Changes.NewTally()}
	f.complaints.logger, f.complaints.byResource = o.Logger, map[string]int{}
	f.complaints.failing = telemetry.Gauge(o.Metrics, "minikcm_resource_unreadable",
		"1 for each resource whose lists or watches keep failing, and for discovery if that does.", "resource")
	return f
}

// For returns the cache of a source. Call it before Start.
func (f *Factory) For(s *Source) *Informer {
	i := f.declared[s.sourceID]
	if i == nil {
		i = newInformer(f, s)
		f.declared[s.sourceID] = i
	}
	return i
}

// All returns every cache, those of discovered kinds too. Call it after Start.
func (f *Factory) All() []*Informer {
	all := slices.Collect(maps.Values(f.declared))
	if f.discovery == nil {
		return all
	}
	f.discovery.mu.Lock()
	defer f.discovery.mu.Unlock()
	for _, c := range f.discovery.everyKind.caches {
		if c.informer.discovered {
			all = append(all, c.informer)
		}
	}
	return all
}

// Start begins to fill the caches.
func (f *Factory) Start() {
	for _, i := range f.declared {
		f.fill(f.Life, i, func() {})
	}
	if f.discovery != nil && f.Snapshot == nil {
		f.Running.Go(func() { f.discovery.run(f.Life) })
	}
}

// fill keeps a cache up to date until ctx ends, and then calls stopped.
func (f *Factory) fill(ctx context.Context, i *Informer, stopped func()) {
	if f.Snapshot == nil {
		f.Running.Go(func() {
			i.run(ctx)
			stopped()
		})
		return
	}
	f.listing.Add()
	f.Running.Go(func() {
		defer f.listing.Done()
		f.Snapshot.take(ctx, i)
	})
}

// AwaitSnapshot waits until every cache has been listed, or has failed.
func (f *Factory) AwaitSnapshot(ctx context.Context) error {
	if f.discovery != nil {
		if err := f.discovery.Refresh(ctx); err != nil {
			return err
		}
	}
	f.Changes.Await(ctx, f.listing.Zero)
	return nil
}

// Snapshot is one look at a cluster.
type Snapshot struct {
	// Namespace, unless it is empty, narrows the namespaced kinds.
	Namespace string
	// Lenient takes a declared kind that cannot be read for empty.
	Lenient bool
	// Unreadable receives the errors.
	Unreadable map[schema.GroupResource]error

	mu sync.Mutex
}

func (s *Snapshot) take(ctx context.Context, i *Informer) {
	if selection := &i.selection; selection.API.Namespaced && selection.Namespace == "" {
		selection.Namespace = s.Namespace
	}
	_, err := i.list(ctx)
	if kube.Uncertain(err) && timing.Sleep(ctx, time.Second) {
		_, err = i.list(ctx)
	}
	if err == nil || i.unserved(ctx, err) {
		return
	}
	i.health.fail(err, 0)
	if s.Lenient && !i.discovered {
		i.health.listed(time.Now())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Unreadable[i.API().GroupResource()] = err
}
