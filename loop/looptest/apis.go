package looptest

import (
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/minikcm/minikcm/internal/memserver"
	"github.com/minikcm/minikcm/loop"
)

// Serve adds a custom resource, with generations and the subresources status and scale. Its scale's selector is status.selector.
// For a kind that was withdrawn, it brings that back. Loops notice within 30 seconds, or at once if the test also adds a CustomResourceDefinition.
func (w *World) Serve(api loop.API) {
	w.mu.Lock()
	t, known := w.types[strings.ToLower(api.Kind)]
	w.mu.Unlock()
	if !known || t.API != api {
		t = memserver.Type{API: api, Subresources: []string{"status", "scale"}, Generations: true}
	}
	w.serve(t)
}

func (w *World) serve(t memserver.Type) {
	w.server.Serve(t)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.types[strings.ToLower(t.Kind)] = t
}

// Withdraw stops serving a kind, such as "resourceclaim".
func (w *World) Withdraw(kind string) {
	w.tester.Helper()
	w.server.Withdraw(w.typeOf(kind).GroupResource())
}

// SetAvailable takes an aggregated API down or brings it back. While it is down, discovery marks it as stale and its requests get 503.
func (w *World) SetAvailable(api schema.GroupVersion, available bool) {
	w.server.SetAvailable(api, available)
}

// SetRelease makes the server report itself as Kubernetes 1.minor. It serves the same kinds and fields as before.
func (w *World) SetRelease(minor int) { w.server.SetRelease(minor) }

// Handle answers the requests that match a pattern of [http.ServeMux] in the server's place. It is for
// APIs that store nothing, such as metrics and reviews. Such requests are no calls that a row has to expect.
func (w *World) Handle(pattern string, handler http.HandlerFunc) { w.handlers.Handle(pattern, handler) }

func (w *World) typeOf(kind string) memserver.Type {
	w.tester.Helper()
	w.mu.Lock()
	t, known := w.types[strings.ToLower(kind)]
	w.mu.Unlock()
	if !known {
		w.fatalf("there is no kind %q: add a custom resource with World.Serve", kind)
	}
	return t
}

// typeAt returns the type of a resource, and whether it is known.
func (w *World) typeAt(resource schema.GroupResource) (memserver.Type, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, t := range w.types {
		if t.GroupResource() == resource {
			return t, true
		}
	}
	return memserver.Type{}, false
}
