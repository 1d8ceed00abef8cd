package looptest

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/internal/memserver"
)

// transport stands between the loops and the server. It applies the faults, and records the calls.
type transport struct{ world *World }

// CloseIdleConnections does nothing. client-go warns of a transport that lacks it.
func (transport) CloseIdleConnections() {}

func (t transport) RoundTrip(raw *http.Request) (*http.Response, error) {
	w := t.world
	if _, pattern := w.handlers.Handler(raw); pattern != "" {
		answer := httptest.NewRecorder()
		w.handlers.ServeHTTP(answer, raw.Clone(raw.Context()))
		return answer.Result(), nil
	}
	request, err := memserver.Parse(raw)
	if err != nil {
		return nil, err
	}
	if request.Resource.Empty() {
		return w.server.RoundTrip(raw)
	}

	call := w.recordOf(request)
	f := w.faultFor(call)
	if f.delay > 0 && !timing.Sleep(raw.Context(), f.delay) {
		return nil, raw.Context().Err()
	}
	if request.Verb == "watch" && f.err == nil {
		w.remember(call)
		return w.startWatch(raw)
	}
	result, err := w.carryOut(request, f)
	call.complete(result, err)
	w.remember(call)
	switch {
	case f.loseReply:
		return nil, io.ErrUnexpectedEOF
	case err != nil:
		return memserver.Failure(err), nil
	default:
		return result.Response(request), nil
	}
}

func (w *World) startWatch(raw *http.Request) (*http.Response, error) {
	response, err := w.server.RoundTrip(raw)
	if err != nil || response.StatusCode != http.StatusOK {
		return response, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.watches = append(w.watches, response.Body)
	response.Body = watchBody{response.Body}
	return response, nil
}

// A watchBody that [World.BreakWatches] has closed reads like a connection that was cut.
type watchBody struct{ io.ReadCloser }

func (b watchBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	if errors.Is(err, io.ErrClosedPipe) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func (w *World) carryOut(request memserver.Request, f fault) (memserver.Result, error) {
	if f.err != nil {
		return memserver.Result{}, f.err
	}
	if f.mutation != nil && (request.Verb == "create" || request.Verb == "update") {
		mutated, err := jsonpatch.MergePatch(request.Body, f.mutation)
		if err != nil {
			return memserver.Result{}, err
		}
		request.Body = mutated
	}
	return w.server.Do(request)
}

func (w *World) remember(call *record) {
	w.mu.Lock()
	defer w.mu.Unlock()
	call.time = time.Now()
	w.calls = append(w.calls, call)
}

func (w *World) recordOf(request memserver.Request) *record {
	kind := request.Resource.String()
	if t, known := w.typeAt(request.Resource); known {
		kind = strings.ToLower(t.Kind)
	}
	call := &record{verb: request.Verb, object: objectName{kind, request.Namespace, request.Name}, subresource: request.Subresource}
	_ = json.Unmarshal(request.Body, &call.fields) // A read has no body, and so no fields.
	if request.Verb == "create" {
		call.object.name, _, _ = unstructured.NestedString(call.fields, "metadata", "name")
	}
	return call
}

// complete adds the outcome. The write of an Event becomes a record about the object that the Event names.
func (r *record) complete(result memserver.Result, err error) {
	r.err = err
	if err != nil || r.isRead() || strings.HasPrefix(r.verb, "delete") {
		return
	}
	r.fields = result.After.Object
	if result.Before != nil {
		r.before = result.Before.Object
	}
	if r.object.kind == "event" {
		text := func(path ...string) string {
			value, _, _ := unstructured.NestedString(r.fields, path...)
			return value
		}
		r.verb, r.reason = text("type"), text("reason")
		r.object = objectName{strings.ToLower(text("involvedObject", "kind")), text("involvedObject", "namespace"), text("involvedObject", "name")}
	}
}
