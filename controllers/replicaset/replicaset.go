// Package replicaset keeps the number of pods that a ReplicaSet or a ReplicationController asks for.
//
// It reads those and pods. It creates, deletes, adopts and releases pods, and writes the owner's status.
package replicaset

import (
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// Setup is the loop for ReplicaSets.
func Setup(l *loop.Loop) {
	view := func(rs *appsv1.ReplicaSet) *appsv1.ReplicaSet { return rs }
	setup(l, kinds.ReplicaSets, "replicaset", view, func(rs *appsv1.ReplicaSet, status appsv1.ReplicaSetStatus) { rs.Status = status })
}

// controller serves both kinds of owner by viewing each as a ReplicaSet.
type controller[O loop.Whole] struct {
	pods      family.Pods[O]
	siblings  loop.Index[O, types.UID]
	view      func(O) *appsv1.ReplicaSet
	setStatus func(O, appsv1.ReplicaSetStatus)
}

func setup[O loop.Whole](l *loop.Loop, resource loop.Resource[O], queueName string, view func(O) *appsv1.ReplicaSet, setStatus func(O, appsv1.ReplicaSetStatus)) {
	owners := loop.Watch(l, resource)
	c := &controller[O]{siblings: loop.ByOwner(owners), view: view, setStatus: setStatus}
	c.pods = family.NewPods(l, owners, func(o O) *metav1.LabelSelector { return view(o).Spec.Selector })
	c.pods.Adoptable = (*pod.Pod).Active
	queue := loop.Reconcile(owners, queueName, c.sync)
	c.pods.Wake(queue.Add, family.LifeChanged)
}

func (c *controller[O]) sync(p *loop.Pass, owner O) error {
	pods, err := c.pods.Claim(p, owner)
	if err != nil {
		return err
	}
	rs := c.view(owner)
	reached, failure, scaleErr := c.scale(p, owner, rs, pods)
	if reached && rs.Status.ObservedGeneration != rs.Generation && !p.Rehearsal() {
		return nil // the counts are out of date already, and the pods' changes bring the pass that has the right ones
	}
	status := summarize(rs, pods, failure, p.Now())
	p.WakeAt(family.NextAvailable(pods, rs.Spec.MinReadySeconds, p.Now()))
	p.Rest(min(time.Duration(len(pods))*time.Millisecond, maxRest))
	_, err = c.pods.Owners.UpdateStatus(p, owner, func(o O) { c.setStatus(o, status) })
	return errors.Join(scaleErr, err)
}

// maxRest bounds the pause after a write, which grows with the pods, since each of their changes wakes the set.
const maxRest = 500 * time.Millisecond

// scale creates or deletes pods. It reports whether that has just brought the set to
// its size, and beside an error returns what the ReplicaFailure condition is to say.
func (c *controller[O]) scale(p *loop.Pass, owner O, rs *appsv1.ReplicaSet, pods []*pod.Pod) (reached bool, _ *failure, _ error) {
	active := family.Active(pods)
	missing := int(ptr.Deref(rs.Spec.Replicas, 1)) - len(active)
	switch {
	case loop.Terminating(owner) || missing == 0:
		return false, nil, nil
	case missing < 0:
		family.SortForDeletion(active, c.crowding(owner), p.Now())
		err := c.pods.Delete(p, owner, active[:min(-missing, family.MaxPerPass)]...)
		return err == nil && -missing <= family.MaxPerPass, failureOf("FailedDelete", err, rs), err
	}
	if rejected, until := backOff(pods); p.Now().Before(until) {
		c.pods.Owners.Warn(p, owner, "FailedPodBackOff", "Waiting before the next pod, since nodes keep rejecting them: %s", rejected.Reason)
		c.pods.Owners.Explain(p, owner, loop.Finding{
			Text: "it is backing off, and will create its next pod", Due: until, Stuck: true, Causes: []loop.Ref{c.pods.Children.Ref(rejected)},
		})
		p.WakeAt(until)
		return false, nil, nil
	}
	if stored := failureIn(rs.Status.Conditions); p.Rehearsal() && stored != nil && stored.reason == "FailedCreate" {
		// A rehearsal's creates all succeed, so only the last real attempt can tell.
		c.pods.Owners.Explain(p, owner, loop.Finding{Text: "its pods are refused: " + stored.message, Stuck: true, Advice: family.Missing.Advice})
		return false, stored, nil
	}
	err := family.CreateEach(p, c.pods, owner, make([]struct{}, min(missing, family.MaxPerPass)), func(struct{}) error {
		_, err := c.pods.Create(p, owner, c.pods.Stamp(owner, &rs.Spec.Template))
		return err
	})
	return err == nil && missing <= family.MaxPerPass, failureOf("FailedCreate", err, rs), err
}

// crowding counts, for each node, the active pods of all sets that have the same controller, as a Deployment's do.
func (c *controller[O]) crowding(owner O) map[string]int {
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
