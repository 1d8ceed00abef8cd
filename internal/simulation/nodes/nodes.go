// Package nodes describes the simulated Nodes, and sends their heartbeats.
package nodes

import (
	"fmt"
	"runtime"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/internal/base/version"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

const (
	// Label marks the Nodes that a simulation has made, and their Leases. As a selector, it matches them.
	Label = "simulate.minikcm.io/node"
	// Most is how many nodes a simulation can have.
	Most = 250
)

var (
	// Resource holds the simulated Nodes whole.
	Resource = loop.Typed[*corev1.Node](kinds.Nodes.API()).Labelled(Label)
	// Pods holds every pod whole, since a kubelet and a scheduler read what the compact pod leaves out.
	Pods = loop.Typed[*corev1.Pod](loop.API{Version: "v1", Kind: "Pod", Resource: "pods", Namespaced: true})
)

// New returns the node of a number, counted from 1, as it registers. The nodes take turns among three zones.
func New(number int, now time.Time) *corev1.Node {
	name := "minikcm"
	if number > 1 {
		name = fmt.Sprint("minikcm-", number)
	}
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:              resource.MustParse("32"),
		corev1.ResourceMemory:           resource.MustParse("128Gi"),
		corev1.ResourceEphemeralStorage: resource.MustParse("1Ti"),
		corev1.ResourcePods:             resource.MustParse("1000"),
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			Label:                      "true",
			corev1.LabelHostname:       name,
			corev1.LabelOSStable:       "linux",
			corev1.LabelArchStable:     runtime.GOARCH,
			corev1.LabelTopologyRegion: "simulated",
			corev1.LabelTopologyZone:   fmt.Sprintf("zone-%c", 'a'+(number-1)%3),
		}},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: capacity,
			Addresses: []corev1.NodeAddress{
				{Type: corev1.NodeInternalIP, Address: fmt.Sprint("192.0.2.", number)}, // The range is set aside for documentation.
				{Type: corev1.NodeHostName, Address: name},
			},
			NodeInfo: corev1.NodeSystemInfo{
				KubeletVersion: version.Kubernetes, ContainerRuntimeVersion: "simulated://" + version.Number,
				OperatingSystem: "linux", Architecture: runtime.GOARCH,
			},
		},
	}
	reportHealth(node, now)
	return node
}

// Address returns a node's internal address, or "".
func Address(node *corev1.Node) string {
	for _, a := range node.Status.Addresses {
		if a.Type == corev1.NodeInternalIP {
			return a.Address
		}
	}
	return ""
}
