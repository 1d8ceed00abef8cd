package looptest

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"
	"k8s.io/utils/clock"

	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/memserver"
	"github.com/minikcm/minikcm/internal/runtime/host"
	"github.com/minikcm/minikcm/loop"
)

// Epoch is the time at which each test begins.
var Epoch = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// At returns the time d after [Epoch], as objects spell it.
func At(d time.Duration) string { return Epoch.Add(d).Format(time.RFC3339) }

// latestRelease is the minor version that the server reports unless a test says otherwise.
const latestRelease = 37

// World is one cluster with its loops. Its methods fail the test if they cannot do what they are asked to.
type World struct {
	// T is the test, for checks of its own.
	T *testing.T

	tester   tester
	server   *memserver.Server
	handlers *http.ServeMux
	log      klog.Logger
	step     string
	elapsed  time.Duration
	usedUIDs map[types.UID]bool

	specs   []loop.Spec
	manager host.Manager
	metrics *prometheus.Registry
	stop    func()

	mu      sync.Mutex
	types   map[string]memserver.Type // Its keys are kinds in lower case.
	calls   []*record
	checked int // Expect has seen the calls before this index.
	faults  []*fault
	watches []io.Closer
	held    map[schema.GroupResource]chan struct{}
}

// A tester is the part of [testing.T] that reports a failure. This package's own tests replace it, to read the reports.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Test calls test with an empty world, in which no loop runs yet. It is for what does not fit a [Row], such as a property test.
func Test(t *testing.T, test func(*World)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &World{
			T: t, tester: t, server: memserver.New(latestRelease), handlers: http.NewServeMux(), metrics: prometheus.NewRegistry(),
			log:      ktesting.NewLogger(ktesting.NopTL{}, ktesting.NewConfig(ktesting.BufferLogs(true), ktesting.Verbosity(0))),
			usedUIDs: map[types.UID]bool{}, types: map[string]memserver.Type{}, held: map[schema.GroupResource]chan struct{}{},
			stop: func() {},
		}
		w.server.BeforeDelivery = w.delayDelivery
		for _, builtIn := range memserver.BuiltIn() {
			w.serve(builtIn)
		}
		t.Cleanup(w.end)
		test(w)
	})
}

func (w *World) end() {
	w.Stop()
	if strings.Contains(w.Log(), "goroutine ") { // The runtime survives a loop's panic, and logs its stack.
		w.T.Error("a loop has panicked")
	}
	if w.T.Failed() && w.Log() != "" {
		w.T.Log("the manager's log:\n" + w.Log())
	}
}

func (w *World) fatalf(format string, args ...any) {
	w.tester.Helper()
	where := strings.TrimSpace(fmt.Sprintf("%s (%v after the epoch)", w.step, time.Since(Epoch).Round(time.Second)))
	w.tester.Fatalf("%s: %s", where, fmt.Sprintf(format, args...))
}

func (w *World) must(err error) {
	w.tester.Helper()
	if err != nil {
		w.fatalf("%v", err)
	}
}

// Start makes a new leader run the loops. Any earlier leader stops first.
func (w *World) Start(specs ...loop.Spec) {
	w.tester.Helper()
	w.Stop()
	w.specs = slices.Clone(specs)
	for i := range w.specs {
		w.specs[i].Name = cmp.Or(w.specs[i].Name, fmt.Sprint("loop-", i))
	}
	manager, closeManager := w.newManager(w.metrics, nil)
	ctx, cancel := context.WithCancel(context.Background())
	var leading sync.WaitGroup
	leading.Go(func() { manager.Lead(ctx, time.Time{}, "") })
	w.manager = manager
	w.stop = sync.OnceFunc(func() {
		cancel()
		leading.Wait()
		closeManager()
	})
}

// Stop stops the leader. Until the next [World.Start] or [World.Restart], no loop runs.
func (w *World) Stop() { w.stop() }

// Restart gives the same loops a new leader, which knows only what is stored.
func (w *World) Restart() {
	w.tester.Helper()
	w.Start(w.specs...)
}

func (w *World) newManager(metrics prometheus.Registerer, dryRun *host.Scope) (manager host.Manager, closeManager func()) {
	w.tester.Helper()
	config := &rest.Config{Host: "http://looptest.invalid", Transport: transport{w}}
	config.ContentType = kube.JSON
	cluster, err := kube.Connect(config, kube.Options{Metrics: metrics, ReadOnly: dryRun != nil, Fence: func() error { return nil }})
	w.must(err)
	ctx := klog.NewContext(context.Background(), w.log)
	manager, err = loop.NewManager(ctx, w.specs, host.Config{Cluster: cluster, Clock: clock.RealClock{}, Metrics: metrics, DryRun: dryRun})
	w.must(err)
	return manager, func() {
		cluster.Close()
		if err := manager.Close(); err != nil {
			w.T.Errorf("the manager has failed: %v", err)
		}
	}
}

// Advance lets time pass. It then waits for the changes that are still on their way, and for what those bring about at once.
func (w *World) Advance(d time.Duration) {
	w.tester.Helper()
	// Counting from the epoch keeps those short waits from adding up.
	w.elapsed += d
	time.Sleep(time.Until(Epoch.Add(w.elapsed)))
	const maxRounds = 200
	for range maxRounds {
		synctest.Wait()
		revision := w.server.Revision()
		time.Sleep(2 * watchLatency)
		synctest.Wait()
		if w.server.Revision() == revision {
			return
		}
	}
	w.fatalf("the loops never stop writing")
}

// Log returns what the manager has logged at the default level.
func (w *World) Log() string { return w.log.GetSink().(ktesting.Underlier).GetBuffer().String() }

// Metric returns the sum of a counter's or a gauge's series that have the given labels, each written as "name=value".
// Of a histogram, it returns the number of observations.
func (w *World) Metric(name string, labels ...string) (sum float64) {
	w.tester.Helper()
	families, err := w.metrics.Gather()
	w.must(err)
	for _, family := range families {
		if family.GetName() != name {
			continue
		}
		for _, series := range family.GetMetric() {
			has := sets.New[string]()
			for _, label := range series.GetLabel() {
				has.Insert(label.GetName() + "=" + label.GetValue())
			}
			if has.HasAll(labels...) {
				sum += series.GetCounter().GetValue() + series.GetGauge().GetValue() + float64(series.GetHistogram().GetSampleCount())
			}
		}
	}
	return sum
}

// DebugPage returns the body of a page that the first loop serves with [loop.Loop.Debug].
func (w *World) DebugPage(page string) string {
	w.tester.Helper()
	handler := w.manager.DebugPage(w.specs[0].Name, page)
	if handler == nil {
		w.fatalf("the loop has no page %q", page)
	}
	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/", nil))
	return answer.Body.String()
}
