package record

import (
	"hash/maphash"
	"sync"
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// A root is remembered until mostInEra others have followed it, or for longestEra, whichever is shorter.
	mostInEra, longestEra = 100_000, time.Hour
	// answerPatience bounds the wait for the answer to a cause's own write.
	answerPatience = time.Second
)

// Deleted is the generation that stands for an object's deletion.
const Deleted = -1

// Origins remembers the root cause of each deletion and each change of a spec that this process has made for a reason.
// A write that follows from one of those has the same root. The zero value is ready to use.
//
// It holds a hash and a shared pointer for each, so a cascade of 50,000 objects costs about two megabytes.
type Origins struct {
	mu              sync.Mutex
	seed            maphash.Seed
	recent, earlier map[uint64]unique.Handle[Cause]
	eraBegan        time.Time
	inFlight        map[types.UID]chan struct{}
}

type change struct {
	uid        types.UID
	generation int64
}

// Begin says that writes to some objects are on their way. Call end when their roots have been noted, or when they have failed.
func (o *Origins) Begin(uids ...types.UID) (end func()) {
	answered := make(chan struct{})
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.inFlight == nil {
		o.inFlight = map[types.UID]chan struct{}{}
	}
	for _, uid := range uids {
		o.inFlight[uid] = answered
	}
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		for _, uid := range uids {
			if o.inFlight[uid] == answered {
				delete(o.inFlight, uid)
			}
		}
		if len(o.inFlight) == 0 {
			o.inFlight = nil // A map never shrinks.
		}
		close(answered)
	}
}

// Await waits for the answer to a write to an object, if one is on its way. A watch can show a write, and other loops act on it, before that.
func (o *Origins) Await(uid types.UID) {
	o.mu.Lock()
	answered := o.inFlight[uid]
	o.mu.Unlock()
	if answered == nil {
		return
	}
	select {
	case <-answered:
	case <-time.After(answerPatience):
	}
}

// Note remembers why an object has got a generation, or has been [Deleted].
func (o *Origins) Note(uid types.UID, generation int64, root Cause) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.recent == nil {
		o.seed = maphash.MakeSeed()
	}
	if len(o.recent) >= mostInEra || time.Since(o.eraBegan) > longestEra {
		o.earlier, o.recent, o.eraBegan = o.recent, map[uint64]unique.Handle[Cause]{}, time.Now()
	}
	o.recent[maphash.Comparable(o.seed, change{uid, generation})] = unique.Make(root)
}

// Root returns what Note was told.
func (o *Origins) Root(uid types.UID, generation int64) (root Cause, known bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.recent == nil {
		return root, false
	}
	key := maphash.Comparable(o.seed, change{uid, generation})
	for _, era := range [...]map[uint64]unique.Handle[Cause]{o.recent, o.earlier} {
		if handle, found := era[key]; found {
			return handle.Value(), true
		}
	}
	return root, false
}
