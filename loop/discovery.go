package loop

import (
	"context"

	"github.com/minikcm/minikcm/internal/runtime/informer"
	"github.com/minikcm/minikcm/loop/meta"
)

type (
	// Catalog is what the API server serves.
	Catalog = meta.Catalog
	// Offer is one resource of a catalog.
	Offer = meta.Offer
)

// Discovery is one loop's view of the catalog, which all loops share.
type Discovery struct {
	loop   *Loop
	shared *informer.Discovery
}

// Discover gives the loop the catalog. The loop starts when that has been read. Call it in Setup.
func Discover(l *Loop) *Discovery {
	d := &Discovery{l, l.manager.informers.Discovery()}
	l.prerequisites = append(l.prerequisites, func(ctx context.Context) bool {
		return l.manager.changes.Await(ctx, func() bool { return d.Catalog() != nil })
	})
	return d
}

// Catalog returns the catalog as it was last read, which is seconds after any change. It is nil until the loop starts.
func (d *Discovery) Catalog() *Catalog { return d.shared.Catalog() }

// Live reads the catalog afresh.
func (d *Discovery) Live(p *Pass) (*Catalog, error) {
	err := d.shared.Refresh(p.ctx)
	return d.Catalog(), err
}

// OnChange calls handle when the loop starts, and after the catalog has changed. Call it in Setup.
func (d *Discovery) OnChange(handle func()) {
	d.loop.subscriptions = append(d.loop.subscriptions, func() { d.shared.Subscribe(handle) })
}
