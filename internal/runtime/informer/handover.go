package informer

import (
	"context"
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

// A Term is one process's time as leader.
type Term struct {
	// Began is zero if no other process can have led before.
	Began time.Time
	// Note is what [Handover] gave the last leader, if that is known.
	Note string
}

// Handover returns the note for the next leader. The caches must hold all that was written in this term and before it.
func Handover(informers []*Informer) string {
	h := handover{}
	for _, i := range informers {
		if !i.source.Filtered() && i.Served() {
			h[i.String()] = max(h[i.String()], i.waits.progress().changed)
		}
	}
	return h.String()
}

// CatchUp returns a channel that is closed once the cache holds all that was written before a term. Only the first call's term counts.
func (i *Informer) CatchUp(term Term) <-chan struct{} {
	i.catchingUp.Do(func() {
		caughtUp := sync.OnceFunc(func() { close(i.caughtUp) })
		if i.health.get().listedAt.After(term.Began) || !i.Served() {
			caughtUp()
			return
		}
		i.factory.Running.Go(func() { i.catchUp(parseHandover(term.Note), caughtUp) })
	})
	return i.caughtUp
}

// AwaitPresent waits until the cache shows all that the API server holds now, and its handlers have run.
func (i *Informer) AwaitPresent(ctx context.Context) error {
	if !i.Served() {
		return nil
	}
	shown := make(chan struct{})
	pending := NewPending(func() { close(shown) })
	if err := i.compareOnce(ctx, pending, nil); err != nil {
		return err
	}
	pending.Done()
	select {
	case <-shown:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (i *Informer) catchUp(inherited handover, caughtUp func()) {
	if r, known := inherited[i.String()]; known && !i.source.Filtered() {
		quick := NewPending(caughtUp)
		i.awaitRevision(quick, r)
		quick.Done()
		select {
		case <-i.caughtUp:
			return
		case <-time.After(handoverPatience):
		}
	}
	slow := NewPending(caughtUp)
	if i.compare(i.factory.Life, slow, nil) {
		slow.Done()
	}
}
