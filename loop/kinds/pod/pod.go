// Package pod is the compact, read-only form in which the built-in loops see pods.
//
// Pods dominate a controller manager's memory. This form has only the fields that some loop reads,
// and what replicas have in common is stored once. To read another field, add it here and to projection.go.
package pod

import (
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// FailuresAnnotation says how many pods of a DaemonSet or a StatefulSet have failed in a row in this pod's place.
const FailuresAnnotation = "minikcm.io/failures-in-a-row"

// Pod is one pod. Its three embedded parts are shared with other pods, and a part
// that has not changed keeps its address, so comparing pointers tells what has.
type Pod struct {
	*Meta
	*Spec
	*Status

	Name            string
	UID             types.UID
	ResourceVersion string
	Generation      int64
	Created         time.Time
	Deletion        *Deletion // nil unless it is terminating

	NodeName string
	// node keeps NodeName's bytes shared among the pods of a node, which lasts only while some handle does.
	node unique.Handle[string]
	// TargetNode is the node that an unscheduled pod is tied to by name, as a DaemonSet's is.
	TargetNode string
	Hostname   string
	IPs        []string
	Claims     *Claims // nil for a pod with neither storage nor devices

	// Started is when the kubelet took the pod. The others are the last transitions of the conditions
	// Ready, PodScheduled and DisruptionTarget, whatever their status. Each is zero if it is not known.
	Started, ReadyChanged, ScheduledChanged, DisruptionChanged time.Time
}

// Meta is the metadata that replicas share.
type Meta struct {
	Namespace string
	Labels    map[string]string
	// Annotations holds only those that a loop reads.
	Annotations map[string]string
	Owners      []metav1.OwnerReference
	Finalizers  []string
}

// Deletion says when a terminating pod's time is up, and how long it was given.
type Deletion struct {
	Deadline           metav1.Time
	GracePeriodSeconds *int64
}

// Spec is the part of the spec that replicas share.
type Spec struct {
	// Containers holds the init containers, and then the others.
	Containers        []Container
	Tolerations       []corev1.Toleration
	RestartPolicy     corev1.RestartPolicy
	Subdomain         string
	PriorityClassName string
	// PodGroup is the name in spec.schedulingGroup, or empty.
	PodGroup              string
	ActiveDeadlineSeconds *int64
	Overhead              corev1.ResourceList
	Resources             *corev1.ResourceRequirements // of the pod as a whole
	// CrossNamespaceAffinity is set if a pod affinity or anti-affinity term names or selects namespaces.
	CrossNamespaceAffinity bool
}

// Role says how a container runs.
type Role uint8

// A Sidecar is an init container that goes on running.
const (
	Main Role = iota
	Init
	Sidecar
)

// Container is one container's spec.
type Container struct {
	Name      string
	Role      Role
	Ports     []corev1.ContainerPort
	Resources corev1.ResourceRequirements
}

// Claims is the storage and the devices that a pod asks for.
type Claims struct {
	// Volumes leaves out the sorts that only the kubelet deals with, such as Secrets and empty directories.
	Volumes        []corev1.Volume
	Devices        []corev1.PodResourceClaim
	DeviceStatuses []corev1.PodResourceClaimStatus
	// ExtendedResourceClaim names the ResourceClaim that the scheduler made for the pod's extended resources, or is empty.
	ExtendedResourceClaim string
}

// Status is the part of the status that replicas share, which is all but addresses and most times.
type Status struct {
	Phase      corev1.PodPhase
	Reason     string
	QOSClass   corev1.PodQOSClass
	Conditions []Condition
	// States is in the order of the status: init containers first. It leaves out ephemeral containers.
	States []ContainerState
	// EphemeralRunning is set while any of those is running.
	EphemeralRunning bool
}

// Condition is a pod condition without its times and message.
type Condition struct {
	Type   corev1.PodConditionType
	Status corev1.ConditionStatus
	Reason string
}

// ContainerState is one container's status.
type ContainerState struct {
	Name     string
	Init     bool
	Running  bool
	Restarts int32
	Exit     *Exit // nil unless it has terminated
	// Resources and Allocated are what it really has, which differs from the spec during a resize.
	Resources *corev1.ResourceRequirements
	Allocated corev1.ResourceList
}

// Exit is how a container ended.
type Exit struct {
	Code     int32
	Finished time.Time
}

// Condition returns the condition of a type, or the zero Condition.
func (s *Status) Condition(kind corev1.PodConditionType) Condition {
	for _, c := range s.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return Condition{}
}

// Ready reports whether the Ready condition is true.
func (s *Status) Ready() bool { return s.Condition(corev1.PodReady).Status == corev1.ConditionTrue }

// Finished reports whether the pod has succeeded or failed.
func (s *Status) Finished() bool {
	return s.Phase == corev1.PodSucceeded || s.Phase == corev1.PodFailed
}

// Terminating reports whether the pod's deletion has begun.
func (p *Pod) Terminating() bool { return p.Deletion != nil }

// Active reports whether the pod is neither finished nor terminating.
func (p *Pod) Active() bool { return !p.Finished() && !p.Terminating() }

// Available reports whether the pod has been ready for minReadySeconds. If it
// only has to wait, at is when it will have been; otherwise at is zero.
func (p *Pod) Available(minReadySeconds int32, now time.Time) (available bool, at time.Time) {
	if !p.Ready() || minReadySeconds == 0 {
		return p.Ready(), time.Time{}
	}
	if p.ReadyChanged.IsZero() {
		return false, time.Time{}
	}
	at = p.ReadyChanged.Add(time.Duration(minReadySeconds) * time.Second)
	if now.Before(at) {
		return false, at
	}
	return true, time.Time{}
}
