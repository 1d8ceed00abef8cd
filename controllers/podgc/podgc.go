// Package podgc removes pods that no kubelet will: those of a node that has vanished or is out of service,
// those deleted before they were scheduled, and the oldest finished ones once there are too many.
//
// It reads Nodes and pods. A pod that has not finished is first made to fail, so that its owner can count it.
// No pass writes to more than one namespace, so a webhook that holds or refuses a tenant's writes delays that tenant alone.
package podgc

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// Config holds the loop's settings.
type Config struct {
	// TerminatedThreshold is how many finished pods are kept. With 0 or less, all are.
	TerminatedThreshold int32
}

type collector struct {
	nodes *loop.Kind[*corev1.Node]
	pods  *pod.Kind
}

// Setup watches Nodes and pods, with a queue for each reason to remove a pod.
func (cfg Config) Setup(l *loop.Loop) {
	l.ReportWithoutAccount()
	c := &collector{nodes: loop.Watch(l, kinds.Nodes), pods: loop.Watch(l, pod.Resource)}
	c.collectOrphaned(l)
	c.collectUnscheduled(l)
	if cfg.TerminatedThreshold > 0 {
		c.collectFinished(l, int(cfg.TerminatedThreshold))
	}
}

// collectUnscheduled removes the pods that were deleted before they had a node.
func (c *collector) collectUnscheduled(l *loop.Loop) {
	abandoned := func(p *pod.Pod) bool {
		return p != nil && p.NodeName == "" && p.Terminating() && !onlyFinalizersRemain(p)
	}
	queue := loop.NewQueue(l, "podgc", func(p *loop.Pass, key loop.Key) error {
		target, _ := c.pods.Get(key.Namespace, key.Name)
		if !abandoned(target) {
			return nil
		}
		return c.remove(p.Because("NeverScheduled", loop.Itself, "it was deleted before it had a node"), target, false)
	})
	c.pods.OnChange(func(_, current *pod.Pod) {
		if abandoned(current) {
			queue.Add(loop.KeyOf(current))
		}
	})
}

// onlyFinalizersRemain reports whether a pod has been removed already, and is kept only by finalizers.
func onlyFinalizersRemain(p *pod.Pod) bool {
	return p.Finished() && p.Terminating() && ptr.Deref(p.Deletion.GracePeriodSeconds, 0) == 0
}

// remove deletes a pod without a grace period. If the pod has not finished, it first sets its phase to Failed.
func (c *collector) remove(p *loop.Pass, target *pod.Pod, nodeIsGone bool) error {
	if !target.Finished() {
		status := loop.Fields{"phase": corev1.PodFailed, "observedGeneration": target.Generation}
		if nodeIsGone {
			status["conditions"] = pod.ConditionFields(target, pod.Disruption("DeletionByPodGC"), "The pod's node no longer exists", p.Now())
		}
		// The precondition keeps a pod that has just succeeded from being called failed.
		patch := loop.Patch{Subresource: "status", Strategic: true, IfUnchanged: true, Fields: loop.Fields{"status": status}}
		_, err := c.pods.Patch(p, target, patch)
		if err != nil && !loop.Absent(err) { // A 404 can come from a proxy too, and the pod must not go unmarked.
			return fmt.Errorf("marking %s as failed: %w", loop.KeyOf(target), err)
		}
	}
	return c.pods.Delete(p, target, loop.AtOnce())
}
