package pod

import (
	"maps"
	"slices"
	"strings"
	"unique"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/internal/base/intern"
	"github.com/minikcm/minikcm/internal/base/pinning"
	"github.com/minikcm/minikcm/loop"
)

// Resource is the one pod cache of the built-in loops.
var Resource = loop.Projected(loop.API{Version: "v1", Kind: "Pod", Resource: "pods", Namespaced: true}, Project, decoded...).
	Without(skipped...).KeepsMetadata().DecodedBy(decode)

// These list what Project reads for each part of a Pod, and skipped what it does not read within that. A test holds them to it.
var (
	ownFields = slices.Concat(
		under("metadata", "name uid resourceVersion generation creationTimestamp deletionTimestamp deletionGracePeriodSeconds"),
		under("spec", "nodeName hostname volumes resourceClaims "+
			"affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms.matchFields"),
		under("status", "podIP podIPs startTime resourceClaimStatuses extendedResourceClaimStatus.resourceClaimName"),
		under("status.conditions", "type lastTransitionTime"),
	)
	metaFields = under("metadata", "namespace labels annotations ownerReferences finalizers")
	specFields = slices.Concat(
		under("spec", "subdomain tolerations restartPolicy priorityClassName activeDeadlineSeconds overhead resources "+
			"schedulingGroup affinity.podAffinity affinity.podAntiAffinity"),
		under("spec.containers spec.initContainers", "name ports resources restartPolicy"),
	)
	statusFields = slices.Concat(
		under("status", "phase reason qosClass ephemeralContainerStatuses.state.running"),
		under("status.conditions", "type status reason"),
		under("status.containerStatuses status.initContainerStatuses",
			"name restartCount resources allocatedResources state.running state.terminated.exitCode state.terminated.finishedAt"),
	)
	decoded = slices.Concat(ownFields, metaFields, specFields, statusFields)
	skipped = under("spec.volumes", "configMap secret projected downwardAPI emptyDir hostPath image gitRepo")

	annotations = []string{
		corev1.PodDeletionCost, FailuresAnnotation,
		batchv1.JobCompletionIndexAnnotation, batchv1.JobIndexFailureCountAnnotation, batchv1.JobIndexIgnoredFailureCountAnnotation,
	}
)

func under(parents, fields string) (paths []string) {
	for parent := range strings.FieldsSeq(parents) {
		for field := range strings.FieldsSeq(fields) {
			paths = append(paths, parent+"."+field)
		}
	}
	return paths
}

// The tables hold only immutable values, so managers in one process share them safely.
var (
	metas    intern.Table[Meta]
	specs    intern.Table[Spec]
	statuses intern.Table[Status]
)

// Project makes the compact form of a pod. It takes its argument apart.
func Project(whole *corev1.Pod) *Pod {
	p := ownPartOf(whole)
	p.Meta, p.Spec, p.Status = metaOf(&whole.ObjectMeta), specOf(&whole.Spec), statusOf(&whole.Status)
	return p
}

// ownPartOf makes a pod without the parts that it shares.
func ownPartOf(whole *corev1.Pod) *Pod {
	node := unique.Make(whole.Spec.NodeName)
	p := &Pod{
		Name: whole.Name, UID: whole.UID, ResourceVersion: whole.ResourceVersion, Generation: whole.Generation,
		Created: whole.CreationTimestamp.Time, NodeName: node.Value(), node: node, Hostname: whole.Spec.Hostname,
		Claims: claimsOf(whole),
	}
	if whole.DeletionTimestamp != nil {
		p.Deletion = &Deletion{*whole.DeletionTimestamp, whole.DeletionGracePeriodSeconds}
	}
	if p.NodeName == "" {
		p.TargetNode = pinning.Node(&whole.Spec)
	}
	for _, ip := range whole.Status.PodIPs {
		p.IPs = append(p.IPs, ip.IP)
	}
	if len(p.IPs) == 0 && whole.Status.PodIP != "" {
		p.IPs = []string{whole.Status.PodIP}
	}
	p.takeTimes(&whole.Status)
	return p
}

// takeTimes moves the times out of the status, which leaves what replicas share.
func (p *Pod) takeTimes(status *corev1.PodStatus) {
	if status.StartTime != nil {
		p.Started = status.StartTime.Time
	}
	for i, c := range slices.Backward(status.Conditions) {
		switch c.Type {
		case corev1.PodReady:
			p.ReadyChanged = c.LastTransitionTime.Time
		case corev1.PodScheduled:
			p.ScheduledChanged = c.LastTransitionTime.Time
		case corev1.DisruptionTarget:
			p.DisruptionChanged = c.LastTransitionTime.Time
		default:
		}
		status.Conditions[i].LastTransitionTime = metav1.Time{}
	}
	for _, c := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses, status.EphemeralContainerStatuses) {
		if c.State.Running != nil {
			c.State.Running.StartedAt = metav1.Time{}
		}
	}
}

// share interns what build makes of the fields in key.
func share[T any](table *intern.Table[T], key interface{ Marshal() ([]byte, error) }, build func() *T) *T {
	encoding, err := key.Marshal()
	if err != nil {
		return build()
	}
	return table.Get(encoding, build)
}

func metaOf(m *metav1.ObjectMeta) *Meta {
	maps.DeleteFunc(m.Annotations, func(key, _ string) bool { return !slices.Contains(annotations, key) })
	if len(m.Annotations) == 0 {
		m.Annotations = nil
	}
	key := &metav1.ObjectMeta{Namespace: m.Namespace, Labels: m.Labels, Annotations: m.Annotations, OwnerReferences: m.OwnerReferences, Finalizers: m.Finalizers}
	return share(&metas, key, func() *Meta { return &Meta{m.Namespace, m.Labels, m.Annotations, m.OwnerReferences, m.Finalizers} })
}

func specOf(s *corev1.PodSpec) *Spec {
	s.NodeName, s.Hostname, s.Volumes, s.ResourceClaims = "", "", nil, nil
	if s.Affinity != nil {
		s.Affinity.NodeAffinity = nil
	}
	return share(&specs, s, func() *Spec {
		spec := &Spec{
			Tolerations: s.Tolerations, RestartPolicy: s.RestartPolicy, Subdomain: s.Subdomain, PriorityClassName: s.PriorityClassName,
			ActiveDeadlineSeconds: s.ActiveDeadlineSeconds, Overhead: s.Overhead, Resources: s.Resources,
			CrossNamespaceAffinity: crossesNamespaces(s.Affinity),
		}
		if s.SchedulingGroup != nil {
			spec.PodGroup = ptr.Deref(s.SchedulingGroup.PodGroupName, "")
		}
		for i, c := range slices.Concat(s.InitContainers, s.Containers) {
			role := Main
			if i < len(s.InitContainers) {
				role = Init
				if c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
					role = Sidecar
				}
			}
			spec.Containers = append(spec.Containers, Container{c.Name, role, c.Ports, c.Resources})
		}
		return spec
	})
}

func statusOf(s *corev1.PodStatus) *Status {
	key := &corev1.PodStatus{
		Phase: s.Phase, Reason: s.Reason, QOSClass: s.QOSClass, Conditions: s.Conditions,
		InitContainerStatuses: s.InitContainerStatuses, ContainerStatuses: s.ContainerStatuses,
		EphemeralContainerStatuses: s.EphemeralContainerStatuses,
	}
	return share(&statuses, key, func() *Status {
		status := &Status{Phase: s.Phase, Reason: s.Reason, QOSClass: s.QOSClass}
		status.EphemeralRunning = slices.ContainsFunc(s.EphemeralContainerStatuses, func(c corev1.ContainerStatus) bool {
			return c.State.Running != nil
		})
		for _, c := range s.Conditions {
			status.Conditions = append(status.Conditions, Condition{c.Type, c.Status, c.Reason})
		}
		for i, c := range slices.Concat(s.InitContainerStatuses, s.ContainerStatuses) {
			state := ContainerState{
				Name: c.Name, Init: i < len(s.InitContainerStatuses), Running: c.State.Running != nil, Restarts: c.RestartCount,
				Resources: c.Resources, Allocated: c.AllocatedResources,
			}
			if t := c.State.Terminated; t != nil {
				state.Exit = &Exit{t.ExitCode, t.FinishedAt.Time}
			}
			status.States = append(status.States, state)
		}
		return status
	})
}

func claimsOf(whole *corev1.Pod) *Claims {
	var volumes []corev1.Volume
	for _, v := range whole.Spec.Volumes {
		v.ConfigMap, v.Secret, v.Projected, v.DownwardAPI, v.EmptyDir, v.HostPath, v.Image, v.GitRepo = nil, nil, nil, nil, nil, nil, nil, nil
		if v.VolumeSource != (corev1.VolumeSource{}) {
			volumes = append(volumes, v)
		}
	}
	var extended string
	if status := whole.Status.ExtendedResourceClaimStatus; status != nil {
		extended = status.ResourceClaimName
	}
	if len(volumes)+len(whole.Spec.ResourceClaims) == 0 && extended == "" {
		return nil
	}
	return &Claims{volumes, whole.Spec.ResourceClaims, whole.Status.ResourceClaimStatuses, extended}
}

func crossesNamespaces(a *corev1.Affinity) bool {
	if a == nil {
		return false
	}
	var terms []corev1.PodAffinityTerm
	add := func(required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) {
		terms = append(terms, required...)
		for _, weighted := range preferred {
			terms = append(terms, weighted.PodAffinityTerm)
		}
	}
	if p := a.PodAffinity; p != nil {
		add(p.RequiredDuringSchedulingIgnoredDuringExecution, p.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if p := a.PodAntiAffinity; p != nil {
		add(p.RequiredDuringSchedulingIgnoredDuringExecution, p.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	return slices.ContainsFunc(terms, func(t corev1.PodAffinityTerm) bool { return len(t.Namespaces) > 0 || t.NamespaceSelector != nil })
}
