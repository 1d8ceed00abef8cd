// Package memserver is a Kubernetes API server in memory. It is an [http.RoundTripper], so it opens no socket and works on virtual time.
//
// It has the storage rules that controllers depend on: resourceVersions and conflicts, preconditions, generations,
// finalizers, graceful deletion, Bindings, the subresources status, scale, approval and finalize, the three kinds of patch, selectors, paged lists,
// watches and discovery. One contract test, in test/scenarios/memserver, holds it and a real kube-apiserver to the same answers.
//
// It does not do the following:
//
//   - It applies no defaults, and validates only metadata.
//   - It has no authentication, authorization or admission, except that a terminating namespace takes no new objects.
//     A namespace need not exist.
//   - It speaks only JSON, serves one version of each resource, and has no dry run or eviction.
//   - It keeps no managedFields, and takes a server-side apply for a merge patch of an object that exists.
//   - A field selector may name any field, and a watch sends no bookmarks.
//   - It never compacts, so its memory grows with every write.
package memserver

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/minikcm/minikcm/internal/base/signal"
	"github.com/minikcm/minikcm/loop/meta"
)

// Object is a stored object. Those that the server hands out must not be changed.
type Object = *unstructured.Unstructured

// Server holds one cluster's objects. It is safe for concurrent use.
type Server struct {
	// BeforeDelivery, unless it is nil, is called before a watch sends a change, and may delay that. Set it before the first request.
	BeforeDelivery func(context.Context, Change)

	mu          sync.Mutex
	minor       int
	types       map[schema.GroupResource]Type
	unavailable map[schema.GroupVersion]bool
	objects     map[schema.GroupResource]map[meta.Key]Object
	history     []Change
	changed     signal.Broadcast
}

// New returns a server with no objects, which serves the given types and reports itself as Kubernetes 1.minor.
func New(minor int, types ...Type) *Server {
	s := &Server{
		minor: minor, types: map[schema.GroupResource]Type{}, unavailable: map[schema.GroupVersion]bool{},
		objects: map[schema.GroupResource]map[meta.Key]Object{},
	}
	for _, t := range types {
		s.Serve(t)
	}
	return s
}

// RoundTrip answers one request. Its error is always nil: failures are answers with a Status.
func (s *Server) RoundTrip(raw *http.Request) (*http.Response, error) {
	r, err := Parse(raw)
	if err != nil {
		return Failure(err), nil
	}
	if r.Verb == "watch" {
		return s.watch(raw.Context(), r), nil
	}
	if r.Resource.Empty() {
		return s.describe(raw.URL.Path), nil
	}
	result, err := s.Do(r)
	if err != nil {
		return Failure(err), nil
	}
	return result.Response(r), nil
}

// CloseIdleConnections does nothing. client-go warns of a transport that lacks it.
func (*Server) CloseIdleConnections() {}

// Result is the outcome of a request that has succeeded.
type Result struct {
	// Before is the object as it was stored, for a request that changes one.
	Before Object
	// After is the answer: an object, a Scale or a list.
	After Object
}

// Do carries out any request for a resource except a watch.
func (s *Server) Do(r Request) (Result, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Verb == "create" && r.Resource == bindings {
		return s.bind(r)
	}
	t, err := s.typeFor(r)
	if err != nil {
		return Result{}, err
	}
	switch r.Verb {
	case "list":
		return s.list(t, r)
	case "deletecollection":
		return s.deleteCollection(t, r)
	case "create":
		return s.create(t, r)
	}
	stored := s.objects[r.Resource][r.Key]
	if stored == nil {
		return Result{}, apierrors.NewNotFound(r.Resource, r.Name)
	}
	switch {
	case r.Subresource == "scale":
		return s.scale(t, stored, r)
	case r.Verb == "get":
		return Result{After: stored}, nil
	case r.Verb == "delete":
		return s.delete(t, stored, r)
	default:
		return s.update(t, stored, r)
	}
}

// Response encodes the result in the form that the request asks for.
func (result Result) Response(r Request) *http.Response {
	code := http.StatusOK
	if r.Verb == "create" {
		code = http.StatusCreated
	}
	return respond(code, r.present(result.After))
}

// Failure is the answer that reports an error. One that has no Status of its own is an internal error.
func Failure(err error) *http.Response {
	status := statusOf(err)
	response := respond(int(status.Code), status)
	if status.Details != nil && status.Details.RetryAfterSeconds > 0 {
		response.Header.Set("Retry-After", strconv.Itoa(int(status.Details.RetryAfterSeconds)))
	}
	return response
}

func statusOf(err error) metav1.Status {
	known, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		known = apierrors.NewInternalError(err)
	}
	status := known.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	return status
}

func respond[T any](code int, value T) *http.Response {
	body, err := json.Marshal(value)
	if err != nil {
		return Failure(err)
	}
	return &http.Response{StatusCode: code, Header: jsonHeader(), Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body))}
}

func jsonHeader() http.Header { return http.Header{"Content-Type": {"application/json"}} }
