package loop

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/internal/kube"
)

// A key that is backing off is still woken by changes, its own included, and its passes keep its status true.
// The back-off holds for the writes that failed: until the retry is due, they fail again without being sent.

// A write describes a request for the back-off, and for the brake on fights.
type write struct {
	// id is equal for the requests that would meet the same refusal.
	id func() string
	// change says what the request changes. It is nil where a repeat is no sign of a fight.
	change func() any
	// warn sends a warning about the object, unless that does not exist yet.
	warn func(reason, message string)
}

// writeOf describes a request about an object that exists or, if o is nil, about a collection.
func writeOf(r kube.Request, o Object, change func() any) write {
	var uid types.UID
	if o != nil {
		uid = o.GetUID()
	}
	return write{id: func() string { return writeID(r.Method, r.Target, uid) }, change: change}
}

func writeID[S ~string](method string, t kube.Target, detail S) string {
	return strings.Join([]string{method, t.API.Group, t.API.Resource, t.Namespace, t.Name, t.Subresource, string(detail)}, "/")
}

// contentID is equal for bodies that differ only in a generated name.
func contentID(body []byte, name string) string {
	return fmt.Sprintf("%x", sha256.Sum256(bytes.ReplaceAll(body, []byte(name), nil)))
}

// writeLog is what has become of one pass's writes. The pass's lock guards it.
type writeLog struct {
	succeeded bool
	failed    map[string]error
	// repeated is set once a write has failed from memory. The warnings about that have been sent before.
	repeated bool
	warned   bool
	// warnRefused sends a warning about the first object whose write was refused.
	warnRefused func(reason, message string)
}

// attempt calls send, unless the same write has failed and is not due again yet.
func (p *Pass) attempt(w write, send func() error) error {
	if len(p.turn.Refusals) > 0 {
		if err := p.turn.Refusals[w.id()]; err != nil {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.writes.repeated = true
			return err
		}
	}
	err := send()
	p.mu.Lock()
	defer p.mu.Unlock()
	log := &p.writes
	switch {
	case err == nil:
		log.succeeded = true
		if len(log.failed) > 0 {
			delete(log.failed, w.id()) // The loop has found another way.
		}
	case !routine(err):
		if log.failed == nil {
			log.failed = map[string]error{}
		}
		log.failed[w.id()] = kube.Certain(err)
		if log.warnRefused == nil && kube.Refused(err) {
			log.warnRefused = w.warn
		}
	}
	return err
}

// noteWarning records that the loop has warned of something. It reports whether the warning
// would only repeat an earlier one, because a write of this pass has failed from memory.
func (p *Pass) noteWarning() (repeat bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.writes.warned = true
	return p.writes.repeated
}

// warnOfRefusal tells a tenant what the loop itself has not. The pass has ended.
func (p *Pass) warnOfRefusal(cause error) {
	warn := p.writes.warnRefused
	if warn == nil {
		warn = p.warnSubject
	}
	if warn != nil && !p.writes.warned {
		warn("FailedReconcile", fmt.Sprintf("%s cannot go on, and keeps trying: %v", p.loop.spec.Name, cause))
	}
}
