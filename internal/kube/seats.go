package kube

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/internal/base/fair"
)

const (
	minWindow, maxWindow = 2, 32
	// slowAfter is how long a request has to be out before it gives back its seat, and its flow counts as slow.
	slowAfter = time.Second
)

// A gate bounds the requests in flight, so that slow ones cannot crowd out the rest.
//
// Healthy flows share a window of seats, which namespaces get in turn. It halves when the API server says that it
// is overloaded, and grows by one for each window's worth of requests that go well. Slow flows have seats of their own: see flows.go.
type gate struct {
	// forReads is set if healthy requests need no seat, and slow ones may wait for theirs.
	forReads bool

	mu        sync.Mutex
	window    int
	successes int
	seated    map[string]int // the window's seats that are taken, by namespace
	taken     int
	line      fair.Line[string, *waiter]

	flows       map[flowID]*flow
	parked      map[*flow]struct{}
	slowSeats   int           // taken or promised
	slowByClass map[class]int // taken
	blocked     int           // the reads that wait for a slow seat
	sweptAt     time.Time
}

func newGate(forReads bool) *gate {
	return &gate{
		forReads: forReads, window: maxWindow, seated: map[string]int{},
		flows: map[flowID]*flow{}, parked: map[*flow]struct{}{}, slowByClass: map[class]int{},
	}
}

// A seat is one request's place in a gate.
type seat struct {
	gate     *gate
	flow     *flow
	owner    types.UID
	caller   *Caller
	began    time.Time
	timer    *time.Timer
	inWindow bool
	slow     bool // it has one of the slow seats
	overdue  bool // it has been out for slowAfter
	left     bool
}

// A waiter is a request that waits for a seat in the window.
type waiter struct {
	id       flowID
	owner    types.UID
	caller   *Caller
	answer   chan *seat // nil if the flow has turned slow meanwhile
	canceled bool
}

// enter returns a seat, ErrNoSeat, or the error of ctx.
func (g *gate) enter(ctx context.Context, id flowID, owner types.UID) (*seat, error) {
	caller := callerOf(ctx)
	for {
		s, w := g.tryToEnter(id, owner, caller)
		switch {
		case w != nil:
			s = g.await(ctx, w)
		case s == nil && !g.awaitSlowSeat(ctx, id, caller):
			return nil, caller.turnAway(g, id)
		}
		if s != nil {
			if s.startsSlow() {
				caller.yield()
			}
			return s, nil
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
}

func (s *seat) startsSlow() bool {
	s.gate.mu.Lock()
	defer s.gate.mu.Unlock()
	return s.slow
}

// tryToEnter returns a seat, or a place in the window's line, or neither if the flow is slow and has no seat.
func (g *gate) tryToEnter(id flowID, owner types.UID, caller *Caller) (*seat, *waiter) {
	g.mu.Lock()
	defer g.mu.Unlock()
	f := g.flow(id)
	switch {
	case g.suspect(f):
		if !g.claimSlowSeat(f, owner) {
			return nil, nil
		}
		s := g.newSeat(f, owner, caller)
		g.moveToSlowSeat(s)
		return s, nil
	case g.forReads:
		return g.newSeat(f, owner, caller), nil
	case g.hasRoomFor(id.namespace):
		return g.newWindowSeat(f, owner, caller), nil
	default:
		w := &waiter{id: id, owner: owner, caller: caller, answer: make(chan *seat, 1)}
		g.line.Push(id.namespace, w)
		return nil, w
	}
}

// hasRoomFor keeps a few extra seats for namespaces that have none, so that a first request does not wait behind a bulk of others.
func (g *gate) hasRoomFor(namespace string) bool {
	return g.taken < g.window || g.seated[namespace] == 0 && g.taken < g.window+g.window/4
}

func (g *gate) await(ctx context.Context, w *waiter) *seat {
	select {
	case s := <-w.answer:
		return s
	case <-ctx.Done():
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	w.canceled = true
	select {
	case s := <-w.answer:
		return s
	default:
		return nil
	}
}

func (g *gate) newSeat(f *flow, owner types.UID, caller *Caller) *seat {
	s := &seat{gate: g, flow: f, owner: owner, caller: caller, began: time.Now()}
	s.timer = time.AfterFunc(slowAfter, s.turnSlow)
	f.owners = append(f.owners, owner)
	return s
}

func (g *gate) newWindowSeat(f *flow, owner types.UID, caller *Caller) *seat {
	s := g.newSeat(f, owner, caller)
	s.inWindow = true
	g.taken++
	g.seated[f.namespace]++
	return s
}

// vacateWindow passes a request's seat in the window on to the next namespace.
func (g *gate) vacateWindow(s *seat) {
	if !s.inWindow {
		return
	}
	s.inWindow = false
	g.taken--
	g.seated[s.flow.namespace]--
	if g.seated[s.flow.namespace] == 0 {
		delete(g.seated, s.flow.namespace)
	}
	for g.taken < g.window+g.window/4 {
		w, ok := g.line.Pop(g.hasRoomFor)
		if !ok {
			return
		}
		if f := g.flow(w.id); w.canceled || g.suspect(f) {
			w.answer <- nil
		} else {
			w.answer <- g.newWindowSeat(f, w.owner, w.caller)
		}
	}
}

// turnSlow gives back the seat and the worker of a request that is still out.
func (s *seat) turnSlow() {
	g := s.gate
	g.mu.Lock()
	if s.left {
		g.mu.Unlock()
		return
	}
	s.overdue, s.flow.slow = true, true
	s.flow.overdue++
	s.flow.latency = max(s.flow.latency, slowAfter)
	g.moveToSlowSeat(s)
	g.vacateWindow(s)
	g.mu.Unlock()
	s.caller.yield()
}

// leave ends a request.
func (s *seat) leave(overloaded bool) {
	g := s.gate
	s.timer.Stop()
	g.mu.Lock()
	defer g.mu.Unlock()
	s.left = true
	g.resize(overloaded)
	g.noteAnswer(s)
	g.vacateWindow(s)
	g.offerSlowSeats()
}

func (g *gate) resize(overloaded bool) {
	if overloaded {
		g.window, g.successes = max(g.window/2, minWindow), 0
		return
	}
	g.successes++
	if g.successes >= g.window {
		g.window, g.successes = min(g.window+1, maxWindow), 0
	}
}
