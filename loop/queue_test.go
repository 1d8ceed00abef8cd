package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// inBubble runs a test on virtual time, with a loop that has one worker and no API server.
func inBubble(t *testing.T, test func(t *testing.T, l *Loop)) {
	synctest.Test(t, func(t *testing.T) {
		m := &Manager{clock: realClock, metrics: newMetrics(prometheus.NewRegistry()), term: term{ctx: context.Background()}}
		m.passes.changed, m.debts.changed = m.changes.announce, m.changes.announce
		l := &Loop{manager: m, workers: 1, retries: rate.NewLimiter(retryRate, retryBurst)}
		test(t, l)
		for _, q := range l.queues {
			q.stop()
		}
	})
}

func TestChangesOvertakeTheFirstList(t *testing.T) {
	inBubble(t, func(t *testing.T, l *Loop) {
		var order []string
		q := NewQueue(l, "test", func(_ *Pass, key string) error { order = append(order, key); return nil })
		l.replaying.Store(true)
		for _, key := range []string{"a", "b", "c"} {
			q.Add(key)
		}
		l.replaying.Store(false)
		q.Add("c")
		q.Add("d")
		q.start()
		synctest.Wait()
		if want := []string{"c", "d", "a", "b"}; !slices.Equal(order, want) || len(q.items) > 0 {
			t.Errorf("the order was %v, not %v, and %d keys are remembered", order, want, len(q.items))
		}
	})
}

func TestRetriesNeverEndAndNeverSleepLong(t *testing.T) {
	for name, fail := range map[string]func() error{"an error": func() error { return errors.New("no") }, "a panic": func() error { panic("no") }} {
		inBubble(t, func(t *testing.T, l *Loop) {
			last, passes := time.Now(), 0
			q := NewQueue(l, "test", func(*Pass, int) error {
				if time.Since(last) > maxRetry {
					t.Errorf("after %s the pause was %v", name, time.Since(last))
				}
				last, passes = time.Now(), passes+1
				return fail()
			})
			q.start()
			q.Add(1)
			<-time.After(time.Hour)
			if synctest.Wait(); passes < 120 || passes > 180 {
				t.Errorf("%s got %d passes in an hour", name, passes)
			}
		})
	}
}

func TestATerminatingNamespaceIsFinal(t *testing.T) {
	refusal := apierrors.NewForbidden(corev1.Resource("pods"), "web", errors.New("terminating"))
	refusal.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: corev1.NamespaceTerminatingCause}}
	for err, final := range map[error]bool{refusal: true, fmt.Errorf("a: %w", errors.Join(refusal, refusal)): true, errors.Join(refusal, errors.New("other")): false} {
		inBubble(t, func(t *testing.T, l *Loop) {
			if again := l.judge(&Pass{ctx: t.Context(), loop: l}, err, 0); again == final {
				t.Errorf("%q is tried again: %v", err, again)
			}
		})
	}
}

func TestTheEarliestWakeCountsAndEachPassAsksAfresh(t *testing.T) {
	inBubble(t, func(t *testing.T, l *Loop) {
		start := time.Now()
		var at []time.Duration
		q := NewQueue(l, "test", func(p *Pass, _ int) error {
			if at = append(at, time.Since(start)); len(at) <= 2 {
				p.WakeAfter(time.Hour)
				p.WakeAfter(time.Minute)
				p.WakeAt(time.Time{})
			}
			return nil
		})
		q.start()
		q.Add(1)
		<-time.After(90 * time.Second)
		q.Add(1)
		<-time.After(2 * time.Hour)
		synctest.Wait()
		if want := []time.Duration{0, time.Minute, 90 * time.Second}; !slices.Equal(at, want) {
			t.Errorf("the passes were at %v, not %v", at, want)
		}
	})
}

func TestAKeyWaitsForItsWritesAndHoldsNoWorker(t *testing.T) {
	inBubble(t, func(t *testing.T, l *Loop) {
		cache, passes := detachedKind().informer, map[string]int{}
		q := NewQueue(l, "test", func(p *Pass, key string) error {
			if passes[key]++; key == "writer" && passes[key] == 1 {
				cache.written(p.debt, configMap("made", "x", 5))
			}
			return nil
		})
		q.start()
		expect := func(writer, other int) {
			t.Helper()
			if synctest.Wait(); passes["writer"] != writer || passes["other"] != other {
				t.Fatalf("the passes are %v, not %d and %d", passes, writer, other)
			}
		}
		q.Add("writer")
		expect(1, 0)
		q.Add("writer")
		q.Add("other")
		cache.waits.advance(4, true)
		<-time.After(time.Hour)
		expect(1, 1)
		if l.started.Store(true); l.problem(true) == nil {
			t.Error("a wait of an hour is not reported")
		}
		cache.waits.advance(5, true)
		expect(2, 1)
	})
}
