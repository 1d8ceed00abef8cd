package loop

import (
	"strconv"
	"strings"
	"sync"
	"time"
)

// handoverPatience is how long a standby waits to reach the old leader's revision before it compares instead.
const handoverPatience = 200 * time.Millisecond

// handover holds, for each resource, the revision of the last change that a leader saw.
// One that has seen all its own writes leaves it for its successor.
type handover map[string]revision

func (h handover) String() string {
	var pairs []string
	for resource, r := range h {
		pairs = append(pairs, resource+"="+strconv.FormatUint(uint64(r), 10))
	}
	return strings.Join(pairs, ",")
}

func parseHandover(note string) handover {
	h := handover{}
	for pair := range strings.SplitSeq(note, ",") {
		if resource, version, _ := strings.Cut(pair, "="); parseRevision(version) != 0 {
			h[resource] = parseRevision(version)
		}
	}
	return h
}

// catchUp returns a channel that is closed once the cache holds all that was written before this term.
func (i *informer) catchUp() <-chan struct{} {
	m, done := i.manager, make(chan struct{})
	finish := sync.OnceFunc(func() { close(done) })
	if i.link.get().listedAt.After(m.term.began) || !i.link.get().served {
		finish()
		return done
	}
	m.running.Go(func() {
		if r, known := m.term.inherited[i.String()]; known && !i.source.filtered() {
			quick := newDebt(finish)
			i.awaitRevision(quick, r)
			quick.pay()
			select {
			case <-done:
				return
			case <-time.After(handoverPatience):
			}
		}
		if slow := newDebt(finish); i.compare(m.life, slow, nil) {
			slow.pay()
		}
	})
	return done
}
