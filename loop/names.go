package loop

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/runtime/informer"
	"github.com/minikcm/minikcm/loop/meta"
)

const (
	// doubtLifetime outlasts any request that the API server may still be working on.
	doubtLifetime = 2 * time.Minute
)

// names picks the names of generated objects, which the API server would otherwise do.
//
// If a create times out, the next create for the same owner and prefix reuses the name. Should the first land late, one of the two
// gets AlreadyExists, so there is no duplicate. The doubt ends only when an object of that name is known to have been stored.
type names struct {
	mu     sync.Mutex
	doubts map[siblings][]*doubt
	// inherited holds the names that an earlier manager of this process left in doubt, and no cache has been asked about yet.
	inherited map[siblings][]string
}

// siblings are the objects that can stand in for each other.
type siblings struct {
	namespace, prefix string
	controller        types.UID
}

type doubt struct {
	name     string
	since    time.Time                 // when its last create failed
	inUse    bool                      // by a create that is under way
	cachedAt atomic.Pointer[time.Time] // when the cache showed the object
	expiry   *time.Timer
	unwatch  func()
}

func siblingsOf(o Whole) siblings {
	s := siblings{namespace: o.GetNamespace(), prefix: o.GetGenerateName()}
	if ref := ControllerOf(o); ref != nil {
		s.controller = ref.UID
	}
	return s
}

// pick returns a name for a create by a pass that began at the given time. The pass's own failed creates were for other objects.
// An object that the cache showed only later may be the very one that the pass finds missing, so its name is still used.
func (n *names) pick(o Whole, passBegan time.Time, cache *informer.Informer) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	s := siblingsOf(o)
	for _, name := range n.inherited[s] {
		if key := (Key{Namespace: s.namespace, Name: name}); cache == nil || cache.Get(key) == nil {
			n.begin(s, key, cache).since = time.Time{}
		}
	}
	delete(n.inherited, s)
	for _, d := range n.doubts[s] {
		cachedAt := d.cachedAt.Load()
		if !d.inUse && d.since.Before(passBegan) && (cachedAt == nil || !cachedAt.Before(passBegan)) {
			d.inUse = true
			return d.name
		}
	}
	return s.prefix[:min(len(s.prefix), meta.MaxGeneratedNamePrefix)] + rand.String(meta.GeneratedNameSuffix)
}

// noteOutcome takes the error of a create whose name pick gave. The cache may be nil.
func (n *names) noteOutcome(o Whole, err error, cache *informer.Informer) {
	s, d := siblingsOf(o), (*doubt)(nil)
	n.mu.Lock()
	defer n.mu.Unlock()
	if i := slices.IndexFunc(n.doubts[s], func(d *doubt) bool { return d.name == o.GetName() }); i >= 0 {
		d = n.doubts[s][i]
		d.inUse, d.since = false, time.Now()
	}
	switch {
	case d != nil && (err == nil || apierrors.IsAlreadyExists(err)):
		n.end(s, d)
	case d != nil && kube.Uncertain(err):
		d.expiry.Reset(doubtLifetime)
	case kube.Uncertain(err):
		n.begin(s, KeyOf(o), cache)
	}
}

func (n *names) begin(s siblings, key Key, cache *informer.Informer) *doubt {
	d := &doubt{name: key.Name, since: time.Now(), unwatch: func() {}}
	if cache != nil {
		d.unwatch = cache.WhenCached(key, func() { d.cachedAt.Store(new(time.Now())) })
	}
	d.expiry = time.AfterFunc(doubtLifetime, func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.end(s, d)
	})
	if n.doubts == nil {
		n.doubts = map[siblings][]*doubt{}
	}
	n.doubts[s] = append(n.doubts[s], d)
	return d
}

// bequeath returns the names that are still in doubt.
func (n *names) bequeath() map[siblings][]string {
	n.mu.Lock()
	defer n.mu.Unlock()
	open := map[siblings][]string{}
	for s, doubts := range n.doubts {
		for _, d := range slices.Clone(doubts) {
			if d.cachedAt.Load() == nil {
				open[s] = append(open[s], d.name)
			}
			n.end(s, d)
		}
	}
	return open
}

func (n *names) end(s siblings, d *doubt) {
	d.expiry.Stop()
	d.unwatch()
	n.doubts[s] = slices.DeleteFunc(n.doubts[s], func(other *doubt) bool { return other == d })
	if len(n.doubts[s]) == 0 {
		delete(n.doubts, s)
	}
}
