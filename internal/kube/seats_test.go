package kube

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func podCreates(namespace string) flowID {
	return flowOf(Request{Method: http.MethodPost, Target: Target{API: pods, Namespace: namespace}})
}

// traffic sends requests through a gate as keys do: one that is turned away comes back when it is woken.
type traffic struct {
	t    *testing.T
	gate *gate
	all  sync.WaitGroup

	mu             sync.Mutex
	inFlight, peak int
}

func (tr *traffic) send(namespace string, latency time.Duration, overloaded bool) (waited time.Duration) {
	began := time.Now()
	for {
		caller := &Caller{}
		s, err := tr.gate.enter(WithCaller(tr.t.Context(), caller), podCreates(namespace), "")
		if errors.Is(err, ErrNoSeat) {
			woken := make(wakeChannel)
			caller.WakeWhenSeated(woken)
			<-woken
			continue
		}
		waited = time.Since(began)
		tr.count(1)
		time.Sleep(latency)
		tr.count(-1)
		s.leave(overloaded)
		return waited
	}
}

func (tr *traffic) count(n int) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.inFlight += n
	tr.peak = max(tr.peak, tr.inFlight)
}

func (tr *traffic) flood(namespaces, each int, latency time.Duration) {
	for i := range namespaces * each {
		tr.all.Go(func() { tr.send(fmt.Sprint("tenant-", i%namespaces), latency, false) })
	}
}

func (tr *traffic) finish() {
	tr.all.Wait()
	time.Sleep(2 * promiseLifetime)
	g := tr.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.taken != 0 || g.slowSeats != 0 || len(g.seated)+len(g.parked)+len(g.slowByClass) > 0 || g.blocked != 0 {
		tr.t.Errorf("the gate is not empty: %d seats and %d slow seats are taken, and %d flows are parked", g.taken, g.slowSeats, len(g.parked))
	}
}

func TestSlowTenantsDelayNoBystander(t *testing.T) {
	for name, c := range map[string]struct {
		namespaces, each int
		latency          time.Duration
	}{
		"one namespace":                  {1, 500, 30 * time.Second},
		"twenty namespaces":              {20, 10, 10 * time.Second},
		"a thousand namespaces":          {1000, 2, 30 * time.Second},
		"a webhook that is not yet slow": {3, 500, slowAfter * 9 / 10},
	} {
		synctest.Test(t, func(t *testing.T) {
			tr := &traffic{t: t, gate: newGate(false)}
			tr.send("bystander", time.Millisecond, false)
			tr.flood(c.namespaces, c.each, c.latency)
			time.Sleep(5 * slowAfter)
			for range 20 {
				if waited := tr.send("bystander", time.Millisecond, false); waited > 0 {
					t.Errorf("%s: the bystander waited for %v", name, waited)
				}
				time.Sleep(time.Second)
			}
			tr.finish()
			if tr.peak > slowCeiling+2*maxWindow {
				t.Errorf("%s: %d requests were in flight", name, tr.peak)
			}
		})
	}
}

func TestNamespacesThatHangOneAfterAnotherLeaveTheAPIServerSeats(t *testing.T) {
	const namespaces, each, seatsOfTheAPIServer = 20, 10, 98
	for _, answeredBefore := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			tr := &traffic{t: t, gate: newGate(false)}
			if answeredBefore {
				tr.flood(namespaces, 1, time.Millisecond)
				time.Sleep(time.Minute)
			}
			for i := range namespaces * each {
				tr.all.Go(func() { tr.send(fmt.Sprint("tenant-", i/each), 10*time.Second, false) })
				time.Sleep(30 * time.Millisecond)
			}
			tr.finish()
			if tr.peak >= seatsOfTheAPIServer {
				t.Errorf("with answeredBefore=%v, %d requests were in flight", answeredBefore, tr.peak)
			}
		})
	}
}

func TestABystandersBurstWaitsOnlyForItsFirstAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const latency = 10 * time.Millisecond
		tr := &traffic{t: t, gate: newGate(false)}
		tr.flood(20, 10, 10*time.Second)
		time.Sleep(5 * slowAfter)
		for range 20 {
			tr.all.Go(func() {
				if waited := tr.send("bystander", latency, false); waited > latency {
					t.Errorf("the bystander waited for %v", waited)
				}
			})
		}
		tr.finish()
	})
}

func TestAFlowThatWasSlowOnceGoesBeforeThoseThatHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := &traffic{t: t, gate: newGate(false)}
		tr.send("bystander", 2*slowAfter, false)
		tr.flood(100, 20, 10*time.Second)
		time.Sleep(time.Minute)
		first, second := tr.send("bystander", time.Millisecond, false), tr.send("bystander", time.Millisecond, false)
		if first > 10*time.Second || second > 0 {
			t.Errorf("the bystander waited for %v, and then for %v", first, second)
		}
		tr.finish()
	})
}

func TestAnotherOwnerOfASlowFlowIsTried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := &traffic{t: t, gate: newGate(false)}
		tr.flood(1, 200, time.Minute)
		time.Sleep(5 * slowAfter)
		s, err := tr.gate.enter(t.Context(), podCreates("tenant-0"), "another")
		if err != nil {
			t.Fatal(err)
		}
		s.leave(false)
		tr.finish()
	})
}

func TestOnlyOverloadShrinksTheWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := &traffic{t: t, gate: newGate(false)}
		tr.send("a", time.Minute, false)
		afterTimeout := tr.gate.window
		for range 5 {
			tr.send("b", time.Millisecond, true)
		}
		afterOverload := tr.gate.window
		tr.flood(1, 1000, time.Millisecond)
		tr.finish()
		if afterTimeout != maxWindow || afterOverload != minWindow || tr.gate.window != maxWindow || tr.peak > maxWindow {
			t.Errorf("the window went from %d over %d to %d, and %d were in flight", afterTimeout, afterOverload, tr.gate.window, tr.peak)
		}
	})
}

func TestEveryRequestIsServedInTheEnd(t *testing.T) {
	for seed := range uint64(6) {
		synctest.Test(t, func(t *testing.T) {
			random, tr := rand.New(rand.NewPCG(seed, 0)), &traffic{t: t, gate: newGate(seed%2 == 0)}
			for range 1500 {
				namespace, overloaded := fmt.Sprint(random.IntN(200)), random.IntN(50) == 0
				latency := []time.Duration{time.Millisecond, slowAfter, 30 * time.Second}[random.IntN(3)]
				tr.all.Go(func() { tr.send(namespace, latency, overloaded) })
				time.Sleep(time.Duration(random.IntN(20)) * time.Millisecond)
			}
			tr.finish() // The bubble fails the test if a request waits for ever.
		})
	}
}

func TestASlowRequestGivesBackItsWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var yields atomic.Int32
		g, ctx := newGate(false), WithCaller(t.Context(), &Caller{Yield: func() { yields.Add(1) }})
		first, _ := g.enter(ctx, podCreates("a"), "")
		atOnce := yields.Load()
		time.Sleep(2 * slowAfter)
		second, _ := g.enter(ctx, podCreates("a"), "")
		if atOnce != 0 || yields.Load() != 2 {
			t.Errorf("the worker was given back %d times at once, and %d times in all", atOnce, yields.Load())
		}
		first.leave(false)
		second.leave(false)
	})
}
