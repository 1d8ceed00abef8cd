package loop

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/runtime/host"
)

var disk = Outside{Kind: "Disk", Key: Key{Name: "data"}}

// onePass is the Setup of a loop with one key.
func onePass(reconcile func(*Pass) error) func(*Loop) {
	return func(l *Loop) { NewQueue(l, "test", func(p *Pass, _ string) error { return reconcile(p) }).Add("key") }
}

func TestTheFenceStopsAWriteOutsideButNoRead(t *testing.T) {
	inWorld(t, func(w *world) {
		metrics, deposed := prometheus.NewRegistry(), errors.New("deposed")
		cluster, err := kube.Connect(&rest.Config{Host: "http://stub.invalid", Transport: w.server},
			kube.Options{Fence: func() error { return deposed }, Metrics: metrics})
		if err != nil {
			w.t.Fatal(err)
		}
		defer cluster.Close()
		var calls int
		var readErr, writeErr error
		call := func(context.Context) error {
			calls++
			return nil
		}
		ctx, stop := context.WithCancel(w.t.Context())
		setup := onePass(func(p *Pass) error {
			defer stop()
			readErr, writeErr = disk.Read(p, call), disk.Delete(p, call)
			return nil
		})
		config := host.Config{Cluster: cluster, Clock: clock.RealClock{}, Metrics: metrics}
		manager, err := NewManager(ctx, []Spec{{Name: "test", Setup: setup}}, config)
		if err != nil {
			w.t.Fatal(err)
		}
		manager.Lead(ctx, time.Time{}, "")
		if err := manager.Close(); err != nil || calls != 1 || readErr != nil || !errors.Is(writeErr, deposed) {
			w.t.Errorf("after %d calls, the read has returned %v, the write %v and the manager %v", calls, readErr, writeErr, err)
		}
	})
}

func TestAFailedDeleteOutsideIsInTheRecordAsUnconfirmed(t *testing.T) {
	inWorld(t, func(w *world) {
		outcomes := []error{errors.New("half done"), nil}
		w.run(onePass(func(p *Pass) error {
			return disk.Delete(p.Because("Unused", Itself, "nothing uses it"), func(context.Context) (err error) {
				err, outcomes = outcomes[0], outcomes[1:]
				return err
			})
		}))
		time.Sleep(time.Minute)
		log := w.log.GetBuffer().String()
		if strings.Count(log, `object="disk/data"`) != 2 || strings.Count(log, "unconfirmed=true") != 1 {
			w.t.Errorf("want one line for each try, and the first unconfirmed:\n%s", log)
		}
	})
}

func TestAFailureBeforeTheFirstPassStopsTheManager(t *testing.T) {
	inWorld(t, func(w *world) {
		unfit := errors.New("unfit")
		err := w.setUp(func(l *Loop) {
			l.BeforeFirstPass(func(context.Context) error { return unfit })
			onePass(func(*Pass) error {
				w.t.Error("a pass has run")
				return nil
			})(l)
		})
		if err != nil {
			w.t.Fatal(err)
		}
		w.manager.Lead(w.t.Context(), time.Time{}, "")
		synctest.Wait()
		if err := w.manager.Close(); !errors.Is(err, unfit) {
			w.t.Errorf("the manager has ended with %v", err)
		}
	})
}
