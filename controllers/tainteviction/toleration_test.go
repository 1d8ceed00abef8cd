package tainteviction

import (
	"math"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/loop/kinds/pod"
)

func TestWhenATolerationEnds(t *testing.T) {
	const atOnce, never, unreachable = 0, -1, corev1.TaintNodeUnreachable
	config := Config{DefaultToleration: new(20 * time.Second)}
	for _, c := range []struct {
		name, taint, tolerated string
		seconds                *int64
		bound, want            int64
	}{
		{"not tolerated", "drain", "other", nil, 0, atOnce},
		{"tolerated for good", "drain", "drain", nil, 0, never},
		{"tolerated for no time", "drain", "drain", new(int64(-5)), 0, atOnce},
		{"from the taint", "drain", "drain", new(int64(60)), 10, 161},
		{"from the binding", "drain", "drain", new(int64(60)), 200, 261},
		{"too long to count", "drain", "drain", new(int64(math.MaxInt64)), 0, never},
		{"the default is replaced", unreachable, unreachable, new(int64(300)), 0, 121},
		{"another time is not", unreachable, unreachable, new(int64(301)), 0, 402},
		{"nor is another taint's", "drain", "drain", new(int64(300)), 0, 401},
	} {
		p := &pod.Pod{ScheduledChanged: time.Unix(c.bound, 0), Spec: &pod.Spec{Tolerations: []corev1.Toleration{
			{Key: c.tolerated, Operator: corev1.TolerationOpExists, TolerationSeconds: c.seconds},
		}}}
		at, ends := config.tolerationEnds(p, corev1.Taint{Key: c.taint, Effect: corev1.TaintEffectNoExecute}, time.Unix(100, 0))
		if ends != (c.want != never) || ends && max(at.Unix(), atOnce) != c.want {
			t.Errorf("%s: ends is %v, at %d", c.name, ends, at.Unix())
		}
	}
}

func TestAVerdictFromBeforeContactIsStale(t *testing.T) {
	const atOnce, never, unreachable = 0, -1, corev1.TaintNodeUnreachable
	config, contactSince := Config{NodeGracePeriod: 50 * time.Second}, time.Unix(100, 5e8)
	for _, c := range []struct {
		name, taint string
		ready       corev1.ConditionStatus
		added, want int64
	}{
		{"it waits for a grace period", unreachable, corev1.ConditionUnknown, 99, 150},
		{"a ready node refutes it", unreachable, corev1.ConditionTrue, 99, never},
		{"one from the second in which contact began is fresh", unreachable, corev1.ConditionUnknown, 100, atOnce},
		{"a fresh one holds on a ready node", unreachable, corev1.ConditionTrue, 101, atOnce},
		{"another taint is no verdict", "drain", corev1.ConditionTrue, 99, atOnce},
	} {
		n := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: c.ready}}}}
		taint := corev1.Taint{Key: c.taint, Effect: corev1.TaintEffectNoExecute}
		at, evicts := config.evictsAt(&pod.Pod{Spec: &pod.Spec{}}, n, taint, time.Unix(c.added, 0), contactSince)
		if evicts != (c.want != never) || evicts && max(at.Unix(), atOnce) != c.want {
			t.Errorf("%s: evicts is %v, at %d", c.name, evicts, at.Unix())
		}
	}
}
