package garbagecollector

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/singleflight"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	"github.com/minikcm/minikcm/loop"
)

// An ownerState says what has become of an owner.
type ownerState int

const (
	unknown  ownerState = iota // It cannot be told, which proves nothing.
	staying                    // It exists, and keeps its dependents for now.
	waiting                    // It is being deleted in the foreground.
	gone                       // It does not exist.
	orphaned                   // It is gone, and asked for its dependents to be kept.
)

func stateOf(owner loop.Object) ownerState {
	if finalizerOf(owner) == metav1.FinalizerDeleteDependents {
		return waiting
	}
	return staying
}

// identity is all that a reference says. One with the wrong kind or namespace means another,
// absent owner, so that it cannot affect the dependents of the real one.
type identity struct {
	kind schema.GroupKind
	key  loop.Key
	uid  types.UID
}

func identityOf(o object) identity {
	return identity{o.kind.API().GroupKind(), loop.KeyOf(o), o.GetUID()}
}

// absentOwners remembers the owners that are gone, and those that have orphaned their dependents.
// An absence that is forgotten is asked about again.
type absentOwners struct {
	gone, orphaned *lru.Cache
	// evidence holds how each absence is known, if it is more than that a read has found nothing.
	evidence *lru.Cache
	lookups  singleflight.Group
}

func newAbsentOwners() *absentOwners {
	return &absentOwners{gone: lru.New(2_000), orphaned: lru.New(20_000), evidence: lru.New(2_000)}
}

func (a *absentOwners) noteOrphaning(id identity) { a.orphaned.Add(id, nil) }

func (a *absentOwners) noteAbsence(id identity, now time.Time) { a.gone.Add(id, now) }

// evidence tells an owner that was deleted from one that may never have been there, as after a restore from a backup.
type evidence int

const (
	notFound  evidence = iota
	seenToGo           // A watch has reported its deletion.
	nameTaken          // Another object has its name.
)

func (a *absentOwners) evidenceOf(id identity) evidence {
	noted, _ := a.evidence.Get(id)
	known, _ := noted.(evidence)
	return known
}

// recall goes only by an absence that was noted after the given time.
func (a *absentOwners) recall(id identity, since time.Time) ownerState {
	noted, _ := a.gone.Get(id)
	if at, ok := noted.(time.Time); !ok || !at.After(since) {
		return unknown
	}
	return a.ofAbsent(id)
}

func (a *absentOwners) ofAbsent(id identity) ownerState {
	if _, ok := a.orphaned.Get(id); ok {
		return orphaned
	}
	return gone
}

// resolve tells which object a dependent's reference means, if its kind is served.
func (c *collector) resolve(dependent loop.Object, ref metav1.OwnerReference) (identity, loop.API, bool) {
	id := identity{kind: schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind(), key: loop.Key{Name: ref.Name}, uid: ref.UID}
	offer, served := c.kinds.Catalog().Find(id.kind)
	if served {
		id.kind = offer.GroupKind() // The reference may spell it in lower case.
	}
	if offer.Namespaced {
		id.key.Namespace = dependent.GetNamespace()
	}
	return id, offer.API, served
}

func (c *collector) cachedOwner(dependent loop.Object, ref metav1.OwnerReference) (object, bool) {
	id, api, _ := c.resolve(dependent, ref)
	k, watched := c.kinds.Of(api.GroupResource())
	if !watched {
		return object{}, false
	}
	owner, found := address{k, id.key}.cached()
	return owner, found && owner.GetUID() == id.uid
}

func (c *collector) cachedAndStaying(dependent loop.Object, ref metav1.OwnerReference) bool {
	owner, found := c.cachedOwner(dependent, ref)
	return found && stateOf(owner) == staying
}

// unseenOwnerPeriod is how often an owner that no cache shows is asked about, since no watch may report its end.
const unseenOwnerPeriod = 30 * time.Second

// observeOwners sorts a dependent's owners by their states. Those whose states are unknown come with an error.
func (c *collector) observeOwners(p *loop.Pass, dependent object) (map[ownerState][]types.UID, error) {
	owners := map[ownerState][]types.UID{}
	var errs []error
	for _, ref := range dependent.GetOwnerReferences() {
		state, err := c.observeOwner(p, dependent, ref)
		owners[state] = append(owners[state], ref.UID)
		errs = append(errs, err)
	}
	return owners, errors.Join(errs...)
}

// observeOwner finds out what has become of an owner. Its absence from a cache proves nothing.
func (c *collector) observeOwner(p *loop.Pass, dependent object, ref metav1.OwnerReference) (ownerState, error) {
	if c.recordedAsOrphaning(dependent, ref.UID) {
		return orphaned, nil
	}
	if owner, found := c.cachedOwner(dependent, ref); found {
		if stateOf(owner) == waiting && owner.kind.Problem() != nil {
			return unknown, fmt.Errorf("the cache of %s is behind: %w", ref.Kind, owner.kind.Problem())
		}
		return stateOf(owner), nil
	}
	id, api, served := c.resolve(dependent, ref)
	// A restore of etcd brings owners back, so what was learnt before a break in contact proves nothing.
	since := p.Now().Add(-dependent.kind.ConnectedFor())
	if !served {
		// Its CRD may have gone since the owner was seen to go.
		namespaced := identity{id.kind, loop.Key{Namespace: dependent.GetNamespace(), Name: ref.Name}, id.uid}
		if state := max(c.owners.recall(id, since), c.owners.recall(namespaced, since)); state != unknown {
			return state, nil
		}
		return unknown, loop.BadInput(fmt.Errorf("the owner %q is of the kind %q, which the API server does not serve", ref.Name, id.kind))
	}
	if api.Namespaced && dependent.GetNamespace() == "" {
		reference{dependent, ref}.warn(p)
		return staying, nil
	}
	if state := c.owners.recall(id, since); state != unknown {
		return state, nil
	}
	answer, err, _ := c.owners.lookups.Do(fmt.Sprint(id), func() (any, error) { return c.readOwner(p, id, api) })
	state, _ := answer.(ownerState)
	if state == staying {
		p.WakeAfter(unseenOwnerPeriod)
	} else if state == gone && api.Namespaced {
		c.misplaced.suspect(api.GroupResource(), reference{dependent, ref})
	}
	return state, err
}

func (c *collector) readOwner(p *loop.Pass, id identity, api loop.API) (ownerState, error) {
	owner, found, err := loop.Connect(c.loop, loop.Metadata(api)).Live(p, id.key)
	switch {
	case err != nil:
		return unknown, fmt.Errorf("looking for the owner %s %q: %w", api.Kind, id.key.Name, err)
	case found && owner.UID == id.uid:
		return stateOf(owner), nil
	}
	if found && c.owners.evidenceOf(id) == notFound {
		c.owners.evidence.Add(id, nameTaken)
	}
	c.owners.noteAbsence(id, p.Now())
	return c.owners.ofAbsent(id), nil
}
