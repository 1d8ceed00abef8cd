package loop

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/internal/runtime/stubserver"
)

func mark(p *Pass, maps *Kind[*configMap], m *configMap) error {
	_, err := maps.Update(p, m, func(m *configMap) { m.Labels = map[string]string{"marked": "yes"} })
	return err
}

func child(owner *configMap) *configMap {
	return &configMap{ObjectMeta: metav1.ObjectMeta{Namespace: owner.Namespace, GenerateName: "child-"}, Data: owner.Data}
}

// hangIn holds the writes in the namespaces whose names begin with "slow", as a dead webhook that fails open does.
func hangIn(r *http.Request, m *configMap) (*http.Response, error) {
	if strings.HasPrefix(m.Namespace, "slow") && !timing.Sleep(r.Context(), 10*time.Second) {
		return nil, r.Context().Err()
	}
	return nil, nil
}

func TestADeadWebhookDelaysNoBystanderAndFailsNoPass(t *testing.T) {
	inWorld(t, func(w *world) {
		w.admit = hangIn
		w.reconcile(mark)
		for i := range 200 {
			w.store(newConfigMap(fmt.Sprint("slow-", i%20), fmt.Sprint("owner-", i)))
		}
		w.pass(3 * time.Second)
		bystander := w.store(newConfigMap("bystander", "owner"))
		w.pass(2 * time.Millisecond)
		if w.objects[KeyOf(bystander)].Labels == nil {
			t.Error("the bystander waits")
		}
		w.pass(80 * time.Second)
		for key, m := range w.objects {
			if m.Labels == nil {
				t.Fatalf("%v has not been served", key)
			}
		}
		if w.writes != 201 || w.count("error")+w.count("refused")+w.logLines()+len(w.warnings) > 0 {
			t.Errorf("%d writes, %d errors, the warnings %v and the log %s", w.writes, w.count("error"), w.warnings, w.log.GetBuffer())
		}
	})
}

func TestAWriteThatHangsDoesNotHoldUpTheHandOver(t *testing.T) {
	inWorld(t, func(w *world) {
		w.admit = hangIn
		w.reconcile(mark)
		m := w.store(newConfigMap("slow", "owner"))
		w.pass(time.Second)
		began := time.Now()
		w.stop()
		took := time.Since(began)
		w.pass(time.Minute)
		if took > drainTime || w.objects[KeyOf(m)].Labels != nil {
			t.Errorf("it stopped after %v, and the labels are %v", took, w.objects[KeyOf(m)].Labels)
		}
	})
}

func TestARefusalIsRetriedWithBackOffAndSaidOnceThoughTheKeyWakesItself(t *testing.T) {
	inWorld(t, func(w *world) {
		var refusals atomic.Int32
		w.admit = func(r *http.Request, m *configMap) (*http.Response, error) {
			if r.Method != http.MethodPost || m.Data["template"] == "mended" {
				return nil, nil
			}
			return stubserver.Failure(http.StatusConflict, "Conflict", fmt.Sprint(`admission webhook "a" denied request `, refusals.Add(1)))
		}
		w.reconcile(func(p *Pass, maps *Kind[*configMap], owner *configMap) error {
			if maps.Count("") > 1 {
				return nil
			}
			_, refusal := maps.Create(p, child(owner))
			_, err := maps.Update(p, owner, func(m *configMap) { m.Annotations = map[string]string{"status": fmt.Sprint(refusal)} })
			return errors.Join(refusal, err)
		})
		owner := w.store(newConfigMap("ns", "owner"))
		w.pass(40 * time.Second)
		if refusals.Load() != 7 || w.count("error") != 0 || w.logLines() != 1 || !slices.Equal(w.warnings, []string{"FailedReconcile"}) {
			t.Errorf("%d refusals, %d errors, the warnings %v and the log %s", refusals.Load(), w.count("error"), w.warnings, w.log.GetBuffer())
		}
		owner.Data, owner.Generation = map[string]string{"template": "mended"}, 2
		w.store(owner)
		w.pass(10 * time.Millisecond)
		if len(w.objects) != 2 {
			t.Error("a mended template waits out the old one's back-off")
		}
	})
}

func TestHowPassesAreCounted(t *testing.T) {
	for _, c := range []struct {
		code     int
		reason   string
		failures int32
		want     [3]int // retries, refusals and errors
	}{
		{http.StatusConflict, "Conflict", 2, [3]int{2, 0, 0}},
		{http.StatusConflict, "Conflict", raceLimit, [3]int{raceLimit - 1, 0, 1}},
		{http.StatusUnprocessableEntity, "Invalid", 2, [3]int{0, 2, 0}},
		{http.StatusInternalServerError, "InternalError", 2, [3]int{0, 0, 2}},
	} {
		inWorld(t, func(w *world) {
			var tries atomic.Int32
			w.admit = func(*http.Request, *configMap) (*http.Response, error) {
				if tries.Add(1) > c.failures {
					return nil, nil
				}
				return stubserver.Failure(c.code, c.reason, "injected")
			}
			w.reconcile(mark)
			m := w.store(newConfigMap("ns", "owner"))
			w.pass(2 * time.Minute)
			if got := [3]int{w.count("retry"), w.count("refused"), w.count("error")}; got != c.want || w.objects[KeyOf(m)].Labels == nil {
				t.Errorf("%+v: got %v, and the labels %v", c, got, w.objects[KeyOf(m)].Labels)
			}
		})
	}
}

func TestAFightIsFoughtSlowlyAndReportedOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		w.admit = func(_ *http.Request, m *configMap) (*http.Response, error) {
			m.Labels, m.Annotations = nil, map[string]string{"stamp": fmt.Sprint(time.Now().UnixNano())}
			return nil, nil
		}
		w.reconcile(mark)
		w.store(newConfigMap("ns", "owner"))
		w.pass(2 * time.Minute)
		if w.writes > 20 || w.logLines() != 1 || !slices.Equal(w.warnings, []string{"WriteUndone"}) {
			t.Errorf("%d writes, the warnings %v and the log %s", w.writes, w.warnings, w.log.GetBuffer())
		}
	})
}

func TestAFightThatFailsThePassIsStillReportedOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		w.reconcile(func(p *Pass, maps *Kind[*configMap], m *configMap) error {
			_, err := maps.Create(p, child(m))
			maps.Undone(p, m, "The child is of no use")
			return errors.Join(err, BadInput(errors.New("a stray")))
		})
		w.store(newConfigMap("ns", "owner"))
		w.pass(time.Minute)
		if w.writes > 10 || w.count("refused") < 3 || !slices.Equal(w.warnings, []string{"WriteUndone"}) {
			t.Errorf("%d writes, %d refused passes and the warnings %v", w.writes, w.count("refused"), w.warnings)
		}
	})
}

func TestWritesThatGetSomewhereAreNoFight(t *testing.T) {
	for name, value := range map[string]func(n int) string{
		"counting": func(n int) string { return fmt.Sprint(n) },
		"flapping": func(n int) string { return fmt.Sprint(n % 2) },
		"times":    func(n int) string { return time.Unix(int64(n), 0).Format(time.RFC3339) },
	} {
		inWorld(t, func(w *world) {
			n := 0
			w.reconcile(func(p *Pass, maps *Kind[*configMap], m *configMap) error {
				n = min(n+1, 100)
				_, err := maps.Update(p, m, func(m *configMap) { m.Data = map[string]string{"value": value(n)} })
				return err
			})
			w.store(newConfigMap("ns", "owner"))
			w.pass(200 * time.Millisecond)
			if w.writes != 100 {
				t.Errorf("%s: %d writes", name, w.writes)
			}
		})
	}
}

func TestCreatesInDoubtMakeNoTwinAndStallNothing(t *testing.T) {
	const lost, wanted = 16, 40
	for name, c := range map[string]struct {
		lateness time.Duration
		refusals int32 // after the lost replies
	}{
		"lost replies":                    {0, 0},
		"late creates":                    {5 * time.Second, 0},
		"late creates, and then refusals": {5 * time.Second, wanted},
	} {
		inWorld(t, func(w *world) {
			var creates atomic.Int32
			w.admit = func(_ *http.Request, m *configMap) (*http.Response, error) {
				switch n := creates.Add(1); {
				case n <= lost:
					time.AfterFunc(c.lateness, func() { w.store(m) }) // Under a name that is taken, it adds no object.
					return stubserver.Failure(http.StatusGatewayTimeout, "Timeout", "injected")
				case n > wanted && n <= wanted+c.refusals/4:
					return stubserver.Failure(http.StatusForbidden, "Forbidden", "injected")
				}
				return nil, nil
			}
			w.reconcile(func(p *Pass, maps *Kind[*configMap], owner *configMap) error {
				return Parallel(make([]int, max(wanted+1-maps.Count(""), 0)), func(int) error {
					_, err := maps.Create(p, child(owner))
					return err
				})
			})
			w.store(newConfigMap("ns", "owner"))
			w.pass(2 * time.Second)
			early := len(w.objects) - 1
			w.pass(time.Minute)
			if early != wanted || len(w.objects)-1 != wanted || c.lateness == 0 && w.writes != wanted {
				t.Errorf("%s: %d children after two seconds and %d in the end, from %d writes", name, early, len(w.objects)-1, w.writes)
			}
		})
	}
}

func TestACreateThatAFrozenServerCarriesOutMakesNoTwinOfTheNextSessions(t *testing.T) {
	inWorld(t, func(w *world) {
		var frozen atomic.Bool
		w.admit = func(r *http.Request, m *configMap) (*http.Response, error) {
			if frozen.Swap(true) {
				return nil, nil
			}
			time.AfterFunc(30*time.Second, func() { w.store(m) })
			<-r.Context().Done()
			return nil, r.Context().Err()
		}
		keepOneChild := func(p *Pass, maps *Kind[*configMap], owner *configMap) (err error) {
			if maps.Count("") == 1 {
				_, err = maps.Create(p, child(owner))
			}
			return err
		}
		w.reconcile(keepOneChild)
		w.store(newConfigMap("ns", "owner"))
		w.pass(10 * time.Second)
		w.stop()
		w.pass(time.Second)
		w.reconcile(keepOneChild)
		w.pass(time.Minute)
		if len(w.objects) != 2 || w.writes != 2 {
			t.Errorf("%d children from %d creates", len(w.objects)-1, w.writes)
		}
	})
}

func TestSlowItemsHoldUpNoOthers(t *testing.T) {
	inWorld(t, func(*world) {
		began, items := time.Now(), append(slices.Repeat([]time.Duration{time.Minute}, atOnce), 0)
		err := Parallel(items, func(d time.Duration) error {
			time.Sleep(d)
			if d == 0 && time.Since(began) > slowItem {
				return fmt.Errorf("the quick item waited for %v", time.Since(began))
			}
			return nil
		})
		if err != nil {
			t.Error(err)
		}
	})
}
