package loop

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"
	"k8s.io/utils/clock"

	"github.com/minikcm/minikcm/internal/runtime/host"
	"github.com/minikcm/minikcm/internal/runtime/stubserver"
)

type configMap = corev1.ConfigMap

var configMaps = Typed[*configMap](API{Version: "v1", Kind: "ConfigMap", Resource: "configmaps", Namespaced: true})

// A world runs one loop on virtual time, against a server that stores ConfigMaps and counts Events.
type world struct {
	t       *testing.T
	manager host.Manager
	log     ktesting.Underlier
	// admit sees each create and update before it is stored. It may change the object, or answer in the server's place.
	admit func(*http.Request, *configMap) (*http.Response, error)
	// server answers every request. A test may replace it before it runs a loop.
	server stubserver.Server
	// stop ends the term, and closes the manager. A later run succeeds it.
	stop func()

	mu       sync.Mutex
	objects  map[Key]*configMap
	version  int
	changes  chan *configMap
	writes   int
	warnings []string // their reasons
}

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, objects: map[Key]*configMap{}, version: 1, changes: make(chan *configMap, 10_000)}
		w.admit = func(*http.Request, *configMap) (*http.Response, error) { return nil, nil }
		w.server = w.serve
		test(w)
	})
}

func (w *world) setUp(setups ...func(*Loop)) (err error) {
	logger := ktesting.NewLogger(ktesting.NopTL{}, ktesting.NewConfig(ktesting.BufferLogs(true), ktesting.Verbosity(0)))
	w.log = logger.GetSink().(ktesting.Underlier)
	var specs []Spec
	for i, setup := range setups {
		specs = append(specs, Spec{Name: fmt.Sprint("loop-", i), Setup: setup})
	}
	cluster := w.server.Connect(w.t)
	w.manager, err = NewManager(klog.NewContext(w.t.Context(), logger), specs, host.Config{Cluster: cluster, Clock: clock.RealClock{}, Metrics: prometheus.NewRegistry(), Previous: w.manager})
	return err
}

func (w *world) run(setups ...func(*Loop)) {
	if err := w.setUp(setups...); err != nil {
		w.t.Fatal(err)
	}
	manager := w.manager
	ctx, cancel := context.WithCancel(context.Background())
	var leading sync.WaitGroup
	leading.Go(func() { manager.Lead(ctx, time.Time{}, "") })
	w.stop = func() {
		cancel()
		leading.Wait()
		if err := manager.Close(); err != nil {
			w.t.Error(err)
		}
	}
	w.t.Cleanup(w.stop)
	synctest.Wait()
}

// reconcile runs a loop that calls sync for the ConfigMaps whose names begin with "owner".
func (w *world) reconcile(sync func(*Pass, *Kind[*configMap], *configMap) error) {
	w.run(func(l *Loop) {
		maps := Watch(l, configMaps)
		Reconcile(maps, "test", func(p *Pass, m *configMap) error {
			if !strings.HasPrefix(m.Name, "owner") {
				return nil
			}
			return sync(p, maps, m)
		})
	})
}

// pass lets time pass. Between two calls nothing else runs, so a test may read the world without its lock.
func (w *world) pass(d time.Duration) {
	w.mu.Lock()
	end := time.After(d) // The lock shows the race detector that those reads come before the writes that follow.
	w.mu.Unlock()
	<-end
	synctest.Wait()
}

func newConfigMap(namespace, name string) *configMap {
	return &configMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

func (w *world) store(m *configMap) *configMap {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.version++
	m = m.DeepCopy()
	m.UID, m.ResourceVersion = types.UID(m.Name), fmt.Sprint(w.version)
	w.objects[KeyOf(m)] = m
	w.changes <- m
	return m
}

func (w *world) count(result string) int {
	return int(testutil.ToFloat64(w.manager.(*manager).metrics.passes.WithLabelValues("loop-0", result)))
}

func (w *world) logLines() int { return len(w.log.GetBuffer().Data()) }

func reply[T any](o T) (*http.Response, error) {
	body, _ := json.Marshal(o)
	return stubserver.Reply(http.StatusOK, string(body))
}

func (w *world) serve(r *http.Request) (*http.Response, error) {
	switch {
	case strings.Contains(r.URL.Path, "/events"):
		var e corev1.Event
		_ = json.NewDecoder(r.Body).Decode(&e)
		w.mu.Lock()
		defer w.mu.Unlock()
		if e.Type == corev1.EventTypeWarning {
			w.warnings = append(w.warnings, e.Reason)
		}
		return reply(e)
	case r.URL.Query().Has("watch"):
		return stubserver.Stream(r, func(out io.Writer) error { return w.watch(r.Context(), out) })
	case r.Method == http.MethodGet: // It ignores selectors, as an aggregated API may.
		w.mu.Lock()
		defer w.mu.Unlock()
		list := corev1.ConfigMapList{ListMeta: metav1.ListMeta{ResourceVersion: fmt.Sprint(w.version)}, Items: []configMap{}}
		for _, m := range w.objects {
			list.Items = append(list.Items, *m)
		}
		return reply(list)
	default:
		return w.write(r)
	}
}

func (w *world) watch(ctx context.Context, out io.Writer) error {
	for end := time.After(3 * time.Hour); ; {
		select {
		case m := <-w.changes:
			if err := json.NewEncoder(out).Encode(Fields{"type": "MODIFIED", "object": m}); err != nil {
				return err
			}
		case <-end:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

func (w *world) write(r *http.Request) (*http.Response, error) {
	m := &configMap{}
	if err := json.NewDecoder(r.Body).Decode(m); err != nil {
		return nil, err
	}
	w.mu.Lock()
	w.writes++
	_, exists := w.objects[KeyOf(m)]
	w.mu.Unlock()
	if r.Method == http.MethodPost && exists {
		return stubserver.Failure(http.StatusConflict, "AlreadyExists", "it exists")
	}
	time.Sleep(time.Millisecond)
	if response, err := w.admit(r, m); response != nil || err != nil {
		return response, err
	}
	return reply(w.store(m))
}
