package cluster

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

const fastAutoscaling = "--horizontal-pod-autoscaler-sync-period=1s"

func TestPolicyAFailureIsRewordedOnlyWhenItsCauseChangesWithUpstreamBeyondUpstream(t *testing.T) {
	s := stage{scene.Private(t), t, "default"}
	flags := []string{fastAutoscaling, "--controllers=*,-garbagecollector"} // the pod's owners do not exist
	upstream := s.ManageWith(t, lab.Upstream(), flags...)
	s = s.in(s.Namespace(t))
	ownedBy := func(name string) string {
		return "ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: " + name + ", uid: " + name + ", controller: true}]"
	}
	s.create("pod/web", "metadata: {labels: {app: web}, "+ownedBy("first")+"}, spec: {containers: [{name: app, image: app}]}")
	s.budget("b", "maxUnavailable: 1")
	s.autoscale("deploy/first", "maxReplicas: 3")
	s.await("pdb/b", condition("DisruptionAllowed"), "False SyncFailed")
	s.await("hpa/first", condition("AbleToScale"), "False FailedGetScale")
	upstream.Kill()

	since := time.Now()
	s.Manage(t, flags...)
	control := s.in(s.Namespace(t))
	control.budget("b", "minAvailable: 1")
	control.await("pdb/b", condition("DisruptionAllowed"), "False InsufficientPods")
	lab.Stays(t, lab.Quiet, "nothing is rewritten", func() error {
		writes := slices.Concat(s.writes(since, "poddisruptionbudgets"), s.writes(since, "horizontalpodautoscalers"))
		return lab.Want(len(writes) == 0, "the writes %q", writes)
	})

	s.patch("pod/web", "metadata: {"+ownedBy("second")+"}")
	s.patch("hpa/first", "spec: {scaleTargetRef: {name: second}}")
	for _, ref := range []string{"pdb/b", "hpa/first"} {
		lab.Eventually(t, ref+" names the new cause", func() error {
			message := s.read(ref, "{.status.conditions[0].message}")
			return lab.Want(strings.Contains(message, "second"), "the message %q", message)
		})
	}
}

func TestPolicyHPATakesANegativeMetricForAFailureBeyondUpstream(t *testing.T) {
	s := private(t)
	m := serveMetrics(s)
	s.Manage(t, fastAutoscaling, "--horizontal-pod-autoscaler-downscale-stabilization=0s")
	for kind, source := range map[string]string{"External": "external", "Pods": "pods"} {
		s.alongside(kind, func(s stage) {
			s.fleet(2)
			m.set(s, "queue", "*", "-1")
			s.autoscale("sts/web", "maxReplicas: 3, metrics: [{type: "+kind+", "+source+
				`: {metric: {name: queue}, target: {type: AverageValue, averageValue: "1"}}}]`)
			s.await("hpa/web", condition("ScalingActive"), "False FailedGet"+kind+"Metric")
			s.expect("sts/web", replicas, "2")
		})
	}
}
