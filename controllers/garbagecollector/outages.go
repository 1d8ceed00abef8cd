package garbagecollector

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/minikcm/minikcm/loop"
)

const (
	// listPatience is how long a page may take, and how long the lists of a kind whose watch works have to fail before it counts as out.
	listPatience = 10 * time.Second
	// hangMemory is how long a kind whose list has hung is not listed again.
	hangMemory = time.Minute
)

var errUnavailable = errors.New("the aggregated API does not answer")

// outages remembers how the kinds' live lists have fared. Losing it makes the collector wait longer, and nothing else.
type outages struct {
	mu     sync.Mutex
	byKind map[*kind]outage
	// known holds the API groups whose kinds this process has seen in discovery.
	known map[string]bool
}

type outage struct {
	since, lastTry time.Time
	err            error
}

func newOutages() *outages { return &outages{byKind: map[*kind]outage{}} }

func (o *outages) of(k *kind) outage {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.byKind[k]
}

func (o *outages) failing(k *kind) bool { return o.of(k).err != nil }

func (o *outages) reset() {
	o.mu.Lock()
	defer o.mu.Unlock()
	clear(o.byKind)
}

// established tells an outage from a failure that is worth another try.
func (o *outages) established(k *kind, now time.Time) bool {
	last := o.of(k)
	return last.err != nil && now.Sub(last.since) >= listPatience
}

// list lists a kind live, unless that has just hung.
func (o *outages) list(p *loop.Pass, k *kind, scope string, each func(loop.Object)) error {
	began, last := p.Now(), o.of(k)
	if errors.Is(last.err, context.DeadlineExceeded) && began.Sub(last.lastTry) < hangMemory {
		return last.err
	}
	err := k.LiveEach(p, loop.Filter{Namespace: scope, PageTimeout: listPatience}, each)
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case loop.Postponed(err):
	case err == nil:
		delete(o.byKind, k)
	case last.err == nil:
		o.byKind[k] = outage{since: began, lastTry: p.Now(), err: err}
	default:
		o.byKind[k] = outage{since: last.since, lastTry: p.Now(), err: err}
	}
	return err
}

// follow notes the groups of a catalog, and forgets the groups and kinds that have gone.
func (o *outages) follow(catalog *loop.Catalog, current func(*kind) bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	known := map[string]bool{}
	for _, offer := range catalog.Offers {
		known[offer.Group] = true
	}
	for _, api := range catalog.Unavailable {
		known[api.Group] = known[api.Group] || o.known[api.Group]
	}
	o.known = known
	maps.DeleteFunc(o.byKind, func(k *kind, _ outage) bool { return !current(k) })
}

// neverSeen returns the unavailable APIs whose kinds are unknown. The metrics APIs are known to store nothing.
func (o *outages) neverSeen(catalog *loop.Catalog, cached []*kind) []schema.GroupVersion {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(catalog.Unavailable), func(api schema.GroupVersion) bool {
		return o.known[api.Group] || strings.HasSuffix("."+api.Group, ".metrics.k8s.io") ||
			slices.ContainsFunc(cached, func(k *kind) bool { return k.API().Group == api.Group })
	})
}
