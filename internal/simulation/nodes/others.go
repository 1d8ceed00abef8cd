package nodes

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// clockSkew is added to a Lease's duration, since its holder's clock may be behind this machine's.
const clockSkew = time.Minute

// HeldUntil returns the time, on the real clock, at which a Lease no longer shows that its holder is alive. It is zero for a free one.
func HeldUntil(lease *coordinationv1.Lease) time.Time {
	if ptr.Deref(lease.Spec.HolderIdentity, "") == "" || lease.Spec.RenewTime == nil {
		return time.Time{}
	}
	return lease.Spec.RenewTime.Add(time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second + clockSkew)
}

// IsRealKubelets reports whether a Lease is the heartbeat of a node that is not simulated. The Nodes that a test makes by hand have none.
func IsRealKubelets(lease *coordinationv1.Lease) bool {
	return lease.Namespace == corev1.NamespaceNodeLease && lease.Labels[Label] == ""
}
