// Package disruption works out how many of each PodDisruptionBudget's pods may be evicted.
//
// It reads PDBs, pods and the sizes of their owners, and writes the PDBs' status. It also
// clears the DisruptionTarget condition of a pod that was marked for a deletion which never came.
package disruption

import (
	"cmp"
	"errors"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/controllers/internal/selectors"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

type pdb = policyv1.PodDisruptionBudget

type controller struct {
	pdbs       *loop.Kind[*pdb]
	pods       *pod.Kind
	byLabel    loop.Labels[*pod.Pod]
	bySelector *selectors.Follower[*pdb]
	owners     *owners
	queue      *loop.Queue[loop.Key]
	// causes holds the last reason why a PDB's pods could not be counted.
	causes *loop.Memory[string]
}

// Setup watches PDBs, pods and their built-in owners. A PDB is reconciled when one of its pods changes health, or an owner its size.
func Setup(l *loop.Loop) {
	l.ReportAs("controllermanager")
	c := &controller{pdbs: loop.Watch(l, kinds.PodDisruptionBudgets), pods: loop.Watch(l, pod.Resource)}
	c.byLabel = loop.ByLabel(c.pods)
	c.bySelector = selectors.Follow(c.pdbs, func(b *pdb) *metav1.LabelSelector { return b.Spec.Selector })
	c.causes = loop.NewMemory[string](c.pdbs)
	c.queue = loop.Reconcile(c.pdbs, "disruption", c.reconcile)
	c.owners = watchOwners(l, c.pods, c.ownerResized)
	c.owners.discovery.OnChange(func() { c.wakeRelative(objects.Keys(c.pdbs.List(""))) })
	c.pods.OnLaterChange(func(old, current *pod.Pod) {
		if old == nil || current == nil || old.Meta != current.Meta ||
			old.Ready() != current.Ready() || old.Terminating() != current.Terminating() {
			c.wakeSelecting(old)
			c.wakeSelecting(current)
		}
	})
	loop.Explainer(c.pdbs, c.explain)
	clearStaleTargets(l, c.pods)
	c.warnOfOverlaps(l)
}

func (c *controller) reconcile(p *loop.Pass, b *pdb) error {
	seen := c.observe(p, b)
	if loop.Postponed(seen.err) {
		_, err := c.pdbs.UpdateStatus(p, b, func(b *pdb) { tighten(b, seen.pods, p.Now()) })
		return errors.Join(seen.err, err)
	}
	next, err := plan(b, seen, p.Now())
	if err != nil {
		return c.allowNothing(p, b, err)
	}

	p.WakeAt(next.nextLapse)
	written, err := c.pdbs.UpdateStatus(p, b, func(b *pdb) { b.Status = next.status })
	if err != nil || written == b {
		return err
	}
	for _, survivor := range next.lapsed {
		c.pods.Warn(p, survivor, "NotDeleted", "The PDB %s granted this pod's eviction, but the pod was not deleted", b.Name)
	}
	if len(seen.pods) == 0 {
		c.pdbs.Event(p, b, "NoPods", "No matching pods found")
	}
	if seen.unmanaged > 0 {
		c.pdbs.Warn(p, b, "UnmanagedPods", "%d pods have no controller to tell their number: give minAvailable as a number", seen.unmanaged)
	}
	return nil
}

// An observation is a PDB's pods, and how many there should be.
type observation struct {
	pods     []*pod.Pod
	expected int32
	// unmanaged counts the pods that have no controller, where the PDB goes by their controllers' sizes.
	unmanaged int
	// err says why expected is not known.
	err error
}

func (c *controller) observe(p *loop.Pass, b *pdb) (seen observation) {
	seen.pods, seen.err = c.podsOf(b)
	if seen.err != nil {
		return seen
	}
	seen.expected = int32(len(seen.pods))
	if relative(b) {
		seen.expected, seen.unmanaged, seen.err = c.owners.total(p, seen.pods)
	}
	return seen
}

func (c *controller) podsOf(b *pdb) ([]*pod.Pod, error) {
	selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector)
	if err != nil {
		return nil, err
	}
	return c.byLabel.Select(b.Namespace, selectors.Bounded(selector)), nil
}

// allowNothing writes a status that allows no disruption, and says why. It asks for a retry only if no change would announce the cure.
func (c *controller) allowNothing(p *loop.Pass, b *pdb, cause error) error {
	if p.Context().Err() != nil {
		return cause
	}
	last, known := c.causes.Get(b)
	written, err := c.pdbs.UpdateStatus(p, b, func(b *pdb) { fail(b, cause, known && last != cause.Error(), p.Now()) })
	if err == nil {
		c.causes.Set(b, cause.Error())
	}
	retried := errors.Is(cause, errUnread)
	// On a retry the warning only has its count raised, and the runtime then sends none of its own.
	if err == nil && written != b || retried {
		c.pdbs.Warn(p, b, "CalculateExpectedPodCountFailed", "Cannot tell how many pods there should be: %v", cause)
	}
	if retried {
		return cmp.Or(err, cause)
	}
	return err
}
