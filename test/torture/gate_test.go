package torture

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/scene"
	"github.com/minikcm/minikcm/test/torture/witness"
)

// A gate sees each request of one manager. It strikes writes, and holds or expires watches.
type gate struct {
	rig      *rig
	watching sync.Map    // the resources that the manager has watched
	holds    sync.Map    // resource -> *hold
	expired  sync.Map    // the watches whose next attempt is told that it is too late
	cutOff   atomic.Bool // from the Lease
	standing atomic.Bool // it has asked about the Lease
	deletes  deletes
}

type forwarder = func(http.ResponseWriter)

func (g *gate) serve(w http.ResponseWriter, r *http.Request, forward forwarder) {
	defer g.deletes.note(r)()
	switch at := r.URL.Path; {
	case g.rig.isAway(at):
		scene.Refuse(w, http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable)
	case strings.Contains(at, "/kube-system/leases"):
		g.election(w, r, forward)
	case r.URL.Query().Get("watch") == "true":
		g.watch(w, r, forward)
	case r.Method == http.MethodGet, strings.HasSuffix(at, "reviews"), strings.Contains(at, "/kube-system/serviceaccounts"):
		forward(w)
	default:
		g.write(w, r, forward)
	}
}

func (g *gate) election(w http.ResponseWriter, r *http.Request, forward forwarder) {
	g.standing.Store(true)
	switch {
	case g.cutOff.Load():
		<-r.Context().Done()
	case r.Method == http.MethodGet:
		forward(w)
	default:
		relay(w, forward, func() { g.rig.leader.Store(g) })
	}
}

// relay calls succeeded before the manager can learn that its request did.
func relay(w http.ResponseWriter, forward forwarder, succeeded func()) {
	reply := httptest.NewRecorder()
	if forward(reply); reply.Code < http.StatusMultipleChoices {
		succeeded()
	}
	for name, values := range reply.Header() {
		w.Header()[name] = values
	}
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w)
}

func (g *gate) write(w http.ResponseWriter, r *http.Request, forward forwarder) {
	if leader := g.rig.leader.Load(); leader != nil && leader != g {
		g.rig.report("a manager that does not lead sent %s %s", r.Method, r.URL.Path)
	}
	// Events repeat for as long as their cause lasts, and nothing depends on them.
	if strings.Contains(r.URL.Path, "/events") && r.Method != http.MethodDelete {
		forward(w)
		return
	}
	g.rig.last.Store(&write{r.Method + " " + r.URL.Path, time.Now()})
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // Its sender has gone.
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	name := witness.TrialIn([]byte(r.URL.Path), body)
	if _, rest, ok := strings.Cut(r.URL.Path, "/volumeattachments/"); ok {
		name = g.rig.witness.TrialOf("volumeattachments", rest)
	}
	if r.Method == http.MethodDelete && strings.Contains(account(r), "generic-garbage-collector") {
		forward = g.blaming(name, path.Base(r.URL.Path), forward)
	}
	if tr, ok := g.rig.trials.Load(name); ok {
		tr.(*trial).script.meet(w, r, g, forward)
	} else {
		forward(w)
	}
}

// account returns the claims of the request's token, among which is the account's name.
func account(r *http.Request) string {
	_, rest, _ := strings.Cut(r.Header.Get("Authorization"), ".")
	payload, _, _ := strings.Cut(rest, ".")
	claims, _ := base64.RawURLEncoding.DecodeString(payload)
	return string(claims)
}

// blaming tells the witness which deletions are the garbage collector's.
func (g *gate) blaming(trial, name string, forward forwarder) forwarder {
	return func(w http.ResponseWriter) {
		after, errBefore := g.rig.witness.Sync()
		relay(w, forward, func() {
			if until, err := g.rig.witness.Sync(); errors.Join(errBefore, err) == nil {
				g.rig.witness.Collected(trial, name, after, until)
			}
		})
	}
}

type hold struct {
	over    chan struct{}
	expires bool
}

// hold keeps back a resource's events. They are then delivered or, with expire, lost with their watch.
func (g *gate) hold(resource string, expire bool) (release func()) {
	h := &hold{make(chan struct{}), expire}
	g.holds.Store(resource, h)
	return sync.OnceFunc(func() {
		g.holds.Delete(resource)
		close(h.over)
	})
}

func (g *gate) watch(w http.ResponseWriter, r *http.Request, forward forwarder) {
	resource, query := path.Base(r.URL.Path), r.URL.Query()
	id := r.URL.Path + query.Get("fieldSelector") + query.Get("labelSelector")
	g.watching.Store(resource, true)
	if _, expired := g.expired.LoadAndDelete(id); expired {
		scene.Refuse(w, http.StatusGone, metav1.StatusReasonExpired)
		return
	}
	forward(heldWriter{w, func() error {
		h, held := g.holds.Load(resource)
		if !held {
			return nil
		}
		select {
		case <-r.Context().Done():
		case <-h.(*hold).over:
		}
		if !h.(*hold).expires {
			return nil
		}
		g.expired.Store(id, true)
		return errors.New("the watch has expired")
	}})
}

type heldWriter struct {
	http.ResponseWriter
	admit func() error
}

func (w heldWriter) Write(p []byte) (int, error) {
	if err := w.admit(); err != nil {
		return 0, err
	}
	return w.ResponseWriter.Write(p)
}

func (w heldWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
