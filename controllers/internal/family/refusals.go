package family

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/minikcm/minikcm/loop"
)

// Refusals remembers for which of an owner's items, such as nodes or indexes, the last write was refused.
// The zero value is empty. It is safe for concurrent use.
type Refusals[T comparable] struct {
	mu     sync.Mutex
	count  int
	latest map[T]int // This is what count was after the item's last refusal.
}

// Note takes the outcome of a write for an item.
func (r *Refusals[T]) Note(item T, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case err == nil:
		delete(r.latest, item)
	case loop.Refused(err):
		if r.latest == nil {
			r.latest = map[T]int{}
		}
		r.count++
		r.latest[item] = r.count
	}
}

// Keep forgets the items that are not wanted any more.
func (r *Refusals[T]) Keep(wanted func(T) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.latest, func(item T, _ int) bool { return !wanted(item) })
}

// RefusedLast moves the elements whose items were refused to the end, the longest ago first, so that they take turns.
// The others keep their order, and it returns their number. A nil r holds no refusals.
func RefusedLast[T comparable, E any](r *Refusals[T], elements []E, itemOf func(E) T) (others int) {
	if r == nil {
		return len(elements)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.latest) == 0 {
		return len(elements)
	}
	slices.SortStableFunc(elements, func(a, b E) int { return cmp.Compare(r.latest[itemOf(a)], r.latest[itemOf(b)]) })
	if first := slices.IndexFunc(elements, func(e E) bool { return r.latest[itemOf(e)] > 0 }); first >= 0 {
		return first
	}
	return len(elements)
}

// createAround calls create for up to limit of the items, and first for those that have not been refused.
//
// While every pod is refused, a pass costs one request. A pod that is admitted after another was refused shows that
// admission picks among them. The pass then tries all that have not been refused yet, whatever becomes of some.
func (r *Refusals[T]) createAround(items []T, limit int, create func(T) error) error {
	items = slices.Clone(items)
	untried := RefusedLast(r, items, func(item T) T { return item })
	refused := len(items) - untried
	if refused > 0 && untried > 0 {
		// Neighbours, such as the nodes of one pool, tend to be refused together. Multiples of the golden ratio fall far apart.
		_, share := math.Modf(float64(refused) * math.Phi)
		start := int(share * float64(untried))
		items = slices.Concat(items[start:untried], items[:start], items[untried:])
	}
	stillWanted := sets.New(items[untried:]...)
	r.Keep(stillWanted.Has)

	var admitted atomic.Bool
	try := func(item T) error {
		err := create(item)
		r.Note(item, err)
		if err == nil {
			admitted.Store(true)
		}
		return err
	}
	selective := func(err error) bool { return refused > 0 && admitted.Load() && loop.Refused(err) && !overQuota(err) }
	items = items[:min(len(items), limit)]
	untried = min(untried, limit)
	if err := slowStart(items[:untried], try, selective); err != nil {
		return err
	}
	return slowStart(items[untried:], try, never)
}

// overQuota goes by the message, which is all that tells a quota's refusal from another. A full quota has no room for the next pod either.
func overQuota(err error) bool { return strings.Contains(err.Error(), "exceeded quota") }
