package torture

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/scene"
)

// A blow is what befalls one write.
type blow string

const (
	// The write lands, and no later one of that manager does. To the cluster that is a crash just
	// after it, so one real kill can serve many trials that were each stopped at a write of their own.
	stop blow = "stop"
	// The write lands, and the manager is told of a timeout.
	loseReply blow = "lose-reply"
	// The same, but the timeout takes long enough for a user to act meanwhile.
	stall blow = "stall"
	// The manager is told of a timeout, and the write lands a while later.
	landLate blow = "land-late"

	lateness = 700 * time.Millisecond
)

// A script counts the writes of a trial, and deals a blow to one of them.
type script struct {
	blow blow
	at   int // from 1

	mu       sync.Mutex
	armed    bool
	writes   []string
	stopped  *gate
	inFlight int
	lastAt   time.Time
}

func (s *script) meet(w http.ResponseWriter, r *http.Request, from *gate, forward forwarder) {
	s.mu.Lock()
	if s.stopped == from {
		s.mu.Unlock()
		scene.Refuse(w, http.StatusForbidden, metav1.StatusReasonForbidden)
		return
	}
	var dealt blow
	if s.armed {
		if s.writes = append(s.writes, r.Method+" "+r.URL.Path); len(s.writes) == s.at {
			dealt = s.blow
		}
	}
	if dealt == stop {
		s.stopped = from
	}
	s.inFlight++
	s.mu.Unlock()

	landed := func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.inFlight--
		s.lastAt = time.Now()
	}
	if dealt == "" {
		defer landed()
		forward(w)
		return
	}
	// The write is the API server's from here on, whatever becomes of its sender.
	*r = *r.WithContext(context.WithoutCancel(r.Context()))
	land := func() {
		defer landed()
		forward(httptest.NewRecorder())
	}
	if dealt != landLate {
		if land(); dealt == stall {
			time.Sleep(staleness / 2)
		}
		scene.Refuse(w, http.StatusGatewayTimeout, metav1.StatusReasonTimeout)
		return
	}
	*r = *r.Clone(context.Background())
	time.AfterFunc(lateness, land)
	scene.Refuse(w, http.StatusGatewayTimeout, metav1.StatusReasonTimeout)
}

func (s *script) arm(armed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.armed = armed
}

func (s *script) written() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.writes)
}

func (s *script) struck() bool { return s.at > 0 && len(s.written()) >= s.at }

// quiet reports whether no write has been under way for d.
func (s *script) quiet(d time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.inFlight == 0 && time.Since(s.lastAt) > d
}
