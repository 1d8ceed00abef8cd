package binder

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

// Recycler describes the pods that empty the volumes of one type.
type Recycler struct {
	// Template, unless it is nil, replaces the default pod. Its first volume becomes the one to empty.
	Template *corev1.Pod
	// A pod gets SecondsPerGi for each GiB of its volume, and at least MinSeconds.
	MinSeconds, SecondsPerGi int
}

const recyclerPrefix = "recycler-for-"

// defaultRecycler has upstream's image, which clusters without a route to its registry have mirrored.
var defaultRecycler = &corev1.Pod{Spec: corev1.PodSpec{
	RestartPolicy: corev1.RestartPolicyNever,
	// The shell ignores SIGTERM, and would go on deleting for the whole grace period.
	TerminationGracePeriodSeconds: new(int64(1)),
	Volumes:                       []corev1.Volume{{Name: "vol"}},
	Containers: []corev1.Container{{
		Name: "pv-recycler", Image: "registry.k8s.io/build-image/debian-base:bookworm-v1.0.6",
		Command:      []string{"/bin/sh"},
		Args:         []string{"-c", `cd /scrub && find . -mindepth 1 -delete && [ -z "$(find . -mindepth 1 -print -quit)" ]`},
		VolumeMounts: []corev1.VolumeMount{{Name: "vol", MountPath: "/scrub"}},
	}},
}}

func (c Config) recyclerFor(pv *corev1.PersistentVolume) Recycler {
	if pv.Spec.NFS != nil {
		return c.NFS
	}
	return c.HostPath
}

func (r Recycler) template() *corev1.Pod { return cmp.Or(r.Template, defaultRecycler) }

func (r Recycler) podKey(pv *corev1.PersistentVolume) loop.Key {
	name := recyclerPrefix + pv.Name
	if len(name) > validation.DNS1123SubdomainMaxLength {
		name = recyclerPrefix + string(pv.UID)
	}
	return loop.Key{Namespace: cmp.Or(r.template().Namespace, metav1.NamespaceDefault), Name: name}
}

func (r Recycler) newPod(pv *corev1.PersistentVolume) *corev1.Pod {
	fresh, key := r.template().DeepCopy(), r.podKey(pv)
	fresh.Namespace, fresh.Name, fresh.GenerateName = key.Namespace, key.Name, ""
	owner := objects.ControllerRef(kinds.PersistentVolumes.API(), pv)
	owner.BlockOwnerDeletion = nil // Admission may refuse that, since the loop's account has no right on the finalizers of PVs.
	fresh.OwnerReferences = []metav1.OwnerReference{owner}

	gibibytes := math.Floor(pv.Spec.Capacity.Storage().AsApproximateFloat64() / (1 << 30))
	seconds := max(gibibytes*float64(r.SecondsPerGi), float64(r.MinSeconds), 1)
	fresh.Spec.ActiveDeadlineSeconds = new(int64(min(seconds, math.MaxInt32)))

	var source corev1.VolumeSource
	if nfs := pv.Spec.NFS; nfs != nil {
		source.NFS = &corev1.NFSVolumeSource{Server: nfs.Server, Path: nfs.Path}
	} else {
		source.HostPath = &corev1.HostPathVolumeSource{Path: pv.Spec.HostPath.Path}
	}
	fresh.Spec.Volumes[0].VolumeSource = source
	if affinity := pv.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		confine(&fresh.Spec, affinity.Required.NodeSelectorTerms) // On another node, the same path holds someone else's files.
	}
	return fresh
}

// confine lets a pod run only on the nodes that match one of some terms, as well as its own affinity.
func confine(spec *corev1.PodSpec, terms []corev1.NodeSelectorTerm) {
	spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
	spec.Affinity.NodeAffinity = cmp.Or(spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	ownTerms := []corev1.NodeSelectorTerm{{}}
	if own := spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution; own != nil {
		ownTerms = own.NodeSelectorTerms
	}
	both := &corev1.NodeSelector{}
	for _, own := range ownTerms {
		for _, term := range terms {
			both.NodeSelectorTerms = append(both.NodeSelectorTerms, corev1.NodeSelectorTerm{
				MatchExpressions: slices.Concat(own.MatchExpressions, term.MatchExpressions),
				MatchFields:      slices.Concat(own.MatchFields, term.MatchFields),
			})
		}
	}
	spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = both
}
