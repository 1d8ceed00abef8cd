package tainteviction

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/controllers/internal/node"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// admissionDefault is the toleration that the API server adds for the two node taints, in seconds.
const admissionDefault = 300

// noExecuteTaints accepts nil for a node that is gone.
func noExecuteTaints(n *corev1.Node) []corev1.Taint {
	if n == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(n.Spec.Taints), func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectNoExecute })
}

// taintTimes says when each of a node's taints was first seen, by [causeOf]. A map is never changed once it has been made.
type taintTimes map[string]time.Time

// updated returns the times of the given taints. Those that are new get the present time.
func (t taintTimes) updated(taints []corev1.Taint, now time.Time) taintTimes {
	times := taintTimes{}
	for _, taint := range taints {
		times[causeOf(taint)] = cmp.Or(t[causeOf(taint)], now)
	}
	return times
}

// causeOf is the same for not-ready and unreachable, so that going from one to the other keeps the time.
func causeOf(taint corev1.Taint) string {
	if node.IsUnhealthyNoExecute(taint) {
		return corev1.TaintNodeNotReady
	}
	return taint.Key
}

// earliestEviction returns when the first of a node's taints evicts a pod.
func (c Config) earliestEviction(p *pod.Pod, n *corev1.Node, firstSeen taintTimes, contactSince time.Time) (at time.Time, evicts bool) {
	for _, taint := range noExecuteTaints(n) {
		added := firstSeen[causeOf(taint)]
		if taint.TimeAdded != nil {
			added = taint.TimeAdded.Time
		}
		if due, ends := c.evictsAt(p, n, taint, added, contactSince); ends && (!evicts || due.Before(at)) {
			at, evicts = due, true
		}
	}
	return at, evicts
}

// evictsAt returns when one taint evicts a pod. A not-ready or unreachable taint may be out of date if it is older than this leader's
// contact with the API server, as after an outage, a restore or a change of leader. The kubelet then gets a grace period to report.
func (c Config) evictsAt(p *pod.Pod, n *corev1.Node, taint corev1.Taint, added, contactSince time.Time) (at time.Time, evicts bool) {
	at, evicts = c.tolerationEnds(p, taint, added)
	if node.IsUnhealthyNoExecute(taint) && added.Before(contactSince.Truncate(time.Second)) { // timeAdded has whole seconds.
		return timing.Latest(at, contactSince.Add(c.NodeGracePeriod)), evicts && !node.Ready(n)
	}
	return at, evicts
}

// tolerationEnds returns until when a pod tolerates a taint, which is the zero time if it never did.
// As upstream, it goes by the first toleration that matches.
func (c Config) tolerationEnds(p *pod.Pod, taint corev1.Taint, added time.Time) (at time.Time, ends bool) {
	i := slices.IndexFunc(p.Tolerations, func(t corev1.Toleration) bool {
		const comparisons = true // A toleration has Lt or Gt only if the API server allows them.
		return t.ToleratesTaint(klog.Logger{}, &taint, comparisons)
	})
	if i < 0 {
		return time.Time{}, true
	}
	seconds := p.Tolerations[i].TolerationSeconds
	switch {
	case seconds == nil || *seconds > timing.Century:
		return time.Time{}, false
	case *seconds <= 0:
		return time.Time{}, true
	}
	tolerated := time.Duration(*seconds) * time.Second
	if c.DefaultToleration != nil && *seconds == admissionDefault && node.IsUnhealthyNoExecute(taint) {
		tolerated = *c.DefaultToleration
	}
	// Stored times are cut to whole seconds, and a pod must never leave early.
	return timing.Latest(added, timing.Latest(p.Created, p.ScheduledChanged)).Add(tolerated + time.Second), true
}
