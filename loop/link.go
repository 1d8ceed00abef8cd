package loop

import (
	"context"
	"errors"
	"io"
	"sync"
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// briefGap is the longest interruption of a watch that still counts as unbroken contact.
const briefGap = 3 * time.Second

var errNotListed = errors.New("not listed yet")

// link is the state of an informer's contact with the API server.
type link struct {
	changed func()

	mu     sync.Mutex
	status linkStatus
	downAt time.Time
}

type linkStatus struct {
	up       bool
	served   bool
	err      error     // why it is not up; nil before the first attempt has ended
	upSince  time.Time // the start of unbroken contact
	listedAt time.Time // when the last complete list was asked for
}

func (l *link) get() linkStatus {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.status
}

// problem returns nil while the cache follows the server.
func (l *link) problem() error {
	switch s := l.get(); {
	case s.up:
		return nil
	case s.err != nil:
		return s.err
	default:
		return errNotListed
	}
}

func (l *link) set(change func(s *linkStatus)) {
	l.mu.Lock()
	change(&l.status)
	l.mu.Unlock()
	l.changed()
}

func (l *link) listed(began time.Time) {
	l.set(func(s *linkStatus) { s.listedAt = began })
	l.resumed()
}

func (l *link) resumed() {
	l.set(func(s *linkStatus) {
		if time.Since(l.downAt) > briefGap {
			s.upSince = time.Now()
		}
		s.up, s.served, s.err = true, true, nil
	})
}

func (l *link) unserved() {
	l.set(func(s *linkStatus) { *s = linkStatus{up: true, upSince: time.Now(), listedAt: time.Now()} })
}

func (l *link) fail(err error) {
	l.set(func(s *linkStatus) {
		if s.up {
			l.downAt = time.Time{} // a connection that timed out may have been dead for long
			if noticedAtOnce(err) {
				l.downAt = time.Now()
			}
		}
		s.up, s.err = false, err
	})
}

func noticedAtOnce(err error) bool {
	return errors.Is(err, errEndedEarly) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) ||
		apierrors.IsResourceExpired(err)
}

// broadcast lets goroutines wait until a condition holds.
type broadcast struct {
	mu   sync.Mutex
	next chan struct{}
}

func (b *broadcast) announce() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}

// await checks holds after each announcement, and reports whether it came true before ctx ended.
func (b *broadcast) await(ctx context.Context, holds func() bool) bool {
	for ctx.Err() == nil {
		b.mu.Lock()
		if b.next == nil {
			b.next = make(chan struct{})
		}
		next := b.next
		b.mu.Unlock()
		if holds() {
			return true
		}
		select {
		case <-next:
		case <-ctx.Done():
		}
	}
	return false
}
