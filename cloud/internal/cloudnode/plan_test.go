package cloudnode

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	cloudapi "k8s.io/cloud-provider/api"
)

func TestAddressesFor(t *testing.T) {
	external := []corev1.NodeAddress{{Type: corev1.NodeExternalIP, Address: "192.0.2.1"}}
	kubelets := []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: "kubelet"}}
	clouds := []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: "cloud"}}
	several := slices.Concat(external, internal("10.0.0.1", "10.0.0.2", "fd00::1"))
	for _, c := range []struct {
		name, provided  string
		fromCloud, want []corev1.NodeAddress // An error is wanted if want is nil.
	}{
		{"the kubelet's host name is kept", "", several, slices.Concat(several, kubelets)},
		{"the cloud's host name wins", "", clouds, clouds},
		{"a provided address displaces its type", "10.0.0.2", several, slices.Concat(internal("10.0.0.2"), external, kubelets)},
		{"two keep their order, in any spelling", "FD00:0::1, 10.0.0.1", several, slices.Concat(internal("fd00::1", "10.0.0.1"), external, kubelets)},
		{"one of two is missing", "10.0.0.1,fd00::2", several, nil},
		{"it is no address", "eth0", several, nil},
	} {
		node := &corev1.Node{Status: corev1.NodeStatus{Addresses: kubelets}}
		node.Annotations = map[string]string{cloudapi.AnnotationAlphaProvidedIPAddr: c.provided}
		if got, err := addressesFor(node, c.fromCloud); !slices.Equal(got, c.want) || (err != nil) != (c.want == nil) {
			t.Errorf("%s: got %v and %v, want %v", c.name, got, err, c.want)
		}
	}
}

func TestSameAddressesMindsTheOrderWithinAType(t *testing.T) {
	name := []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: "a"}}
	if !sameAddresses(slices.Concat(name, internal("10.0.0.1", "10.0.0.2")), slices.Concat(internal("10.0.0.1", "10.0.0.2"), name)) {
		t.Error("the order of the types counts as a change")
	}
	if sameAddresses(internal("10.0.0.1", "10.0.0.2"), internal("10.0.0.2", "10.0.0.1")) {
		t.Error("another first address does not count as a change")
	}
}
