package scene

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
)

// NewPod takes extra metadata and spec fields as YAML.
func NewPod(t *testing.T, c *lab.Cluster, ns, name, image, metadata, spec string) Object {
	t.Helper()
	return Create(t, c, ns, "{apiVersion: v1, kind: Pod, metadata: {name: %s, %s}, spec: {containers: [{name: app, image: %q}], %s}}",
		name, metadata, image, spec)
}

// ListPods lists the pods that a label selector matches.
func ListPods(t *testing.T, c *lab.Cluster, ns, selector string) []corev1.Pod {
	t.Helper()
	return lab.OK(c.Client.CoreV1().Pods(ns).List(t.Context(), metav1.ListOptions{LabelSelector: selector}))(t).Items
}

// PodCondition is a condition of the pod, or the zero value.
func PodCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}

// PodIsReady checks the readiness of a running pod.
func PodIsReady(t *testing.T, pod Object, want bool) func() error {
	return func() error {
		p := Read[corev1.Pod](t, pod)
		return lab.Want(p.Status.Phase == corev1.PodRunning && lab.PodReady(p) == want, "%s %s with %+v", p.Name, p.Status.Phase,
			PodCondition(p, corev1.PodReady))
	}
}

// Report posts the status of a running lab.ImageManual pod, with these addresses if any are given.
func Report(t *testing.T, pod Object, ready bool, ips ...string) {
	t.Helper()
	Edit(t, pod, func(p *corev1.Pod) {
		lab.MarkRunning(p, ready)
		for _, ip := range ips {
			p.Status.PodIP, p.Status.PodIPs = ips[0], append(p.Status.PodIPs, corev1.PodIP{IP: ip})
		}
	}, "status")
}

// Exit posts the status of a pod whose containers have ended.
func Exit(t *testing.T, pod Object, code int32) {
	t.Helper()
	Edit(t, pod, func(p *corev1.Pod) { lab.MarkExited(p, code) }, "status")
}
