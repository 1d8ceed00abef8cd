package controllers_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"sigs.k8s.io/yaml"

	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/internal/runtime/host"
	"github.com/minikcm/minikcm/internal/runtime/stubserver"
	"github.com/minikcm/minikcm/loop"
)

// A world runs real loops on virtual time, against a server that stores any JSON under its path and validates nothing.
type world struct {
	t        *testing.T
	registry *prometheus.Registry

	mu       sync.Mutex
	admit    admission
	objects  map[ref]fields
	history  []change // The version of each is its index plus two.
	changed  chan struct{}
	requests []request
	warnings []string // each as "name: reason"
	// offers is what discovery says of the core group, and groups of the others.
	offers, groups []fields
}

type (
	fields = map[string]any
	ref    struct{ resource, namespace, name string }
	change struct {
		ref
		event fields
	}
	request struct {
		*http.Request
		ref
		verb, subresource string
		body              fields
	}
	// An admission sees each request first. It may take its time, or answer in the server's place.
	admission func(request) (*http.Response, error)
)

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, registry: prometheus.NewRegistry(), objects: map[ref]fields{}, changed: make(chan struct{})}
		w.offer("pods", "configmaps", "secrets", "services")
		test(w)
	})
}

func (w *world) run(setups ...func(*loop.Loop)) {
	var specs []loop.Spec
	for i, setup := range setups {
		specs = append(specs, loop.Spec{Name: fmt.Sprint("loop-", i), Setup: setup})
	}
	quiet := klog.NewContext(w.t.Context(), klog.Logger{})
	manager, err := loop.NewManager(quiet, specs, host.Config{Cluster: stubserver.Server(w.serve).Connect(w.t), Clock: clock.RealClock{}, Metrics: w.registry})
	w.must(err)
	ctx, cancel := context.WithCancel(context.Background())
	var leading sync.WaitGroup
	leading.Go(func() { manager.Lead(ctx, time.Time{}, "") })
	w.t.Cleanup(func() {
		cancel()
		leading.Wait()
		w.must(manager.Close())
	})
	synctest.Wait()
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) expect(holds bool, format string, args ...any) {
	w.t.Helper()
	if !holds {
		w.t.Fatalf(format, args...)
	}
}

func (w *world) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (w *world) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

func (w *world) intercept(a admission) { w.locked(func() { w.admit = a }) }

// hang holds the requests that match for 30 seconds and then fails them, as a dead webhook does.
func hang(match func(request) bool) admission {
	return func(r request) (*http.Response, error) {
		if !match(r) {
			return nil, nil
		}
		timing.Sleep(r.Context(), 30*time.Second)
		return stubserver.Failure(http.StatusInternalServerError, "InternalError", `failed calling webhook "dead"`)
	}
}

// refuse denies the requests that match, in other words each time.
func refuse(match func(request) bool) admission {
	var refusals atomic.Int32
	return func(r request) (*http.Response, error) {
		if !match(r) {
			return nil, nil
		}
		return stubserver.Failure(http.StatusForbidden, "Forbidden", fmt.Sprint(`admission webhook "strict" denied request `, refusals.Add(1)))
	}
}

func (r request) writes() bool { return r.Method != http.MethodGet && r.resource != "events" }

// inSlow matches the writes in the namespaces whose names begin with "slow".
func inSlow(r request) bool { return r.writes() && strings.HasPrefix(r.namespace, "slow") }

func (w *world) offer(resources ...string) {
	for _, resource := range resources {
		w.offers = append(w.offers, offerOf(resource))
	}
}

func offerOf(resource string) fields {
	return fields{
		"resource": resource, "responseKind": fields{"kind": resource}, "scope": "Namespaced",
		"verbs": []string{"list", "watch", "delete", "deletecollection"},
	}
}

// put creates an object, or merges fields into it. The text is the inside of a YAML map.
func (w *world) put(resource, namespace, name, format string, args ...any) {
	w.t.Helper()
	var patch fields
	w.must(yaml.Unmarshal(fmt.Appendf(nil, "{"+format+"}", args...), &patch))
	at := ref{resource, namespace, name}
	w.locked(func() { w.store(at, merge(w.objects[at], patch)) })
}

func (w *world) remove(resource, namespace, name string) {
	w.locked(func() { w.store(ref{resource, namespace, name}, nil) })
}

// shows reports whether an object exists, and its JSON holds a text.
func (w *world) shows(resource, namespace, name, text string) (holds bool) {
	w.locked(func() {
		o := w.objects[ref{resource, namespace, name}]
		encoded, _ := json.Marshal(o)
		holds = o != nil && strings.Contains(string(encoded), text)
	})
	return holds
}

func (w *world) exists(resource, namespace, name string) bool {
	return w.shows(resource, namespace, name, "")
}

func (w *world) count(resource string) (n int) {
	w.locked(func() {
		for at := range w.objects {
			if at.resource == resource {
				n++
			}
		}
	})
	return n
}

// during returns the requests of a span of time, each as "verb resource", without watches, discovery and Events.
func (w *world) during(d time.Duration) map[string]int {
	w.locked(func() { w.requests = nil })
	w.pass(d)
	counts := map[string]int{}
	w.locked(func() {
		for _, r := range w.requests {
			if r.verb != "watch" && r.resource != "" && r.resource != "events" {
				counts[r.verb+" "+r.resource]++
			}
		}
	})
	return counts
}

// warned returns the distinct warnings so far.
func (w *world) warned() (all []string) {
	w.locked(func() { all = slices.Compact(slices.Sorted(slices.Values(w.warnings))) })
	return all
}

// expectNoAlarm checks that no pass has counted as a failure of its loop.
func (w *world) expectNoAlarm() {
	w.t.Helper()
	families, err := w.registry.Gather()
	w.must(err)
	series := 0
	for _, family := range families {
		for _, m := range family.GetMetric() {
			if family.GetName() == "minikcm_loop_passes_total" && m.GetLabel()[1].GetValue() == "error" {
				series++
				w.expect(m.GetCounter().GetValue() == 0, "passes have failed: %v", m)
			}
		}
	}
	w.expect(series > 0, "no passes are counted")
}

// merge returns a patched copy. Conditions are merged by their type, as by a strategic patch.
func merge(base, patch fields) fields {
	merged := fields{}
	maps.Copy(merged, base)
	for name, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(merged, name)
		case fields:
			known, _ := base[name].(fields)
			merged[name] = merge(known, value)
		case []any:
			known, _ := base[name].([]any)
			kept := slices.DeleteFunc(slices.Clone(known), func(old any) bool {
				return name != "conditions" || slices.ContainsFunc(value, func(c any) bool { return c.(fields)["type"] == old.(fields)["type"] })
			})
			merged[name] = append(kept, value...)
		default:
			merged[name] = value
		}
	}
	return merged
}

func (w *world) version() string { return fmt.Sprint(len(w.history) + 1) }

// store needs the lock. With nil, it removes the object.
func (w *world) store(at ref, o fields) fields {
	kind := "MODIFIED"
	if o == nil {
		kind, o = "DELETED", w.objects[at]
	}
	u := unstructured.Unstructured{Object: merge(nil, o)}
	u.SetNamespace(at.namespace)
	u.SetName(at.name)
	u.SetUID(types.UID(at.namespace + "." + at.name))
	u.SetResourceVersion(fmt.Sprint(len(w.history) + 2))
	if w.objects[at] == nil {
		u.SetCreationTimestamp(metav1.Now())
	}
	w.objects[at] = u.Object
	if kind == "DELETED" {
		delete(w.objects, at)
	}
	w.history = append(w.history, change{at, fields{"type": kind, "object": u.Object}})
	close(w.changed)
	w.changed = make(chan struct{})
	return u.Object
}

func parse(r *http.Request) request {
	parsed := request{Request: r}
	parts := strings.Split(r.URL.Path, "/")[1:]
	parts = parts[min(map[string]int{"api": 2, "apis": 3}[parts[0]], len(parts)):]
	if len(parts) > 2 && parts[0] == "namespaces" && parts[2] != "status" && parts[2] != "finalize" {
		parsed.namespace, parts = parts[1], parts[2:]
	}
	parts = append(parts, "", "", "")
	parsed.resource, parsed.name, parsed.subresource = parts[0], parts[1], parts[2]
	parsed.verb = strings.ToLower(r.Method)
	switch {
	case r.URL.Query().Has("watch"):
		parsed.verb = "watch"
	case parsed.name == "" && r.Method == http.MethodGet:
		parsed.verb = "list"
	case parsed.name == "" && r.Method == http.MethodDelete:
		parsed.verb = "deletecollection"
	}
	if r.Body != nil {
		_ = json.NewDecoder(r.Body).Decode(&parsed.body) // Reads have none.
	}
	return parsed
}

func reply(o fields) (*http.Response, error) {
	body, _ := json.Marshal(o)
	return stubserver.Reply(http.StatusOK, string(body))
}

func (w *world) serve(raw *http.Request) (*http.Response, error) {
	r := parse(raw)
	var admit admission
	w.locked(func() { admit, w.requests = w.admit, append(w.requests, r) })
	if admit != nil {
		if response, err := admit(r); response != nil || err != nil {
			return response, err
		}
	}
	if r.verb == "watch" {
		return stubserver.Stream(raw, func(out io.Writer) error { return w.watch(raw.Context(), r, out) })
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case raw.URL.Path == "/api":
		return reply(fields{"kind": "APIGroupDiscoveryList", "items": []fields{{"versions": []fields{{"version": "v1", "resources": w.offers}}}}})
	case raw.URL.Path == "/apis":
		return reply(fields{"kind": "APIGroupDiscoveryList", "items": w.groups})
	case raw.URL.Path == "/version":
		return reply(fields{"minor": "37"})
	case r.resource == "events":
		if r.body["type"] == "Warning" {
			w.warnings = append(w.warnings, fmt.Sprint(r.body["involvedObject"].(fields)["name"], ": ", r.body["reason"]))
		}
		return reply(r.body)
	case r.verb == "list", r.verb == "deletecollection":
		return w.serveCollection(r)
	case r.verb == "post":
		r.name = r.body["metadata"].(fields)["name"].(string)
		return reply(w.store(r.ref, r.body))
	default:
		return w.serveObject(r)
	}
}

func (r request) covers(at ref) bool {
	return at.resource == r.resource && (r.namespace == "" || r.namespace == at.namespace)
}

// serveCollection ignores selectors.
func (w *world) serveCollection(r request) (*http.Response, error) {
	items := []fields{}
	for at, o := range w.objects {
		if !r.covers(at) {
			continue
		}
		items = append(items, o)
		if r.verb == "deletecollection" {
			w.store(at, nil)
		}
	}
	return reply(fields{"metadata": fields{"resourceVersion": w.version()}, "items": items})
}

func (w *world) serveObject(r request) (*http.Response, error) {
	stored := w.objects[r.ref]
	read, _, _ := unstructured.NestedString(r.body, "metadata", "resourceVersion")
	switch {
	case stored == nil:
		const absent = `{"kind":"Status","status":"Failure","code":404,"reason":"NotFound","details":{"name":%q}}`
		return stubserver.Reply(http.StatusNotFound, fmt.Sprintf(absent, r.name))
	case read != "" && read != stored["metadata"].(fields)["resourceVersion"]:
		return stubserver.Failure(http.StatusConflict, "Conflict", "it has changed")
	case r.verb == "get":
		return reply(stored)
	case r.verb == "delete", r.subresource == "finalize":
		return reply(w.store(r.ref, nil))
	case r.verb == "patch":
		return reply(w.store(r.ref, merge(stored, r.body)))
	default:
		return reply(w.store(r.ref, r.body))
	}
}

func (w *world) watch(ctx context.Context, r request, out io.Writer) error {
	var version int
	if _, err := fmt.Sscan(r.URL.Query().Get("resourceVersion"), &version); err != nil {
		return err
	}
	for next := version - 1; ; {
		var news []change
		var changed chan struct{}
		w.locked(func() { news, next, changed = w.history[next:], len(w.history), w.changed })
		for _, c := range news {
			if !r.covers(c.ref) {
				continue
			}
			if err := json.NewEncoder(out).Encode(c.event); err != nil {
				return err
			}
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
