package informer

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
)

// briefGap is the longest interruption of a watch that still counts as unbroken contact.
const briefGap = 3 * time.Second

// ErrNotListed is the problem of a cache whose first list has neither ended nor failed.
var ErrNotListed = errors.New("not listed yet")

// health is the state of an informer's contact with the API server.
type health struct {
	changed func()

	mu     sync.Mutex
	status status
	// inTouchAt is, while the watch is down, the last time at which the server was known to be there.
	inTouchAt time.Time
}

type status struct {
	up       bool
	served   bool
	err      error     // why it is not up; nil before the first attempt has ended
	upSince  time.Time // the start of unbroken contact
	listedAt time.Time // when the last complete list was asked for
}

func (h *health) get() status {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.status
}

// problem returns nil while the cache follows the server.
func (h *health) problem() error {
	switch s := h.get(); {
	case s.up:
		return nil
	case s.err != nil:
		return s.err
	default:
		return ErrNotListed
	}
}

func (h *health) set(change func(s *status)) {
	h.mu.Lock()
	change(&h.status)
	h.mu.Unlock()
	h.changed()
}

func (h *health) listed(began time.Time) {
	h.set(func(s *status) { s.listedAt = began })
	h.resumed()
}

func (h *health) resumed() {
	h.set(func(s *status) {
		if !s.up && time.Since(h.inTouchAt) > briefGap {
			s.upSince = time.Now()
		}
		s.up, s.served, s.err = true, true, nil
	})
}

// appeared records that a resource which was not served has begun to send its first list. Its handlers then find it served,
// and their loops hold their writes back until the list is complete.
func (h *health) appeared() {
	if s := h.get(); s.up && !s.served {
		h.set(func(s *status) { s.up, s.served = false, true })
	}
}

func (h *health) unserved() {
	h.set(func(s *status) {
		if !s.up {
			s.upSince = time.Now()
		}
		s.up, s.served, s.err, s.listedAt = true, false, nil, time.Now()
	})
}

// fail records that the cache is cut off, and that the next attempt comes after a pause.
func (h *health) fail(err error, pause time.Duration) {
	h.set(func(s *status) {
		switch inTouch := s.up || time.Since(h.inTouchAt) <= briefGap; {
		case inTouch && apierrors.IsTooManyRequests(err): // A server that throttles is there, and it has asked for the pause.
			h.inTouchAt = time.Now().Add(pause)
		case s.up && timedOut(err): // The connection may have been dead for long.
			h.inTouchAt = time.Time{}
		case s.up:
			h.inTouchAt = time.Now()
		}
		s.up, s.err = false, err
	})
}

func timedOut(err error) bool {
	network, isNetwork := errors.AsType[net.Error](err)
	return isNetwork && network.Timeout() || errors.Is(err, context.DeadlineExceeded) || utilnet.IsHTTP2ConnectionLost(err) ||
		apierrors.IsTimeout(err)
}
