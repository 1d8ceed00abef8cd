package rig

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cloud-provider/api"

	"github.com/minikcm/minikcm/test/lab"
)

// Address is the internal address of the nth instance, counted from zero.
func Address(n int) string { return fmt.Sprintf("10.0.%d.%d", n/250, n%250+1) }

// PodCIDR is the pod range of the nth node, counted from zero.
func PodCIDR(n int) string { return fmt.Sprintf("10.%d.%d.0/24", 128+n/256, n%256) }

// NewNode is a ready node as a kubelet with --cloud-provider=external registers it.
func NewNode(name string, podCIDRs ...string) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:        name,
			Labels:      map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"},
			Annotations: map[string]string{"volumes.kubernetes.io/controller-managed-attach-detach": "true"},
		},
		Spec: corev1.NodeSpec{
			PodCIDRs: podCIDRs,
			Taints:   []corev1.Taint{{Key: api.TaintExternalCloudProvider, Value: "true", Effect: corev1.TaintEffectNoSchedule}},
		},
		Status: lab.NodeStatus(name),
	}
}

// NewService is a Service of type LoadBalancer on port 80.
func NewService(name string) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeLoadBalancer, Selector: map[string]string{"app": name},
			Ports: []corev1.ServicePort{{Name: "http", Port: 80}},
		},
	}
}
