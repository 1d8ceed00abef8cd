package memserver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
)

// filter returns the test for the objects that a request for a collection is about. Nil passes no such test.
func (r Request) filter() (func(Object) bool, error) {
	byLabel, labelErr := labels.Parse(r.Query.Get("labelSelector"))
	byField, fieldErr := fields.ParseSelector(r.Query.Get("fieldSelector"))
	if err := errors.Join(labelErr, fieldErr); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	return func(o Object) bool {
		if o == nil || r.Namespace != "" && o.GetNamespace() != r.Namespace {
			return false
		}
		values := fields.Set{}
		for _, requirement := range byField.Requirements() {
			if value, found, _ := unstructured.NestedFieldNoCopy(o.Object, strings.Split(requirement.Field, ".")...); found {
				values[requirement.Field] = fmt.Sprint(value)
			}
		}
		return byField.Matches(values) && byLabel.Matches(labels.Set(o.GetLabels()))
	}, nil
}

// A continue token is the list's revision and the number of objects on its earlier pages.
const continueFormat = "%d/%d"

func (s *Server) list(t Type, r Request) (Result, error) {
	selected, err := r.filter()
	if err != nil {
		return Result{}, err
	}
	revision, skip := s.revision(), uint(0)
	if token := r.Query.Get("continue"); token != "" {
		if _, err := fmt.Sscanf(token, continueFormat, &revision, &skip); err != nil {
			return Result{}, apierrors.NewBadRequest("the continue token is not valid")
		}
	}
	objects := slices.DeleteFunc(s.objectsAt(r.Resource, revision), func(o Object) bool { return !selected(o) })
	objects = objects[min(skip, uint(len(objects))):]

	limit, _ := strconv.Atoi(r.Query.Get("limit")) // An absent limit reads as 0, which means none.
	if limit <= 0 || len(objects) <= limit {
		return Result{After: listOf(t, objects, revision)}, nil
	}
	page := listOf(t, objects[:limit], revision)
	page.SetContinue(fmt.Sprintf(continueFormat, revision, int(skip)+limit))
	return Result{After: page}, nil
}

func listOf(t Type, objects []Object, revision int) Object {
	items := make([]any, len(objects))
	for i, o := range objects {
		items[i] = o.Object
	}
	list := &unstructured.Unstructured{Object: map[string]any{"items": items}}
	list.SetGroupVersionKind(t.GroupVersion().WithKind(t.Kind + "List"))
	list.SetResourceVersion(strconv.Itoa(revision))
	return list
}

// A watcher streams the changes that one request is about.
type watcher struct {
	server   *Server
	request  Request
	selected func(Object) bool
	// pending is what has yet to be looked at. It ends with the change that made revision.
	pending  []Change
	revision int
}

func (s *Server) watch(ctx context.Context, r Request) *http.Response {
	w, err := s.newWatcher(r)
	if err != nil {
		return Failure(err)
	}
	body, out := io.Pipe()
	// A write to the pipe waits for a reader, so it has to be ended if the client goes without closing the body.
	stopClosing := context.AfterFunc(ctx, func() { out.CloseWithError(ctx.Err()) })
	go func() {
		defer stopClosing()
		out.CloseWithError(cmp.Or(w.run(ctx, json.NewEncoder(out)), ctx.Err()))
	}()
	return &http.Response{StatusCode: http.StatusOK, Header: jsonHeader(), Body: body, ContentLength: -1}
}

func (s *Server) newWatcher(r Request) (*watcher, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.typeFor(r); err != nil {
		return nil, err
	}
	selected, err := r.filter()
	if err != nil {
		return nil, err
	}
	w := &watcher{server: s, request: r, selected: selected}
	from := cmp.Or(r.Query.Get("resourceVersion"), "0")
	w.revision, err = strconv.Atoi(from)
	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the resourceVersion %q is no number", from))
	}
	if w.revision == 0 { // A watch from no particular version begins with the objects that exist.
		w.revision = s.revision()
		for _, o := range s.objectsAt(r.Resource, w.revision) {
			w.pending = append(w.pending, Change{Resource: r.Resource, Revision: w.revision, Time: time.Now(), After: o})
		}
	}
	return w, nil
}

// run returns when the watch has timed out, its client has gone, or its resource is no longer served.
func (w *watcher) run(ctx context.Context, out *json.Encoder) error {
	if seconds, _ := strconv.Atoi(w.request.Query.Get("timeoutSeconds")); seconds > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(seconds)*time.Second)
		defer cancel()
	}
	for w.awaitChanges(ctx) {
		for _, c := range w.pending {
			eventType, o := w.eventFor(c)
			if o == nil {
				continue
			}
			if delay := w.server.BeforeDelivery; delay != nil {
				delay(ctx, c)
			}
			if ctx.Err() != nil {
				return nil
			}
			if err := out.Encode(map[string]any{"type": eventType, "object": w.request.present(o)}); err != nil {
				return err
			}
		}
		w.pending = nil
	}
	return nil
}

// awaitChanges fills pending. It returns false if the watch is to end.
func (w *watcher) awaitChanges(ctx context.Context) bool {
	s, served := w.server, true
	return s.changed.Await(ctx, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		_, err := s.typeFor(w.request)
		served = err == nil
		w.pending = append(w.pending, s.changesAfter(w.revision)...)
		w.revision = max(w.revision, s.revision())
		return !served || len(w.pending) > 0
	}) && served
}

// eventFor returns no object if the change does not concern the watch. An object that stops matching the selectors counts as deleted.
func (w *watcher) eventFor(c Change) (watch.EventType, Object) {
	if c.Resource != w.request.Resource {
		return "", nil
	}
	switch was, is := w.selected(c.Before), w.selected(c.After); {
	case was && is:
		return watch.Modified, c.After
	case is:
		return watch.Added, c.After
	case was:
		last := c.Before.DeepCopy()
		last.SetResourceVersion(strconv.Itoa(c.Revision))
		return watch.Deleted, last
	default:
		return "", nil
	}
}
