package binder

import (
	"slices"
	"sync"

	"github.com/minikcm/minikcm/loop"
)

// offers keeps a free volume for one claim until that claim's next pass, when the cache shows what became of it.
// Safety does not rest on this. It keeps claims that arrive together from all trying for the same volume.
type offers struct {
	mu      sync.Mutex
	toClaim map[loop.Key]string
	taken   map[string]bool
}

// make picks the best volume that no other claim is trying for, or nil. It takes the slice apart.
func (o *offers) make(claim *pvc, free []*pv) *pv {
	o.mu.Lock()
	defer o.mu.Unlock()
	v := bestFree(claim, slices.DeleteFunc(free, func(v *pv) bool { return o.taken[v.Name] }))
	if v == nil {
		return nil
	}
	if o.taken == nil {
		o.toClaim, o.taken = map[loop.Key]string{}, map[string]bool{}
	}
	o.toClaim[loop.KeyOf(claim)], o.taken[v.Name] = v.Name, true
	return v
}

func (o *offers) withdraw(claim loop.Key) (volume string, ok bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	volume, ok = o.toClaim[claim]
	delete(o.toClaim, claim)
	delete(o.taken, volume)
	return volume, ok
}
