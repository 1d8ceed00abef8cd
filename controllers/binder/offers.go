package binder

import (
	"cmp"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/loop"
)

// offers keeps a free PV for one PVC until that PVC's next pass, when the cache shows what became of it.
// Safety does not rest on this. It keeps PVCs that arrive together from all trying for the same PV.
//
// An offer whose binding has failed is stalled, and the cause may lie with the PVC or with the PV. So other PVCs prefer
// other PVs, but take this one if there is none. The PVC goes on trying for it, whoever else does, and so keeps its back-off.
type offers struct {
	mu    sync.Mutex
	byPVC map[loop.Key]offer
	byPV  map[offer]int // It counts the PVCs that have each offer.
}

// An offer is the zero value for a PVC that has none.
type offer struct {
	volume  string
	stalled bool
}

func (o offer) exclusive() bool { return o.volume != "" && !o.stalled }

// make picks one of the PVs that fit a PVC, or nil. Last is the offer that the PVC's pass began by withdrawing.
func (o *offers) make(pvc loop.Key, fit []*corev1.PersistentVolume, last offer) *corev1.PersistentVolume {
	o.mu.Lock()
	defer o.mu.Unlock()
	retry := func(pv *corev1.PersistentVolume) bool { return last.stalled && last.volume == pv.Name }
	open := func(pv *corev1.PersistentVolume) bool { return o.byPV[offer{volume: pv.Name}] == 0 }
	untried := func(pv *corev1.PersistentVolume) bool {
		return open(pv) && o.byPV[offer{volume: pv.Name, stalled: true}] == 0
	}
	pv := cmp.Or(bestFit(fit, func(pv *corev1.PersistentVolume) bool { return retry(pv) || untried(pv) }), bestFit(fit, open))
	if pv != nil {
		o.set(pvc, offer{volume: pv.Name, stalled: retry(pv)})
	}
	return pv
}

// stall marks a PVC's offer as stalled, and reports whether it was exclusive until now.
func (o *offers) stall(pvc loop.Key) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.set(pvc, offer{volume: o.byPVC[pvc].volume, stalled: true}).exclusive()
}

func (o *offers) withdraw(pvc loop.Key) offer {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.set(pvc, offer{})
}

func (o *offers) to(pvc loop.Key) offer {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.byPVC[pvc]
}

// set replaces a PVC's offer. The caller holds the lock.
func (o *offers) set(pvc loop.Key, next offer) (before offer) {
	if o.byPVC == nil {
		o.byPVC, o.byPV = map[loop.Key]offer{}, map[offer]int{}
	}
	before = o.byPVC[pvc]
	delete(o.byPVC, pvc)
	o.byPV[before]--
	if o.byPV[before] <= 0 {
		delete(o.byPV, before)
	}
	if next.volume != "" {
		o.byPVC[pvc] = next
		o.byPV[next]++
	}
	return before
}
