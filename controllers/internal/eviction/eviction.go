// Package eviction removes a pod for a taint of its node or of one of its devices. It does not consult PDBs.
package eviction

import (
	"fmt"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
	"github.com/minikcm/minikcm/loop/meta"
)

// Wording is what one loop's evictions say.
type Wording struct {
	EventReason string
	// ConditionReason and Message are those of the pod's condition DisruptionTarget.
	ConditionReason, Message string
}

// Evictor evicts pods for one loop.
type Evictor struct {
	Wording
	pods *pod.Kind
	// scheduled holds the pods that have a deadline, so that they get an Event if it is lifted.
	scheduled *loop.Memory[struct{}]
}

// New makes an Evictor. Call it in Setup.
func New(pods *pod.Kind, wording Wording) *Evictor {
	return &Evictor{Wording: wording, pods: pods, scheduled: loop.NewMemory[struct{}](pods)}
}

// Schedule notes that a pod has a deadline.
func (e *Evictor) Schedule(target *pod.Pod) { e.scheduled.Set(target, struct{}{}) }

// Cancel notes that a pod has no deadline, and sends an Event if it had one.
func (e *Evictor) Cancel(p *loop.Pass, target *pod.Pod) {
	if _, wasScheduled := e.scheduled.Forget(target); wasScheduled {
		e.pods.Event(p, target, e.EventReason, "Cancelling deletion of Pod %s", loop.KeyOf(target))
	}
}

// HasEvicted reports whether a pod is terminating and has this loop's mark.
func (e *Evictor) HasEvicted(target *pod.Pod) bool {
	mark := pod.Disruption(e.ConditionReason)
	return target.Terminating() && target.Condition(mark.Type) == mark
}

// Evict marks the pod first, so that a Job can tell this from a failure of its own, and then deletes it. A retry does not mark it again.
// The pass must have its reason. Whichever write comes first has a precondition, so it fails if the pod has changed
// since it was read, as by a new toleration. A pod that is terminating already is only marked.
func (e *Evictor) Evict(p *loop.Pass, target *pod.Pod) error {
	mark := pod.Disruption(e.ConditionReason)
	var options []loop.DeleteOption
	if target.Condition(mark.Type) == mark {
		options = append(options, loop.IfUnchanged())
	} else {
		patch := pod.ConditionPatch(target, mark, e.Message, p.Now())
		patch.IfUnchanged = true
		if _, err := e.pods.Patch(p, target, patch); err != nil {
			return fmt.Errorf("marking the pod for eviction: %w", err)
		}
		e.pods.Event(p, target, e.EventReason, "Marking for deletion Pod %s", loop.KeyOf(target))
	}
	if !target.Terminating() {
		if err := e.pods.Delete(p.As(meta.Evict), target, options...); err != nil {
			return fmt.Errorf("evicting the pod: %w", err)
		}
	}
	e.scheduled.Forget(target)
	return nil
}
