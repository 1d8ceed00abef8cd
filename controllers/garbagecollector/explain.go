package garbagecollector

import (
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/controllers/internal/brake"
	"github.com/minikcm/minikcm/loop"
)

func isFinalizing(_ *kind, o loop.Object) bool { return finalizerOf(o) != "" }

// explainer says what each owner waits for. The caches of a dry run have only just been listed and
// never change, so they stand in for the live list, and what is learnt for one owner serves for all.
type explainer struct {
	*collector
	mu    sync.Mutex
	waits waits
	// byScope holds the kinds that could not be listed.
	byScope map[string][]unlisted
}

func newExplainer(c *collector) *explainer {
	return &explainer{collector: c, waits: c.waits(), byScope: map[string][]unlisted{}}
}

func (x *explainer) explain(e *loop.Explanation, k *kind, o loop.Object) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	owner := object{o, k}
	dependents := x.trustedDependents(owner)
	known := &liveDependents{dependents: map[types.UID][]object{o.GetUID(): dependents}, unlisted: x.unlistedIn(e.Pass, o.GetNamespace())}

	plan := planFinalization([]object{owner}, known, x.waits)
	if len(plan.held) > 0 {
		e.Add(loop.Finding{
			Text: "the deletion " + plan.held[0].by.describeWait(), Stuck: true,
			Advice: "bring back the API's server or its conversion webhook or, if it is gone for good, delete its APIService or CRD",
		})
	}
	if stateOf(owner) == waiting && x.waits.blocked(owner, dependents) {
		e.Add(waitForDependents(owner, dependents))
	}
	if len(plan.released) > 0 {
		e.Add(loop.Finding{
			Text: "nothing holds its finalizer " + finalizerOf(owner) + " any more, and the garbage collector should have removed that", Stuck: true,
			Advice: "check that a manager leads and runs that loop, and whether some kind cannot be listed, with minikcm status",
		})
	}
	return nil
}

func (x *explainer) unlistedIn(p *loop.Pass, scope string) []unlisted {
	if _, known := x.byScope[scope]; !known {
		found := newLiveDependents(scope, nil)
		for _, api := range x.outages.neverSeen(x.kinds.Catalog(), x.kinds.All()) {
			found.unlisted = append(found.unlisted, x.unlistedAPI(p, api))
		}
		for _, k := range x.kindsIn(scope) {
			if problem := k.Problem(); problem != nil {
				found.addUnlisted(k, problem)
			}
		}
		x.byScope[scope] = found.unlisted
	}
	return x.byScope[scope]
}

func waitForDependents(owner object, dependents []object) loop.Finding {
	finding := loop.Finding{Stuck: true}
	for _, d := range dependents {
		if blocks(d, owner) {
			finding.Causes = append(finding.Causes, d.kind.Ref(d.Object))
		}
	}
	finding.Text = fmt.Sprintf("it is being deleted in the foreground, and waits for its dependents: %d", len(finding.Causes))
	return finding
}

func isOwnedClaim(k *kind, o loop.Object) bool {
	return k.API().GroupResource() == brake.Claims && len(o.GetOwnerReferences()) > 0 && !loop.Terminating(o)
}

// explainClaim tells of a PVC that is garbage, and that the deletion brake would hold.
func (c *collector) explainClaim(e *loop.Explanation, k *kind, o loop.Object) error {
	owners, _ := c.observeOwners(e.Pass, object{o, k}) // The dry run's own pass has reported an owner that cannot be looked up.
	if isGarbage, _ := planCollection(owners); !isGarbage {
		return nil
	}
	_, err := c.brake.Explain(e, loop.KeyOf(o), "its owner is gone")
	return err
}
