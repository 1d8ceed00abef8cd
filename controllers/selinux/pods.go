package selinux

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

var labelledPods = loop.Projected(pod.Resource.API(), project,
	"status.phase", "spec.volumes", "spec.securityContext",
	"spec.containers.volumeMounts", "spec.containers.securityContext",
	"spec.initContainers.volumeMounts", "spec.initContainers.securityContext",
	"spec.ephemeralContainers",
)

// A labelledPod has no mounts once it has ended.
type labelledPod struct {
	metav1.ObjectMeta
	policy corev1.PodSELinuxChangePolicy
	mounts []mount
}

// A mount is a volume with the labels of the containers that mount it.
type mount struct {
	volume corev1.Volume
	labels []label
}

// A label holds the user, role, type and level. The node's defaults fill in those that are empty.
type label [4]string

func (l label) String() string {
	if l == (label{}) {
		return ""
	}
	return strings.Join(l[:], ":")
}

// conflictsWith takes an empty part to match, since it may be the default. A level has no default that two pods could share.
func (l label) conflictsWith(other label) bool {
	const level = 3
	for i := range l {
		if l[i] != other[i] && (i == level || l[i] != "" && other[i] != "") {
			return true
		}
	}
	return (l == label{}) != (other == label{})
}

func project(whole *corev1.Pod) *labelledPod {
	context := ptr.Deref(whole.Spec.SecurityContext, corev1.PodSecurityContext{})
	projected := &labelledPod{
		ObjectMeta: metav1.ObjectMeta{Namespace: whole.Namespace, Name: whole.Name, UID: whole.UID, ResourceVersion: whole.ResourceVersion},
		policy:     ptr.Deref(context.SELinuxChangePolicy, ""),
	}
	if whole.Status.Phase == corev1.PodSucceeded || whole.Status.Phase == corev1.PodFailed {
		return projected
	}
	containers := slices.Concat(whole.Spec.InitContainers, whole.Spec.Containers)
	for _, ephemeral := range whole.Spec.EphemeralContainers {
		containers = append(containers, corev1.Container(ephemeral.EphemeralContainerCommon))
	}
	labels := map[string][]label{}
	for _, container := range containers {
		own := ptr.Deref(container.SecurityContext, corev1.SecurityContext{}).SELinuxOptions
		options := cmp.Or(own, context.SELinuxOptions, &corev1.SELinuxOptions{})
		l := label{options.User, options.Role, options.Type, options.Level}
		for _, m := range container.VolumeMounts {
			if !slices.Contains(labels[m.Name], l) {
				labels[m.Name] = append(labels[m.Name], l)
			}
		}
	}
	for _, v := range whole.Spec.Volumes {
		if v.Ephemeral != nil {
			v.VolumeSource = corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: whole.Name + "-" + v.Name}}
		}
		mayBeShared := v.PersistentVolumeClaim != nil || diskOfInline(&v, whole.Namespace) != disk{}
		if len(labels[v.Name]) > 1 || len(labels[v.Name]) == 1 && mayBeShared {
			projected.mounts = append(projected.mounts, mount{v, labels[v.Name]})
		}
	}
	return projected
}
