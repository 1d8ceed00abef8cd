package binder

import (
	"cmp"
	"sync"

	"github.com/minikcm/minikcm/loop"
)

// offers keeps a free volume for one claim until that claim's next pass, when the cache shows what became of it.
// Safety does not rest on this. It keeps claims that arrive together from all trying for the same volume.
//
// An offer whose binding has failed is stalled, and the cause may lie with the claim or with the volume. So other claims prefer
// other volumes, but take this one if there is none. The claim goes on trying for it, whoever else does, and so keeps its back-off.
type offers struct {
	mu       sync.Mutex
	byClaim  map[loop.Key]offer
	byVolume map[offer]int // how many claims have each
}

// An offer is the zero value for a claim that has none.
type offer struct {
	volume  string
	stalled bool
}

func (o offer) exclusive() bool { return o.volume != "" && !o.stalled }

// make picks one of the volumes that fit a claim, or nil. Last is the offer that the claim's pass began by withdrawing.
func (o *offers) make(claim loop.Key, fit []*pv, last offer) *pv {
	o.mu.Lock()
	defer o.mu.Unlock()
	retry := func(v *pv) bool { return last.stalled && last.volume == v.Name }
	open := func(v *pv) bool { return o.byVolume[offer{volume: v.Name}] == 0 }
	untried := func(v *pv) bool { return open(v) && o.byVolume[offer{volume: v.Name, stalled: true}] == 0 }
	v := cmp.Or(tightest(fit, func(v *pv) bool { return retry(v) || untried(v) }), tightest(fit, open))
	if v != nil {
		o.set(claim, offer{volume: v.Name, stalled: retry(v)})
	}
	return v
}

// stall reports whether the claim's offer was exclusive until now.
func (o *offers) stall(claim loop.Key) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.set(claim, offer{volume: o.byClaim[claim].volume, stalled: true}).exclusive()
}

func (o *offers) withdraw(claim loop.Key) offer {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.set(claim, offer{})
}

func (o *offers) to(claim loop.Key) offer {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.byClaim[claim]
}

// set needs the lock.
func (o *offers) set(claim loop.Key, next offer) (before offer) {
	if o.byClaim == nil {
		o.byClaim, o.byVolume = map[loop.Key]offer{}, map[offer]int{}
	}
	before = o.byClaim[claim]
	delete(o.byClaim, claim)
	o.byVolume[before]--
	if o.byVolume[before] <= 0 {
		delete(o.byVolume, before)
	}
	if next.volume != "" {
		o.byClaim[claim] = next
		o.byVolume[next]++
	}
	return before
}
