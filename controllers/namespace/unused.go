package namespace

import (
	"strings"
	"sync"
	"time"

	"github.com/minikcm/minikcm/loop"
)

// Most kinds have no object in the whole cluster. While several namespaces are being emptied, one list shows that for them all.
const (
	// severalNamespaces is the number from which that saves more lists than it costs.
	severalNamespaces = 3
	// unusedFor is how long the answer that a kind has no object serves, and usedFor how long any other answer does.
	unusedFor, usedFor = 2 * time.Second, time.Minute
	// answerPatience is how long a namespace waits for another's list before it makes its own.
	answerPatience = time.Second
)

// unusedKinds holds the latest answer about each kind. It keeps to the real clock, since it orders requests.
type unusedKinds struct {
	mu      sync.Mutex
	answers map[loop.API]*answer
}

type answer struct {
	askedAt time.Time
	done    chan struct{}
	unused  bool // It is set before done is closed.
}

// unusedSince reports whether a list that began after a time has found no object of a kind in any namespace.
func (c *controller) unusedSince(p *loop.Pass, offer loop.Offer, since time.Time) bool {
	// Without a time to settle, a create that was admitted before the deletion could land after the shared list.
	// An extension's server might answer a list of all namespaces with only some of them.
	kubernetesOwn := !strings.Contains(offer.Group, ".") || strings.HasSuffix(offer.Group, ".k8s.io")
	if c.Settle == 0 || !kubernetesOwn || !offer.Allows("list") || c.emptying.Count(true) < severalNamespaces {
		return false
	}
	a, isNew := c.unused.answerAbout(offer.API, since)
	if isNew {
		defer close(a.done)
		found, err := loop.Connect(c.loop, loop.Metadata(offer.API)).LiveList(p, loop.Filter{Limit: 1})
		a.unused = err == nil && len(found) == 0 // After an error, the namespace's own list tells what is wrong.
		return a.unused
	}
	select {
	case <-a.done:
		return a.unused
	case <-time.After(answerPatience):
		return false
	}
}

// answerAbout returns an answer that serves, or a new one that the caller has to fill in.
func (u *unusedKinds) answerAbout(api loop.API, since time.Time) (_ *answer, isNew bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if a := u.answers[api]; a != nil && a.serves(since) {
		return a, false
	}
	if u.answers == nil {
		u.answers = map[loop.API]*answer{}
	}
	u.answers[api] = &answer{askedAt: time.Now(), done: make(chan struct{})}
	return u.answers[api], true
}

func (a *answer) serves(since time.Time) bool {
	select {
	case <-a.done:
		if !a.unused {
			return time.Since(a.askedAt) < usedFor
		}
	default:
	}
	return a.askedAt.After(since) && time.Since(a.askedAt) < unusedFor
}

// forget drops all answers, so that none is kept for a kind that has gone.
func (u *unusedKinds) forget() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.answers = nil
}
