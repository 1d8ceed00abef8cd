package kube

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// A request that hangs in a webhook holds one of the API server's seats too, of which the manager's priority level has
	// about a hundred. So slow flows share as many seats as the window has, or twice that for those with nothing in flight.
	// Requests that turn slow in flight are added to that, and at slowCeiling flows that are new to the gate have to wait too.
	slowCeiling = 128
	// promiseLifetime is how long a free seat is kept for the caller that was woken to take it.
	promiseLifetime = time.Second
	maxBlockedReads = 256
	flowLifetime    = 10 * time.Minute
)

// A flow is the requests that one webhook or one aggregated API is likely to slow down together.
type flow struct {
	flowID
	slow       bool      // A request has been out for slowAfter, and no quick answer has come since.
	answeredAt time.Time // when it last had a quick answer

	owners   []types.UID // one for each request in flight
	overdue  int
	promised int
	latency  time.Duration // of its last slow request
	usedAt   time.Time

	sleepers []Waker // who was turned away, the earliest first
	sleeping map[Waker]bool
	parkedAt time.Time
}

type flowID struct {
	namespace string
	class
}

type class struct{ method, group, resource, subresource string }

func flowOf(r Request) flowID {
	if r.Path == "" {
		return flowID{r.Target.Namespace, class{r.Method, r.Target.API.Group, r.Target.API.Resource, r.Target.Subresource}}
	}
	api, rest, _ := strings.Cut(r.Path, "/namespaces/")
	namespace, rest, _ := strings.Cut(rest, "/")
	resource, _, _ := strings.Cut(rest, "/")
	return flowID{namespace, class{method: r.Method, group: api, resource: resource}}
}

func (g *gate) flow(id flowID) *flow {
	now := time.Now()
	if now.Sub(g.sweptAt) > flowLifetime/10 {
		g.sweptAt = now
		maps.DeleteFunc(g.flows, func(_ flowID, f *flow) bool {
			return len(f.owners)+f.promised+len(f.sleepers) == 0 && now.Sub(f.usedAt) > flowLifetime
		})
	}
	f := g.flows[id]
	if f == nil {
		f = &flow{flowID: id}
		g.flows[id] = f
	}
	f.usedAt = now
	return f
}

// suspect reports whether a flow's requests need slow seats.
func (g *gate) suspect(f *flow) bool {
	newInACrowd := f.answeredAt.IsZero() && g.slowSeats >= slowCeiling && g.slowByClass[f.class] > slowCeiling/2
	return f.slow || newInACrowd || g.awaitsFirstAnswer(f)
}

// awaitsFirstAnswer holds a flow to one seat in the window while many requests like its own hang, until it has had a quick answer.
// Otherwise each further namespace behind the same webhook would fill the window anew,
// and together they would take all of the API server's seats.
func (g *gate) awaitsFirstAnswer(f *flow) bool {
	return g.slowByClass[f.class] >= maxWindow/2 && len(f.owners) > 0 && time.Since(f.answeredAt) > slowAfter
}

// hasSlowSeatFor also counts the flow's own requests that are still in the window, since those are about to turn slow.
func (g *gate) hasSlowSeatFor(f *flow) bool {
	return max(g.slowSeats, len(f.owners)) < g.window || len(f.owners)+f.promised == 0 && g.slowSeats < 2*g.window
}

// admitsAtOnce lets a few requests try whose owners have none in flight, since the flow may be slow for other owners only.
// It takes no seat from a parked flow: one that it could take has been promised to it already.
func (g *gate) admitsAtOnce(f *flow, owner types.UID) bool {
	return g.hasSlowSeatFor(f) || g.slowSeats < g.window+g.window/2 && !slices.Contains(f.owners, owner)
}

func (g *gate) claimSlowSeat(f *flow, owner types.UID) bool {
	if f.promised == 0 {
		return g.admitsAtOnce(f, owner)
	}
	f.promised--
	g.slowSeats--
	return true
}

func (g *gate) moveToSlowSeat(s *seat) {
	if !s.slow {
		s.slow = true
		g.slowSeats++
		g.slowByClass[s.flow.class]++
	}
}

// noteAnswer frees a request's slow seat. A quick answer heals the flow, unless an overdue request is still out.
func (g *gate) noteAnswer(s *seat) {
	f := s.flow
	i := slices.Index(f.owners, s.owner)
	f.owners = slices.Delete(f.owners, i, i+1)
	if s.slow {
		g.slowSeats--
		g.slowByClass[f.class]--
		if g.slowByClass[f.class] == 0 {
			delete(g.slowByClass, f.class)
		}
	}
	switch {
	case s.overdue:
		f.overdue--
		f.latency = time.Since(s.began)
	case f.overdue == 0:
		f.slow, f.answeredAt, f.latency = false, time.Now(), 0
		for len(f.sleepers) > 0 {
			g.wakeNext(f)
		}
	}
}

// refuses reports whether a request would be turned away now.
func (g *gate) refuses(id flowID, owner types.UID) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	f := g.flow(id)
	return !g.forReads && g.suspect(f) && f.promised == 0 && !g.admitsAtOnce(f, owner)
}

// park wakes w once, when the flow has a seat for it.
func (g *gate) park(id flowID, w Waker) {
	g.mu.Lock()
	defer g.mu.Unlock()
	f := g.flow(id)
	switch {
	case !g.suspect(f):
		go w.Wake()
		return
	case f.sleeping[w]:
		return
	case len(f.sleepers) == 0:
		f.parkedAt, f.sleeping = time.Now(), map[Waker]bool{}
		g.parked[f] = struct{}{}
	}
	f.sleepers, f.sleeping[w] = append(f.sleepers, w), true
	g.offerSlowSeats()
}

func (g *gate) wakeNext(f *flow) {
	w := f.sleepers[0]
	f.sleepers, f.parkedAt = f.sleepers[1:], time.Now()
	delete(f.sleeping, w)
	if len(f.sleepers) == 0 {
		f.sleepers, f.sleeping = nil, nil
		delete(g.parked, f)
	}
	go w.Wake()
}

// offerSlowSeats promises each free seat to a parked flow.
func (g *gate) offerSlowSeats() {
	for g.slowSeats < 2*g.window {
		var next *flow
		for f := range g.parked {
			if g.hasSlowSeatFor(f) && (next == nil || f.turn().Before(next.turn())) {
				next = f
			}
		}
		if next == nil {
			return
		}
		next.promised++
		g.slowSeats++
		g.wakeNext(next)
		time.AfterFunc(promiseLifetime, func() { g.withdrawPromise(next) })
	}
}

// turn orders the parked flows. One that was slow only briefly, as on a busy API server, goes before those that hang.
func (f *flow) turn() time.Time { return f.parkedAt.Add(10 * f.latency) }

func (g *gate) withdrawPromise(f *flow) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if f.promised > 0 {
		f.promised--
		g.slowSeats--
		g.offerSlowSeats()
	}
}

type wakeChannel chan struct{}

func (c wakeChannel) Wake() { close(c) }

// awaitSlowSeat lets a read wait, since one pass may need many reads to succeed together. It reports whether it did.
// A write never waits for a slow seat: what its pass has read would go stale meanwhile.
func (g *gate) awaitSlowSeat(ctx context.Context, id flowID, caller *Caller) bool {
	if !g.forReads || !g.addBlocked(1) {
		return false
	}
	defer g.addBlocked(-1)
	caller.yield()
	woken := make(wakeChannel)
	g.park(id, woken)
	select {
	case <-woken:
	case <-ctx.Done():
	}
	return true
}

func (g *gate) addBlocked(n int) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.blocked+n > maxBlockedReads {
		return false
	}
	g.blocked += n
	return true
}
