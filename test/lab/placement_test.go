package lab

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestFits(t *testing.T) {
	pinnedTo := func(node string) string {
		return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " +
			"{nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [" + node + "]}]}]}}}"
	}
	for _, tc := range []struct {
		pod, node string
		want      bool
	}{
		{"", "", true},
		{"nodeSelector: {disk: ssd}", "", true},
		{"nodeSelector: {disk: tape}", "", false},
		{pinnedTo("a"), "", true},
		{pinnedTo("b"), "", false},
		{"", "taints: [{key: k, effect: NoSchedule}]", false},
		{"", "taints: [{key: k, effect: NoExecute}]", false},
		{"", "taints: [{key: k, effect: PreferNoSchedule}]", true},
		{"tolerations: [{key: k, operator: Exists}]", "taints: [{key: k, effect: NoSchedule}]", true},
		{"", "unschedulable: true", false},
		{"tolerations: [{key: node.kubernetes.io/unschedulable, operator: Exists}]", "unschedulable: true", true},
	} {
		var pod corev1.Pod
		var node corev1.Node
		Must(t, yaml.UnmarshalStrict([]byte("spec: {"+tc.pod+"}"), &pod))
		Must(t, yaml.UnmarshalStrict([]byte("{metadata: {name: a, labels: {disk: ssd}}, spec: {"+tc.node+"}}"), &node))
		if got := fits(&pod, &node); got != tc.want {
			t.Errorf("the pod {%s} on the node {%s}: fits is %v", tc.pod, tc.node, got)
		}
	}
}
