package nodelifecycle

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTaints(t *testing.T) {
	const notReady, unreachable = corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable
	evicting := []corev1.Taint{{Key: notReady, Effect: corev1.TaintEffectNoExecute, TimeAdded: new(metav1.Unix(1, 0))}}
	for _, c := range []struct {
		name    string
		ready   corev1.ConditionStatus
		taints  []corev1.Taint
		allowed permission
		want    []string
	}{
		{"recovered", "True", evicting, permission{true, true}, nil},
		{"waiting for its turn", "False", nil, permission{keep: true}, []string{notReady + ":NoSchedule@9"}},
		{"its turn", "Unknown", nil, permission{true, true}, []string{unreachable + ":NoSchedule@9", unreachable + ":NoExecute@9"}},
		{"a swap keeps the time", "Unknown", evicting, permission{keep: true}, []string{unreachable + ":NoSchedule@9", unreachable + ":NoExecute@1"}},
		{"the brake", "False", evicting, permission{}, []string{notReady + ":NoSchedule@9"}},
		{"never reported", "", nil, permission{true, true}, nil},
	} {
		n := &corev1.Node{Spec: corev1.NodeSpec{Taints: c.taints}}
		if c.ready != "" {
			n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: c.ready}}
		}
		n.Spec.Taints = taintsFor(n, c.allowed, time.Unix(9, 0))
		var got []string
		for _, taint := range n.Spec.Taints {
			got = append(got, fmt.Sprintf("%s@%d", taint.ToString(), taint.TimeAdded.Unix()))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q", c.name, got)
		}
		if !slices.Equal(taintsFor(n, c.allowed, time.Unix(20, 0)), n.Spec.Taints) {
			t.Errorf("%s: a second pass writes again", c.name)
		}
	}
}

func TestZoneRate(t *testing.T) {
	config := Config{EvictionRate: 0.1, SecondaryEvictionRate: 0.01, LargeClusterSize: 50, UnhealthyZoneThreshold: 0.55}
	for _, c := range []struct {
		size, unhealthy int
		want            float32
	}{{10, 5, 0.1}, {10, 6, 0}, {3, 2, 0.1}, {10, 10, 0.1}, {50, 30, 0}, {51, 30, 0.01}, {100, 55, 0.01}, {100, 54, 0.1}} {
		if got := config.rate(zone{size: c.size, unhealthy: c.unhealthy}); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestLegacyLabelsFollowTheStableOnes(t *testing.T) {
	n := &corev1.Node{}
	n.Labels = map[string]string{corev1.LabelOSStable: "linux", "beta.kubernetes.io/os": "plan9", "beta.kubernetes.io/arch": "arm64"}
	if got := legacyLabels(n); !maps.Equal(got, map[string]string{"beta.kubernetes.io/os": "linux"}) {
		t.Errorf("got %v", got)
	}
}
