package informer

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/loop/meta"
)

const (
	// discoveryPeriod catches what no CRD or APIService announces, such as an upgraded server.
	discoveryPeriod = 30 * time.Second
	// The server's catalog follows a CRD with a delay, so it is read at growing intervals from this one on.
	firstDiscoveryPause = 100 * time.Millisecond
)

var (
	crds        = meta.API{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition", Resource: "customresourcedefinitions"}
	apiServices = meta.API{Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService", Resource: "apiservices"}
)

// Discovery follows what the API server serves.
type Discovery struct {
	factory *Factory
	catalog atomic.Pointer[meta.Catalog]
	poked   chan struct{}

	mu        sync.Mutex // held while the catalog is read and acted on
	documents [2]*kube.Document
	readAt    time.Time
	handlers  []func()
	everyKind everyKind
}

// Discovery returns the factory's one catalog. Call it before Start.
func (f *Factory) Discovery() *Discovery {
	if f.discovery != nil {
		return f.discovery
	}
	d := &Discovery{factory: f, poked: make(chan struct{}, 1)}
	for _, api := range []meta.API{crds, apiServices} {
		f.For(new(Metadata(api))).Subscribe(func(_, _ meta.Object) {
			select {
			case d.poked <- struct{}{}:
			default:
			}
		}, false)
	}
	f.discovery = d
	return d
}

// Catalog returns the catalog as it was last read, or nil.
func (d *Discovery) Catalog() *meta.Catalog { return d.catalog.Load() }

// Subscribe calls handle now, and after each change of the catalog. No cache comes or goes while it runs.
func (d *Discovery) Subscribe(handle func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.handlers = append(d.handlers, handle)
	handle()
}

func (d *Discovery) run(ctx context.Context) {
	trouble := complaint{complaints: &d.factory.complaints, resource: "discovery"}
	defer trouble.withdraw()
	failures, workedAt := 0, time.Now()
	for pause := firstDiscoveryPause; ; pause = min(2*pause, discoveryPeriod) {
		if err := d.Refresh(ctx); err == nil {
			failures, workedAt = 0, time.Now()
			trouble.withdraw()
		} else if ctx.Err() == nil {
			failures++
			pause = kube.BackoffAfter(err, failures, firstReconnect, maxReconnect)
			if failures >= failuresWorthTelling || time.Since(workedAt) > discoveryPeriod+outageWorthTelling {
				trouble.make(err)
			}
		}
		select {
		case <-time.After(pause):
		case <-d.poked:
			pause = firstDiscoveryPause
			timing.Sleep(ctx, pause)
		case <-ctx.Done():
			return
		}
	}
}

// Refresh reads the catalog afresh. Callers that queue up share one read.
func (d *Discovery) Refresh(ctx context.Context) error {
	asked := time.Now()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.readAt.After(asked) {
		return nil
	}
	began, documents := time.Now(), d.documents
	for i, path := range []string{"/api", "/apis"} {
		var err error
		documents[i], err = d.factory.Reader.Discover(ctx, path, documents[i])
		if err != nil {
			return err
		}
	}
	d.readAt = began
	if documents == d.documents {
		return nil
	}
	d.documents = documents
	catalog := meta.NewCatalog(slices.Concat(documents[0].Offers, documents[1].Offers), documents[1].Unavailable)
	if reflect.DeepEqual(catalog, d.catalog.Load()) {
		return nil
	}
	d.everyKind.follow(d.factory, catalog)
	d.catalog.Store(catalog)
	for _, handle := range d.handlers {
		handle()
	}
	d.factory.Changes.Announce()
	return nil
}
