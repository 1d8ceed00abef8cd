package queue

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/minikcm/minikcm/internal/base/signal"
	"github.com/minikcm/minikcm/loop/meta"
)

// inBubble runs a test on virtual time, with a pool that has not been started.
func inBubble(t *testing.T, workers int, test func(t *testing.T, p *Pool)) {
	synctest.Test(t, func(t *testing.T) {
		var changes signal.Broadcast
		p := NewPool(Options{Workers: workers, Clock: realClock, AwaitReady: func() bool { return true }, Busy: changes.NewTally()})
		test(t, p)
		p.Stop()
		changes.Await(t.Context(), p.Busy.Zero)
	})
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func key(text string) meta.Key {
	namespace, name, _ := strings.Cut(text, "/")
	return meta.Key{Namespace: namespace, Name: name}
}

func TestChangesOvertakeTheFirstListAndTenantsTakeTurns(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, p *Pool) {
		var order []string
		q := New(p, nil, func(k meta.Key, _ *Turn) Result {
			order = append(order, k.String())
			return Result{}
		})
		for _, k := range []string{"a/1", "a/2", "a/3", "b/1"} {
			q.Add(key(k))
		}
		p.Start(func() {
			q.Add(key("c/old"))
			q.Add(key("a/1"))
		})
		synctest.Wait()
		if want := []string{"a/1", "b/1", "a/2", "a/3", "c/old"}; !slices.Equal(order, want) || len(q.items) > 0 {
			t.Errorf("the order was %v, not %v, and %d keys are remembered", order, want, len(q.items))
		}
	})
}

func TestALoopsQueuesShareItsWorkers(t *testing.T) {
	inBubble(t, 3, func(t *testing.T, p *Pool) {
		var atWork atomic.Int32
		sync := func(int, *Turn) Result {
			if atWork.Add(1) > 3 {
				t.Error("more syncs than workers")
			}
			time.Sleep(3 * longSync)
			atWork.Add(-1)
			return Result{}
		}
		first, second := New(p, nil, sync), New(p, nil, sync)
		for i := range 10 {
			first.Add(i)
			second.Add(i)
		}
		p.Start(func() {})
		pass(7 * 3 * longSync)
		if len(first.items)+len(second.items) > 0 {
			t.Error("workers stood idle")
		}
	})
}

func TestNoTenantHoldsAllWorkers(t *testing.T) {
	for name, c := range map[string]struct {
		namespaces int
		yields     bool
		bystander  string
	}{
		"long syncs":                        {1, false, "other/key"},
		"slow requests in many namespaces":  {200, true, "other/key"},
		"slow requests in the same one too": {1, true, "0/key"},
	} {
		inBubble(t, 5, func(t *testing.T, p *Pool) {
			served := make(chan time.Time, 1)
			q := New(p, nil, func(k meta.Key, turn *Turn) Result {
				if k.String() == c.bystander {
					served <- time.Now()
					return Result{}
				}
				if c.yields {
					turn.Yield()
				}
				time.Sleep(time.Minute)
				return Result{}
			})
			p.Start(func() {})
			for i := range 400 {
				q.Add(key(fmt.Sprint(i%c.namespaces, "/", i)))
			}
			pass(longSync)
			asked := time.Now()
			q.Add(key(c.bystander))
			if waited := (<-served).Sub(asked); waited > 0 {
				t.Errorf("%s: the bystander waited for %v", name, waited)
			}
		})
	}
}

func TestRetriesNeverEndAndNeverSleepLong(t *testing.T) {
	for _, outcome := range []Outcome{Raced, Refused, Failed} {
		inBubble(t, 1, func(t *testing.T, p *Pool) {
			last, syncs := time.Now(), 0
			q := New(p, nil, func(int, *Turn) Result {
				if time.Since(last) > maxRetry {
					t.Errorf("after the outcome %d the pause was %v", outcome, time.Since(last))
				}
				last, syncs = time.Now(), syncs+1
				return Result{Outcome: outcome}
			})
			p.Start(func() { q.Add(1) })
			pass(time.Hour)
			if syncs < 120 || syncs > 180 {
				t.Errorf("the outcome %d got %d syncs in an hour", outcome, syncs)
			}
		})
	}
}

func TestAKeyThatWakesItselfRepeatsNoRefusedWrite(t *testing.T) {
	for _, writesStatus := range []bool{false, true} {
		inBubble(t, 1, func(t *testing.T, p *Pool) {
			var q *Queue[int]
			syncs, tries := 0, 0
			q = New(p, nil, func(k int, turn *Turn) Result {
				syncs++
				q.Add(k)
				result := Result{Outcome: Refused, Wrote: writesStatus}
				if turn.Refusals["write"] == nil {
					tries++
					result.Refusals = map[string]error{"write": errors.New("no")}
				}
				return result
			})
			p.Start(func() { q.Add(1) })
			pass(time.Minute)
			if tries < 7 || tries > 9 || syncs > 80 {
				t.Errorf("%d tries and %d syncs in a minute", tries, syncs)
			}
			before := tries
			q.Reset(1)
			synctest.Wait()
			if tries != before+1 {
				t.Errorf("a reset brought %d tries", tries-before)
			}
		})
	}
}

func TestRetriesAreRationedByTenantAndRecoverQuickly(t *testing.T) {
	inBubble(t, 5, func(t *testing.T, p *Pool) {
		var tries, bystanderTries atomic.Int32
		var mended atomic.Bool
		q := New(p, nil, func(k meta.Key, _ *Turn) Result {
			if k.Namespace == "bystander" && bystanderTries.Add(1) > 1 || mended.Load() {
				return Result{}
			}
			tries.Add(1)
			return Result{Outcome: Refused}
		})
		p.Start(func() {})
		for i := range 1000 {
			q.Add(key(fmt.Sprint("tenant/", i)))
		}
		pass(time.Minute)
		if tries.Load() > 1000+retryBurst+60*retryRate || p.Loads()[0].Refused != 1000 {
			t.Errorf("%d tries in a minute, and %+v", tries.Load(), p.Loads())
		}
		q.Add(key("bystander/key"))
		pass(time.Second)
		if bystanderTries.Load() != 2 {
			t.Error("the bystander's retry waits behind the tenant's")
		}
		mended.Store(true)
		pass(5 * time.Second)
		if p.Loads()[0].Refused != 0 {
			t.Errorf("after the cause has gone, %+v", p.Loads())
		}
	})
}

func TestEachSyncAsksAfreshForItsDeadline(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, p *Pool) {
		start := time.Now()
		var at []time.Duration
		q := New(p, nil, func(int, *Turn) (result Result) {
			at = append(at, time.Since(start))
			if len(at) <= 2 {
				result.WakeAt = time.Now().Add(time.Minute)
			}
			return result
		})
		p.Start(func() { q.Add(1) })
		pass(90 * time.Second)
		q.Add(1)
		pass(2 * time.Hour)
		if want := []time.Duration{0, time.Minute, 90 * time.Second}; !slices.Equal(at, want) {
			t.Errorf("the syncs were at %v, not %v", at, want)
		}
	})
}

func TestAKeyWaitsForItsWritesAndHoldsNoWorker(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, p *Pool) {
		var order []string
		releases := make(chan func(), 1)
		q := New(p, nil, func(k string, _ *Turn) (result Result) {
			order = append(order, k)
			if len(order) == 1 {
				result.Settle = func(release func()) { releases <- release }
			}
			return result
		})
		p.Start(func() { q.Add("writer") })
		synctest.Wait()
		q.Add("writer")
		q.Add("other")
		pass(time.Hour)
		if p.Loads()[0].LongestWait != time.Hour {
			t.Errorf("the wait is not reported: %+v", p.Loads())
		}
		(<-releases)()
		synctest.Wait()
		if !slices.Equal(order, []string{"writer", "other", "writer"}) {
			t.Errorf("the order was %v", order)
		}
	})
}

// Whatever the syncs do, a key has one at a time, gets one after its last wake, and is forgotten when all is well.
func TestNoWakeIsLost(t *testing.T) {
	for seed := range uint64(20) {
		inBubble(t, 3, func(t *testing.T, p *Pool) {
			var mu sync.Mutex
			random, syncing, owed, calm := rand.New(rand.NewPCG(seed, 0)), map[meta.Key]bool{}, map[meta.Key]bool{}, false
			q := New(p, nil, func(k meta.Key, turn *Turn) (result Result) {
				mu.Lock()
				defer mu.Unlock()
				if syncing[k] {
					t.Errorf("%v is synced twice at once", k)
				}
				syncing[k], owed[k] = true, false
				duration, yields := time.Duration(random.IntN(3)*random.IntN(900))*time.Millisecond, random.IntN(4) == 0
				if !calm {
					result = Result{Outcome: Outcome(random.IntN(5)), Wrote: random.IntN(2) == 0, Rest: duration}
				}
				mu.Unlock()
				if yields {
					turn.Yield()
				}
				time.Sleep(duration)
				mu.Lock()
				syncing[k], owed[k] = false, owed[k] || result.Outcome != Succeeded
				return result
			})
			p.Start(func() {})
			for range 500 {
				mu.Lock()
				k, how := key(fmt.Sprint(random.IntN(3), "/", random.IntN(5))), random.IntN(10)
				owed[k] = true
				[]func(meta.Key){q.Reset, func(k meta.Key) { q.AddAfter(k, time.Second) }, q.Add}[min(how, 2)](k)
				mu.Unlock()
				time.Sleep(time.Duration(how) * 30 * time.Millisecond)
			}
			mu.Lock()
			calm = true
			mu.Unlock()
			pass(2 * time.Minute)
			for k, stillOwed := range owed {
				if stillOwed {
					t.Errorf("seed %d: %v was not synced", seed, k)
				}
			}
			if len(q.items)+len(p.byTenant)+p.workers+p.detached+p.stalled != 0 {
				t.Errorf("seed %d: %d keys and %d workers are left", seed, len(q.items), p.workers)
			}
		})
	}
}
