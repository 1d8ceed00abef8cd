package tainteviction

import (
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

// evictsAt returns when a taint evicts a pod. A verdict on a node's health from before the present contact with the
// API server, as after an outage, a restore or a change of leader, is stale: the kubelet gets a grace period to refute it.
func (c Config) evictsAt(p *pod.Pod, n *corev1.Node, taint corev1.Taint, added, contactSince time.Time) (at time.Time, evicts bool) {
	at, evicts = c.tolerationEnds(p, taint, added)
	if node.Condemning(taint) && added.Before(contactSince.Truncate(time.Second)) { // as timeAdded is
		return later(at, contactSince.Add(c.NodeGracePeriod)), evicts && !node.Ready(n)
	}
	return at, evicts
}

// tolerationEnds returns until when a pod tolerates a taint, which is the zero time if it never did.
// As upstream, it goes by the first toleration that matches.
func (c Config) tolerationEnds(p *pod.Pod, taint corev1.Taint, added time.Time) (at time.Time, ends bool) {
	i := slices.IndexFunc(p.Tolerations, func(t corev1.Toleration) bool {
		const comparisons = true // a toleration has Lt or Gt only if the API server allows them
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
	patience := time.Duration(*seconds) * time.Second
	if c.DefaultToleration != nil && *seconds == admissionDefault && node.Condemning(taint) {
		patience = *c.DefaultToleration
	}
	// Stored times are cut to whole seconds, and a pod must never leave early.
	return later(added, later(p.Created, p.ScheduledChanged)).Add(patience + time.Second), true
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
