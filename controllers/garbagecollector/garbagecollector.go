// Package garbagecollector deletes objects whose owners are gone, and carries out foreground and orphan deletion.
//
// It watches the metadata of every kind, and has two jobs:
//
//   - collect looks at one dependent. If none of its ownerReferences leads to an owner that is staying, it deletes the dependent.
//   - finalize looks at the owners in one namespace that are being deleted with the finalizer "foregroundDeletion" or "orphan".
//     It removes that finalizer once their blocking dependents are gone, or once it has taken the owner off all their dependents.
//
// One handler sees every change, and queues the dependents and owners that it affects (watch.go). The decisions are in plan.go.
//
// A cache can lag, so an absence from one is no proof. An owner that no cache shows is read from the API server, unless
// a watch has reported its deletion (owners.go). Dependents are listed there before a finalizer is removed (live.go).
// If many custom resources have empty caches, that list trusts their watches and skips them.
//
// A kind that cannot be listed holds up only the owners that it may have dependents of (unlisted.go). If another owner is
// deleted with the orphan policy meanwhile, its UID is recorded in an annotation of its Namespace, so that a dependent
// which turns up later is not taken for garbage (unfinished.go).
package garbagecollector

import (
	"errors"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/minikcm/minikcm/controllers/internal/brake"
	"github.com/minikcm/minikcm/loop"
)

// Config holds the loop's settings.
type Config struct {
	// Brake keeps the PVCs whose volumes would be destroyed with them.
	Brake bool
}

type collector struct {
	brake *brake.Brake
	loop  *loop.Loop
	kinds *loop.Kinds
	// namespaces carry the annotations that record which owners were orphan-deleted while a kind could not be listed.
	namespaces *loop.Kind[*corev1.Namespace]

	// dependents holds the objects that may have lost an owner.
	dependents *loop.Queue[address]
	// bulk takes the dependents of an owner that has very many, so that no other deletion waits behind them.
	// An object may be in both queues, which is safe because every write has its resourceVersion as a precondition.
	bulk *loop.Queue[address]
	// scopes holds the namespaces, and "" for the cluster, in which an owner waits for its finalizer to be removed.
	scopes *loop.Queue[string]
	// blocked holds the owners that wait for a cached dependent. It checks that the dependent's watch still works,
	// because a broken one would never report the deletion.
	blocked *loop.Queue[address]

	owners    *absentOwners // It remembers the owners that are gone, which spares a live read for each dependent.
	misplaced *misplaced    // It warns of references to an owner in another namespace.
	outages   *outages      // It remembers the kinds whose live lists fail.
	// unrecordable holds the scopes whose last record of an orphaning was refused. Their next live list covers every kind, and so needs none.
	unrecordable sync.Map

	mu      sync.Mutex
	byOwner map[schema.GroupResource]ownerIndex // It has only the kinds that have had dependents.
	due     map[string]map[address]bool         // It has, by scope, the owners that the scope's next pass looks at.
}

// Setup watches every kind that the API server can list and watch, and follows them as CRDs come and go.
func (cfg Config) Setup(l *loop.Loop) {
	c := &collector{
		loop: l, owners: newAbsentOwners(), outages: newOutages(),
		byOwner: map[schema.GroupResource]ownerIndex{}, due: map[string]map[address]bool{},
	}
	c.kinds = loop.WatchAll(l, c.changed)
	c.dependents = loop.NewQueue(l, "garbage_collector_attempt_to_delete", c.collect)
	c.bulk = loop.NewQueue(l, "garbage_collector_crowds", c.collect)
	c.blocked = loop.NewQueue(l, "garbage_collector_blocked", c.checkBlockers)
	c.scopes = loop.NewQueue(l, "garbage_collector_attempt_to_orphan", c.finalize)
	c.misplaced = newMisplaced(l, c.kinds)
	c.brake = brake.New(l, cfg.Brake, c.wakeClaim)
	c.watchUnfinished(l)
	c.kinds.OnChange(c.followCatalog)
	c.kinds.Explainer(isFinalizing, newExplainer(c).explain)
	c.kinds.Explainer(isOwnedClaim, c.explainClaim)
	l.Debug("graph", graph{c})
}

// collect deletes a dependent that has no owner left, or removes the references to departing owners from one that has.
func (c *collector) collect(p *loop.Pass, a address) error {
	dependent, exists := a.cached()
	if !exists || loop.Terminating(dependent) {
		return nil
	}
	dependent.kind.About(p, dependent.Object)

	// An owner that cannot be looked up comes with an error, and keeps its dependent. The other references are still dealt with.
	owners, err := c.observeOwners(p, dependent)
	isGarbage, staleReferences := planCollection(owners)
	switch {
	case isGarbage:
		if held, err := c.brake.Holds(p, dependent.kind.API(), dependent); held || err != nil {
			return err
		}
		policy := policyFor(dependent, len(owners[waiting]) > 0 && c.mayHaveDependents(dependent))
		// The dependent may have been orphaned or adopted after the cache saw it, so the delete fails if it has changed.
		return dependent.kind.Delete(c.whyCollect(p, dependent, owners), dependent.Object, loop.IfUnchanged(), loop.Propagate(policy))
	case len(staleReferences) > 0:
		return errors.Join(err, removeOwners(p, dependent.kind.Client, dependent.Object, staleReferences, true))
	default:
		return err
	}
}

// finalize removes the collector's finalizer from those owners of a scope that have nothing left to wait for.
// A scope is a namespace, or "" for the cluster. Its owners share a pass so that they can share one live list.
func (c *collector) finalize(p *loop.Pass, scope string) error {
	// Until the pass has succeeded, all of these owners need another one.
	unfinished := c.takeDue(scope)
	defer func() { c.markDue(unfinished...) }()

	var plan finalization
	if candidates := c.unblockedInCaches(unfinished); len(candidates) > 0 {
		// A cache may lack a dependent, so the scope is listed on the API server, once for all of its owners.
		live, err := c.listDependents(p, scope, candidates)
		if err != nil {
			return err
		}
		plan = planFinalization(candidates, live, c.waits())
		if err := c.applyFinalization(p, plan, live); err != nil {
			return err
		}
	}
	unfinished = plan.waitingOwners()
	c.unrecordable.Delete(scope)
	return nil
}
