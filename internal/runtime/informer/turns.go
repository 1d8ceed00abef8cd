package informer

import (
	"errors"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/minikcm/minikcm/loop/meta"
)

// turns keeps two loops that update one object, as those of a Deployment and its ReplicaSet do, from
// provoking conflicts. They take turns, and an update that the first has made stale is never sent.
type turns struct {
	mu    sync.Mutex
	byKey map[meta.Key]*turn // until the cache shows the last update
}

type turn struct {
	users   int
	mu      sync.Mutex
	written revision
}

func (ts *turns) join(key meta.Key) *turn {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.byKey == nil {
		ts.byKey = map[meta.Key]*turn{}
	}
	if ts.byKey[key] == nil {
		ts.byKey[key] = &turn{}
	}
	ts.byKey[key].users++
	return ts.byKey[key]
}

func (ts *turns) leave(key meta.Key) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.byKey[key].users--; ts.byKey[key].users == 0 {
		delete(ts.byKey, key)
	}
}

// ErrStale is the cause of a conflict that was found without asking the API server.
var ErrStale = errors.New("the object has been changed since it was read")

// TakeTurn calls update, unless o is already known to be stale.
func TakeTurn[T meta.Object](i *Informer, pending *Pending, o T, update func() (T, error)) (T, error) {
	key := meta.KeyOf(o)
	t := i.turns.join(key)
	shown := NewPending(func() { i.turns.leave(key) })
	defer shown.Done()
	t.mu.Lock()
	defer t.mu.Unlock()

	latest := t.written
	if cached := i.store.get(key); cached != nil {
		latest = max(latest, revisionOf(cached))
	}
	if read := revisionOf(o); read != 0 && read < latest {
		err := apierrors.NewConflict(i.source.API().GroupResource(), key.Name, ErrStale)
		i.ExpectAfterFailure(pending, key, o, err)
		return o, err
	}
	written, err := update()
	if err == nil && !i.source.Filtered() {
		t.written = revisionOf(written)
		i.awaitRevision(shown, t.written)
	}
	return written, err
}
