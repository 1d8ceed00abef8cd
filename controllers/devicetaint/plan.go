package devicetaint

import (
	"slices"
	"time"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/minikcm/minikcm/controllers/internal/devices"
	"github.com/minikcm/minikcm/controllers/internal/podgroup"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// A result is one device that a claim has been given, with the tolerations that were stored then.
type result = resourcev1.DeviceRequestAllocationResult

// A taint comes from either a rule or a slice.
type taint struct {
	resourcev1.DeviceTaint
	rule  *rule
	slice *slice
}

func evicts(t resourcev1.DeviceTaint) bool { return t.Effect == resourcev1.DeviceTaintEffectNoExecute }

func taintsOfSlice(s *slice, d devices.ID) (taints []taint) {
	for _, listed := range s.Spec.Devices {
		if listed.Name == d.Name && devices.PoolOf(s) == d.Pool {
			for _, t := range listed.Taints {
				taints = append(taints, taint{DeviceTaint: t, slice: s})
			}
		}
	}
	return taints
}

func taintsOfRule(r *rule, d devices.ID) []taint {
	if !devices.Selects(r, d) {
		return nil
	}
	return []taint{{DeviceTaint: r.Spec.Taint, rule: r}}
}

// A threat is a taint that evicts the users of a device.
type threat struct {
	taint  resourcev1.DeviceTaint
	rule   *rule
	slice  *slice
	result result
	due    time.Time
}

func (t threat) device() devices.ID { return devices.Of(t.result) }

// cause returns the object that holds the taint.
func (t threat) cause() loop.Cause {
	if t.rule != nil {
		return loop.CauseOf(kinds.DeviceTaintRules.API(), t.rule)
	}
	return loop.CauseOf(kinds.ResourceSlices.API(), t.slice)
}

func byDue(a, b threat) int { return a.due.Compare(b.due) }

// threatsOf returns the threats among a device's taints, the earliest first.
func threatsOf(r result, taints []taint) (threats []threat) {
	for _, t := range taints {
		if due, ends := tolerationEnds(r.Tolerations, t.DeviceTaint); ends && evicts(t.DeviceTaint) {
			threats = append(threats, threat{t.DeviceTaint, t.rule, t.slice, r, due})
		}
	}
	slices.SortStableFunc(threats, byDue)
	return threats
}

// tolerationEnds goes by the shortest of the tolerations that match, unless one of them has no limit.
func tolerationEnds(tolerations []resourcev1.DeviceToleration, t resourcev1.DeviceTaint) (at time.Time, ends bool) {
	var limits []int64
	for _, toleration := range tolerations {
		switch {
		case !tolerates(toleration, t):
		case toleration.TolerationSeconds == nil:
			return time.Time{}, false
		default:
			limits = append(limits, *toleration.TolerationSeconds)
		}
	}
	isTolerated := len(limits) > 0 && slices.Min(limits) > 0
	switch {
	case t.TimeAdded == nil: // The API server always sets it. Without it, nothing shows that a toleration has ended.
		return time.Time{}, !isTolerated
	case isTolerated: // Stored times are cut to whole seconds, and a pod must never leave early.
		return t.TimeAdded.Add(timing.Seconds(slices.Min(limits)) + time.Second), true
	default: // An admin may have set it in the future.
		return t.TimeAdded.Time, true
	}
}

// tolerates takes an operator that it does not know to match, since the other guess would delete pods.
func tolerates(toleration resourcev1.DeviceToleration, t resourcev1.DeviceTaint) bool {
	comparesValue := toleration.Operator == "" || toleration.Operator == resourcev1.DeviceTolerationOpEqual
	return (toleration.Effect == "" || toleration.Effect == t.Effect) && (toleration.Key == "" || toleration.Key == t.Key) &&
		(!comparesValue || toleration.Value == t.Value)
}

// A use is a claim that a pod names. A generated one was made for the pod or its group, from a template or by the scheduler.
type use struct {
	claim     string
	generated bool
}

func usesOf(p *pod.Pod) (uses []use) {
	if p.Claims == nil || p.NodeName == "" {
		return nil
	}
	for _, request := range p.Claims.Devices {
		if request.ResourceClaimName != nil {
			uses = append(uses, use{claim: *request.ResourceClaimName})
		}
	}
	for _, status := range p.Claims.DeviceStatuses {
		if status.ResourceClaimName != nil {
			uses = append(uses, use{claim: *status.ResourceClaimName, generated: true})
		}
	}
	if name := p.Claims.ExtendedResourceClaim; name != "" {
		uses = append(uses, use{claim: name, generated: true})
	}
	return uses
}

// holds reports whether a claim is reserved for a pod or for its group, which must also control a claim that was generated.
func (u use) holds(p *pod.Pod, c *claim) bool {
	owner := loop.ControllerOf(c)
	return slices.ContainsFunc(c.Status.ReservedFor, func(consumer resourcev1.ResourceClaimConsumerReference) bool {
		isForPod := consumer.UID == p.UID || podgroup.IsConsumer(consumer) && consumer.Name == p.PodGroup
		return isForPod && (!u.generated || owner != nil && owner.UID == consumer.UID)
	})
}
