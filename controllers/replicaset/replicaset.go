// Package replicaset keeps as many pods as a ReplicaSet or a ReplicationController asks for.
//
// It reads those owners and their pods. Whenever one of them changes, it counts the owner's active pods, creates the
// missing ones or deletes the surplus, and writes what it saw to the owner's status. It adopts pods that match the
// selector and have no controller, and releases pods that no longer match.
//
// When kubelets keep rejecting an owner's pods, it pauses for up to five minutes before it creates more (backoff.go).
// ReplicationControllers are a second loop that runs the same code (legacy.go).
//
// The loop keeps no expectations of its own. The runtime does not reconcile an owner again until
// the informers have seen that owner's last writes, so no pod is created twice from a stale cache.
package replicaset

import (
	"errors"
	"reflect"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/gates"
	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// Config holds the loop's settings.
type Config struct{ Gates gates.Settings }

// Setup watches ReplicaSets and pods, and reconciles a ReplicaSet when it or one of its pods changes.
func (cfg Config) Setup(l *loop.Loop) {
	view := func(rs *appsv1.ReplicaSet) *appsv1.ReplicaSet { return rs }
	setStatus := func(rs *appsv1.ReplicaSet, status appsv1.ReplicaSetStatus) { rs.Status = status }
	c := &controller[*appsv1.ReplicaSet]{owners: loop.Watch(l, kinds.ReplicaSets), view: view, setStatus: setStatus}
	c.dropsTerminating = cfg.Gates.Off(gates.DeploymentReplicaSetTerminatingReplicas)
	c.setup(l, "replicaset")
}

// controller serves both kinds of owner. O is a ReplicaSet, or a ReplicationController that is viewed as one.
type controller[O loop.Whole] struct {
	owners    *loop.Kind[O]
	view      func(O) *appsv1.ReplicaSet
	setStatus func(O, appsv1.ReplicaSetStatus)
	// dropsTerminating is set if a gate has turned terminatingReplicas off. The Deployment's figure is their sum, and goes with them.
	dropsTerminating bool

	pods     family.Pods[O]
	pace     family.StatusPace
	siblings loop.Index[O, types.UID] // It finds owners by the UID of their own controller, such as a Deployment.
}

func (c *controller[O]) setup(l *loop.Loop, queueName string) {
	c.siblings = loop.ByOwner(c.owners)
	c.pods = family.NewPods(l, c.owners, func(o O) *metav1.LabelSelector { return c.view(o).Spec.Selector })
	c.pods.Adoptable = (*pod.Pod).Active

	queue := loop.Reconcile(c.owners, queueName, c.reconcile)
	c.pace = family.NewStatusPace(c.owners, queue)
	c.pods.Wake(queue.Add, family.LifeChanged)

	loop.Explainer(c.owners, c.explain)
	c.pods.Children.PredictRefusal(c.predictRefusal)
}

func (c *controller[O]) reconcile(p *loop.Pass, owner O) error {
	// Observe: find the owner's pods, adopting and releasing on the way.
	rs := c.view(owner)
	pods, err := c.pods.Claim(p, owner)
	if err != nil {
		return err
	}

	// Plan, and apply.
	next := planScaling(rs, pods, p.Now())
	failure, scaleErr := c.apply(p, owner, pods, next)
	if scaleErr == nil && next.reachesReplicas && rs.Status.ObservedGeneration != rs.Generation {
		// The spec has changed and this pass has met it, so a status from the pods counted above would be out of date already.
		// The pods' changes bring another pass, which reports the new generation and the new size in one write.
		return nil
	}

	// Report. The status is written even if scaling has failed, because it is where users see why.
	status := statusOf(rs, pods, failure, p.Now())
	if c.dropsTerminating {
		status.TerminatingReplicas = nil
	}
	p.WakeAt(family.NextAvailable(pods, rs.Spec.MinReadySeconds, p.Now()))
	p.Rest(min(time.Duration(len(pods))*restPerPod, maxRest))
	// An update would copy and encode the whole owner to find this out.
	if reflect.DeepEqual(status, rs.Status) {
		return scaleErr
	}
	err = c.pace.Write(owner, interim(rs.Status, status), func() error {
		_, err := c.owners.UpdateStatus(p, owner, func(o O) { c.setStatus(o, status) })
		return err
	})
	return errors.Join(scaleErr, err)
}

// Every change of a pod wakes its owner, so a large owner pauses after a write and takes the changes in batches.
const restPerPod, maxRest = time.Millisecond, 500 * time.Millisecond

// plan is what one pass does to an owner's pods. At most one of create, delete and backoff is set.
type plan struct {
	create, delete int
	backoff        *backoff
	// reachesReplicas is set if the creates or deletes are all that is needed, with none left for a later pass.
	reachesReplicas bool
}

// planScaling compares spec.replicas with the active pods, which are those that have neither finished nor begun to terminate.
func planScaling(rs *appsv1.ReplicaSet, pods []*pod.Pod, now time.Time) plan {
	missing := int(ptr.Deref(rs.Spec.Replicas, 1)) - len(family.Active(pods))
	if missing == 0 || loop.Terminating(rs) {
		return plan{}
	}
	if missing < 0 {
		surplus := -missing
		return plan{delete: min(surplus, family.MaxPerPass), reachesReplicas: surplus <= family.MaxPerPass}
	}
	if wait := backoffAfterRejections(pods); now.Before(wait.until) {
		return plan{backoff: &wait}
	}
	return plan{create: min(missing, family.MaxPerPass), reachesReplicas: missing <= family.MaxPerPass}
}

// apply carries a plan out. If that fails, it also returns the reason and message for the ReplicaFailure condition.
func (c *controller[O]) apply(p *loop.Pass, owner O, pods []*pod.Pod, next plan) (*failure, error) {
	rs := c.view(owner)
	switch {
	case next.create > 0:
		// Pods are created in batches of 1, 2, 4 and so on, so a quota that refuses them all costs one request.
		err := family.CreateEach(p, c.pods, owner, make([]struct{}, next.create), func(struct{}) error {
			_, err := c.pods.Create(p, owner, c.pods.NewPod(owner, &rs.Spec.Template))
			return err
		})
		return failureOf(reasonFailedCreate, err, rs), err
	case next.delete > 0:
		// The pods that matter least go first: unscheduled before pending, pending before unready, and young before old.
		active := family.Active(pods)
		family.SortForDeletion(active, c.podsOnEachNode(owner), p.Now())
		scaledDown := p.Because("ScaledDown", c.owners.Cause(owner), "its owner has %d pods, and wants %d", len(active), ptr.Deref(rs.Spec.Replicas, 1))
		err := c.pods.Delete(scaledDown, owner, active[:next.delete]...)
		return failureOf(reasonFailedDelete, err, rs), err
	case next.backoff != nil:
		reason := next.backoff.lastRejected.Reason
		c.owners.Warn(p, owner, "FailedPodBackOff", "Waiting before the next pod, since nodes keep rejecting them: %s", reason)
		p.WakeAt(next.backoff.until)
	}
	return nil, nil
}

// podsOnEachNode counts the active pods of all ReplicaSets of the owner's Deployment, so that a scale-down keeps them spread out.
func (c *controller[O]) podsOnEachNode(owner O) map[string]int {
	ref := loop.ControllerOf(owner)
	if ref == nil {
		return nil
	}
	counts := map[string]int{}
	for _, sibling := range c.siblings.Get(ref.UID) {
		for _, p := range c.pods.Controlled(sibling) {
			if p.Active() {
				counts[p.NodeName]++
			}
		}
	}
	return counts
}
