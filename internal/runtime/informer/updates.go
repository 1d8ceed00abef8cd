package informer

import (
	"errors"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/minikcm/minikcm/loop/meta"
)

// updateLocks keeps two loops that update one object, as those of a Deployment and its ReplicaSet do, from
// provoking conflicts. They update one after the other, and an update that the first has made stale is never sent.
type updateLocks struct {
	mu    sync.Mutex
	byKey map[meta.Key]*updateLock // A lock is kept until the cache shows the last update.
}

type updateLock struct {
	users   int
	mu      sync.Mutex
	written revision
}

func (locks *updateLocks) join(key meta.Key) *updateLock {
	locks.mu.Lock()
	defer locks.mu.Unlock()
	if locks.byKey == nil {
		locks.byKey = map[meta.Key]*updateLock{}
	}
	if locks.byKey[key] == nil {
		locks.byKey[key] = &updateLock{}
	}
	locks.byKey[key].users++
	return locks.byKey[key]
}

func (locks *updateLocks) leave(key meta.Key) {
	locks.mu.Lock()
	defer locks.mu.Unlock()
	locks.byKey[key].users--
	if locks.byKey[key].users == 0 {
		delete(locks.byKey, key)
	}
}

// ErrStale is the cause of a conflict that was found without asking the API server.
var ErrStale = errors.New("the object has been changed since it was read")

// UpdateExclusively calls update, unless o is already known to be stale.
func UpdateExclusively[T meta.Object](i *Informer, pending *Pending, o T, update func() (T, error)) (T, error) {
	key := meta.KeyOf(o)
	lock := i.updateLocks.join(key)
	shown := NewPending(func() { i.updateLocks.leave(key) })
	defer shown.Done()
	lock.mu.Lock()
	defer lock.mu.Unlock()

	latest := lock.written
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
		lock.written = revisionOf(written)
		i.awaitRevision(shown, lock.written)
	}
	return written, err
}
