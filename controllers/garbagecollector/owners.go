package garbagecollector

import (
	"fmt"
	"time"

	"golang.org/x/sync/singleflight"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	"github.com/minikcm/minikcm/loop"
)

// A verdict is what has become of an owner.
type verdict int

const (
	unknown  verdict = iota // it cannot be told, which proves nothing
	staying                 // it exists, and keeps its dependents for now
	waiting                 // it is being deleted in the foreground
	gone                    // it does not exist
	orphaned                // it is gone, and asked for its dependents to be kept
)

func verdictOn(owner loop.Object) verdict {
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

// verdicts remembers the final ones, gone and orphaned. An absence that is forgotten is asked about again.
type verdicts struct {
	gone, orphaned *lru.Cache
	lookups        singleflight.Group
}

func newVerdicts() *verdicts { return &verdicts{gone: lru.New(2_000), orphaned: lru.New(20_000)} }

func (v *verdicts) noteOrphaning(id identity) { v.orphaned.Add(id, nil) }

func (v *verdicts) noteAbsence(id identity, now time.Time) { v.gone.Add(id, now) }

// recall goes only by an absence that was noted after the given time.
func (v *verdicts) recall(id identity, since time.Time) verdict {
	noted, _ := v.gone.Get(id)
	if at, ok := noted.(time.Time); !ok || !at.After(since) {
		return unknown
	}
	return v.ofAbsent(id)
}

func (v *verdicts) ofAbsent(id identity) verdict {
	if _, ok := v.orphaned.Get(id); ok {
		return orphaned
	}
	return gone
}

// resolve tells which object a dependent's reference means, if its kind is served.
func (c *collector) resolve(dependent loop.Object, ref metav1.OwnerReference) (identity, loop.API, bool) {
	id := identity{kind: schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind(), key: loop.Key{Name: ref.Name}, uid: ref.UID}
	offer, served := c.kinds.Catalog().Find(id.kind)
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
	return found && verdictOn(owner) == staying
}

// unseenOwnerPeriod is how often an owner that no cache shows is asked about, since no watch may report its end.
const unseenOwnerPeriod = 30 * time.Second

// judge finds out what has become of an owner. Its absence from a cache proves nothing.
func (c *collector) judge(p *loop.Pass, dependent object, ref metav1.OwnerReference) (verdict, error) {
	if c.recordedAsOrphaning(dependent, ref.UID) {
		return orphaned, nil
	}
	if owner, found := c.cachedOwner(dependent, ref); found {
		if verdictOn(owner) == waiting && owner.kind.Problem() != nil {
			return unknown, fmt.Errorf("the cache of %s is behind: %w", ref.Kind, owner.kind.Problem())
		}
		return verdictOn(owner), nil
	}
	id, api, served := c.resolve(dependent, ref)
	// A restore of etcd brings owners back, so what was learnt before a break in contact proves nothing.
	since := p.Now().Add(-dependent.kind.ConnectedFor())
	if !served {
		// Its CRD may have gone since the owner was seen to go.
		namespaced := identity{id.kind, loop.Key{Namespace: dependent.GetNamespace(), Name: ref.Name}, id.uid}
		if v := max(c.owners.recall(id, since), c.owners.recall(namespaced, since)); v != unknown {
			return v, nil
		}
		return unknown, loop.BadInput(fmt.Errorf("the owner %q is of the kind %q, which the API server does not serve", ref.Name, id.kind))
	}
	if api.Namespaced && dependent.GetNamespace() == "" {
		reference{dependent, ref}.warn(p)
		return staying, nil
	}
	if v := c.owners.recall(id, since); v != unknown {
		return v, nil
	}
	answer, err, _ := c.owners.lookups.Do(fmt.Sprint(id), func() (any, error) { return c.ask(p, id, api) })
	v, _ := answer.(verdict)
	if v == staying {
		p.WakeAfter(unseenOwnerPeriod)
	} else if v == gone && api.Namespaced {
		c.misplaced.suspect(api.GroupResource(), reference{dependent, ref})
	}
	return v, err
}

func (c *collector) ask(p *loop.Pass, id identity, api loop.API) (verdict, error) {
	owner, found, err := loop.Connect(c.loop, loop.Metadata(api)).Live(p, id.key)
	switch {
	case err != nil:
		return unknown, fmt.Errorf("looking for the owner %s %q: %w", api.Kind, id.key.Name, err)
	case found && owner.UID == id.uid:
		return verdictOn(owner), nil
	}
	c.owners.noteAbsence(id, p.Now())
	return c.owners.ofAbsent(id), nil
}
