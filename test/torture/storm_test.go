package torture

import (
	"context"
	"maps"
	"math/rand/v2"
	"net/http"
	"path"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// A storm deals the faults that are aimed at no one write. It stands before a manager's gate, as a load balancer for two API servers.
type storm struct {
	manager
	peer *lab.Peer
	// resources are those whose watches it disturbs.
	resources []string

	routing  atomic.Int32
	requests atomic.Int64
	shedding atomic.Bool // One request in shedEvery gets 429.

	mu        sync.Mutex
	watches   map[*http.Request]context.CancelFunc
	throttled string         // the resource whose new watches get 429
	dealt     map[string]int // how often each of stormEffects has come about
}

// The ways to share requests between the two servers.
const (
	toFirst int32 = iota
	toPeer
	toEachInTurn
	routings
)

const shedEvery = 5

const (
	heldWatch      = "held watches"
	resetWatch     = "reset watches"
	throttledWatch = "throttled watches"
	shedRequest    = "throttled requests"
	laggingServer  = "spells of lag"
	changedServer  = "changes of server"
	sentToPeer     = "requests to the second server"
)

var stormEffects = []string{heldWatch, resetWatch, throttledWatch, shedRequest, laggingServer, changedServer, sentToPeer}

func newStorm(m manager, peer *lab.Peer, resources []string) *storm {
	s := &storm{manager: m, peer: peer, resources: resources, watches: map[*http.Request]context.CancelFunc{}, dealt: map[string]int{}}
	s.routing.Store(toEachInTurn)
	m.proxy.Intercept(s.serve)
	return s
}

func (s *storm) serve(w http.ResponseWriter, r *http.Request, forward forwarder) {
	n, watching := s.requests.Add(1), r.URL.Query().Get("watch") == "true"
	if effect := s.throttles(r, n, watching); effect != "" {
		s.count(effect)
		w.Header().Set("Retry-After", "1")
		scene.Refuse(w, http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests)
		return
	}
	if routing := s.routing.Load(); routing == toPeer || routing == toEachInTurn && n%2 == 0 {
		s.count(sentToPeer)
		lab.Divert(r, s.peer)
	}
	if watching {
		defer s.track(r)()
	}
	s.gate.serve(w, r, forward)
}

func (s *storm) throttles(r *http.Request, n int64, watching bool) (effect string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case watching && path.Base(r.URL.Path) == s.throttled:
		return throttledWatch
	case !watching && s.shedding.Load() && n%shedEvery == 0:
		return shedRequest
	default:
		return ""
	}
}

// track lets a watch be reset, until the function that it returns is called.
func (s *storm) track(r *http.Request) (forget func()) {
	ctx, cancel := context.WithCancel(r.Context())
	*r = *r.WithContext(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watches[r] = cancel
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watches, r)
		cancel()
	}
}

func (s *storm) count(effect string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dealt[effect]++
}

func (s *storm) tally() map[string]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.dealt)
}

// rage deals each fault again and again, with no regard to the others, until stop is called.
// All begin within half a second, since a flow that meets none is soon over.
func (s *storm) rage(name string) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	pause := func(d *rand.Rand, longest time.Duration) {
		select {
		case <-ctx.Done():
		case <-time.After(longest/4 + time.Duration(d.Int64N(int64(longest*3/4)))):
		}
	}
	var all sync.WaitGroup
	for _, f := range []struct {
		name           string
		begin          func(*rand.Rand) (end func())
		lasts, between time.Duration // at most
	}{
		{"hold", s.holdWatch, staleness, 2 * time.Second},
		{"reset", s.resetWatches, time.Second, 3 * time.Second},
		{"throttle", s.throttleWatch, staleness, 4 * time.Second},
		{"shed", s.shed, 3 * time.Second, 8 * time.Second},
		{"lag", s.lag, 4 * time.Second, 6 * time.Second},
		{"change", s.changeServer, 8 * time.Second, 8 * time.Second},
	} {
		d := dice(name + f.name)
		all.Go(func() {
			for pause(d, time.Second/2); ctx.Err() == nil; pause(d, f.between) {
				end := f.begin(d)
				pause(d, f.lasts)
				end()
			}
		})
	}
	return func() {
		cancel()
		all.Wait()
	}
}

func (s *storm) holdWatch(d *rand.Rand) (end func()) {
	s.count(heldWatch)
	return s.hold(pick(d, s.resources...), d.IntN(4) == 0)
}

func (s *storm) resetWatches(d *rand.Rand) (end func()) {
	s.reset(pick(d, s.resources...))
	return func() {}
}

// reset breaks off a resource's watches in mid-stream, as a proxy does whose time limit is up.
func (s *storm) reset(resource string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for r, cancel := range s.watches {
		if path.Base(r.URL.Path) == resource {
			s.dealt[resetWatch]++
			cancel()
		}
	}
}

func (s *storm) throttleWatch(d *rand.Rand) (end func()) {
	throttle := func(resource string) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.throttled = resource
	}
	resource := pick(d, s.resources...)
	throttle(resource)
	s.reset(resource)
	return func() { throttle("") }
}

func (s *storm) shed(*rand.Rand) (end func()) {
	s.shedding.Store(true)
	return func() { s.shedding.Store(false) }
}

// The longest lag makes the manager take every request to the second server for a slow one.
func (s *storm) lag(d *rand.Rand) (end func()) {
	s.count(laggingServer)
	s.peer.Lag(pick(d, 200*time.Millisecond, 500*time.Millisecond, 1200*time.Millisecond))
	return func() { s.peer.Lag(0) }
}

// changeServer cuts every connection, so the writes in flight lose their replies and the watches resume elsewhere.
func (s *storm) changeServer(d *rand.Rand) (end func()) {
	s.count(changedServer)
	s.routing.Store((s.routing.Load() + 1 + d.Int32N(routings-1)) % routings)
	s.proxy.DropConnections()
	return func() {}
}
