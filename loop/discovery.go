package loop

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/internal/kube"
)

// Offer is a resource that the API server serves, in the most preferred version that has it.
// Beside its API it has its Verbs, its other Names, and whether it is Scalable.
type Offer = kube.Offer

// Catalog is what the API server serves. It must not be changed.
type Catalog struct {
	Offers []Offer
	// Unavailable lists the aggregated APIs that do not answer. Their resources are not in Offers.
	Unavailable []schema.GroupVersion
	byKind      map[schema.GroupKind]int
}

// Find returns the resource that holds a kind.
func (c *Catalog) Find(kind schema.GroupKind) (Offer, bool) {
	if i, ok := c.byKind[kind]; ok {
		return c.Offers[i], true
	}
	return Offer{}, false
}

// Discovery is one loop's view of the catalog, which all loops share.
type Discovery struct {
	loop   *Loop
	shared *discovery
}

// Discover gives the loop the catalog. The loop starts when that has been read. Call it in Setup.
func Discover(l *Loop) *Discovery {
	m := l.manager
	if m.discovery == nil {
		m.discovery = newDiscovery(m)
	}
	l.prerequisites = append(l.prerequisites, func(ctx context.Context) bool {
		return m.changes.await(ctx, func() bool { return m.discovery.catalog.Load() != nil })
	})
	return &Discovery{l, m.discovery}
}

// Catalog returns the catalog as it was last read, which is seconds after any change. It is nil until the loop starts.
func (d *Discovery) Catalog() *Catalog { return d.shared.catalog.Load() }

// Live reads the catalog afresh.
func (d *Discovery) Live(p *Pass) (*Catalog, error) {
	err := d.shared.refresh(p.ctx)
	return d.Catalog(), err
}

// OnChange calls handle when the loop starts, and after the catalog has changed. Call it in Setup.
func (d *Discovery) OnChange(handle func()) {
	d.loop.subscriptions = append(d.loop.subscriptions, func() {
		d.shared.mu.Lock()
		defer d.shared.mu.Unlock()
		d.shared.handlers = append(d.shared.handlers, handle)
		handle()
	})
}

const (
	// discoveryPeriod catches what no CRD or APIService announces, such as an upgraded server.
	discoveryPeriod = 30 * time.Second
	// The server's catalog follows a CRD with a delay, so it is read at growing intervals from this one on.
	firstDiscoveryPause = 100 * time.Millisecond
)

var (
	crds        = API{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition", Resource: "customresourcedefinitions"}
	apiServices = API{Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService", Resource: "apiservices"}
)

type discovery struct {
	manager *Manager
	catalog atomic.Pointer[Catalog]
	poked   chan struct{}

	mu        sync.Mutex // held while the catalog is read and acted on
	documents [2]*kube.Document
	readAt    time.Time
	handlers  []func()
	everyKind everyKind
}

func newDiscovery(m *Manager) *discovery {
	d := &discovery{manager: m, poked: make(chan struct{}, 1)}
	for _, api := range []API{crds, apiServices} {
		m.informerFor(new(Metadata(api).source)).subscribe(func(_, _ Object) {
			select {
			case d.poked <- struct{}{}:
			default:
			}
		}, false)
	}
	return d
}

func (d *discovery) run(ctx context.Context) {
	failures := 0
	for pause := firstDiscoveryPause; ; pause = min(2*pause, discoveryPeriod) {
		if err := d.refresh(ctx); err == nil {
			failures = 0
		} else if failures++; ctx.Err() == nil {
			pause = kube.BackoffAfter(err, failures, firstReconnect, maxReconnect)
			klog.FromContext(ctx).V(1).Info("Cannot read what the API server serves", "err", err)
		}
		select {
		case <-time.After(pause):
		case <-d.poked:
			pause = firstDiscoveryPause
			kube.Sleep(ctx, pause)
		case <-ctx.Done():
			return
		}
	}
}

// refresh lets callers that queue up share one read.
func (d *discovery) refresh(ctx context.Context) error {
	asked := time.Now()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.readAt.After(asked) {
		return nil
	}
	began, documents := time.Now(), d.documents
	for i, path := range []string{"/api", "/apis"} {
		var err error
		if documents[i], err = d.manager.reader.Discover(ctx, path, documents[i]); err != nil {
			return err
		}
	}
	if d.readAt = began; documents == d.documents {
		return nil
	}
	d.documents = documents
	catalog := &Catalog{Offers: slices.Concat(documents[0].Offers, documents[1].Offers), Unavailable: documents[1].Unavailable, byKind: map[schema.GroupKind]int{}}
	for i, offer := range slices.Backward(catalog.Offers) {
		catalog.byKind[offer.GroupKind()] = i
	}
	if reflect.DeepEqual(catalog, d.catalog.Load()) {
		return nil
	}
	d.everyKind.follow(d.manager, catalog)
	d.catalog.Store(catalog)
	for _, handle := range d.handlers {
		handle()
	}
	d.manager.changes.announce()
	return nil
}
