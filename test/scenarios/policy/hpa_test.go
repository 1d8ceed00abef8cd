package policy

import (
	"fmt"
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestHPA(t *testing.T) {
	s := scene.PrivateWithNode(t)
	m := scene.ServeMetrics(s)
	s.Manage(t, "--horizontal-pod-autoscaler-sync-period=2s", "--horizontal-pod-autoscaler-downscale-stabilization=1s")
	const utilization = "{.status.currentMetrics[0].resource.current.averageUtilization}"

	s.Alongside("scales up in proportion and reports what it saw", func(s scene.Scene) {
		s.AddFleet(2)
		m.Set(s, "cpu:app", "web-0", "80m")
		m.Set(s, "cpu:app", "web-1", "120m")
		m.Set(s, "cpu:app", "*", "0")
		s.AddHPA("sts/web", "maxReplicas: 10, metrics: ["+scene.HalfTheCPU+"]")
		settlesAt(s, "sts/web", 4)
		s.Await("hpa/web", "{.status.currentReplicas} {.status.desiredReplicas} {.status.currentMetrics[0].resource.current.averageValue} "+utilization, "4 4 50m 50")
		s.Await("hpa/web", scene.Condition("AbleToScale")+" "+scene.Condition("ScalingActive")+" "+scene.Condition("ScalingLimited"),
			"True ReadyForNewScale True ValidMetricFound False DesiredWithinRange")
		lab.OK(time.Parse(time.RFC3339, s.Read("hpa/web", "{.status.lastScaleTime}")))(s.T)
	})

	s.Alongside("ignores a deviation within ten percent", func(s scene.Scene) {
		s.AddFleet(4)
		m.Set(s, "cpu:app", "*", "54m")
		s.AddHPA("sts/web", "maxReplicas: 5, metrics: ["+scene.HalfTheCPU+"]")
		s.Await("hpa/web", utilization, "54")
		s.Keep("sts/web", scene.Replicas, "4")
		m.Set(s, "cpu:app", "*", "57m")
		s.Await("sts/web", scene.Replicas, "5")
	})

	s.Alongside("stays between its minimum and maximum", func(s scene.Scene) {
		s.AddFleet(3)
		m.Set(s, "cpu:app", "*", "500m")
		s.AddHPA("sts/web", "minReplicas: 2, maxReplicas: 4, metrics: ["+scene.HalfTheCPU+"]")
		s.Await("hpa/web", "{.status.currentReplicas} "+scene.Condition("ScalingLimited"), "4 True TooManyReplicas")
		m.Set(s, "cpu:app", "*", "1m")
		s.Await("hpa/web", "{.status.currentReplicas} "+scene.Condition("ScalingLimited"), "2 True TooFewReplicas")
		s.Expect("sts/web", scene.Replicas, "2")
	})

	s.Alongside("scales down only after the stabilization window", func(s scene.Scene) {
		s.AddFleet(4)
		m.Set(s, "cpu:app", "*", "50m")
		s.AddHPA("sts/web", "maxReplicas: 10, behavior: {scaleDown: {stabilizationWindowSeconds: 30}}, metrics: ["+scene.HalfTheCPU+"]")
		s.Await("hpa/web", utilization, "50")
		m.Set(s, "cpu:app", "*", "5m")
		s.Await("hpa/web", utilization+" "+scene.Condition("AbleToScale"), "5 True ScaleDownStabilized")
		settlesAt(s, "sts/web", 4)
		s.Await("sts/web", scene.Replicas, "1")
	})

	s.Alongside("a policy limits the change over its whole period", func(s scene.Scene) {
		s.AddFleet(2)
		m.Set(s, "cpu:app", "*", "500m")
		s.AddHPA("sts/web", `maxReplicas: 20, metrics: [`+scene.HalfTheCPU+`],
			behavior: {scaleUp: {policies: [{type: Pods, value: 3, periodSeconds: 600}, {type: Percent, value: 50, periodSeconds: 600}]}}`)
		settlesAt(s, "sts/web", 5)
		s.Await("hpa/web", scene.Condition("ScalingLimited"), "True ScaleUpLimit")
	})

	s.Alongside("pods without metrics count as at target when scaling down", func(s scene.Scene) {
		s.AddFleet(4)
		m.Set(s, "cpu:app", "web-2", "10m")
		m.Set(s, "cpu:app", "web-3", "10m")
		s.AddHPA("sts/web", "maxReplicas: 10, metrics: ["+cpu100m+"]")
		settlesAt(s, "sts/web", 3)
	})

	s.Alongside("unready pods count as idle when scaling up", func(s scene.Scene) {
		s.AddWorkload("sts/web", 4, scene.PodBody{Image: lab.ImageManual}, "podManagementPolicy: Parallel")
		s.AwaitEach("pod", "", "{.metadata.name}", "web-0", "web-1", "web-2", "web-3")
		for i, cpu := range []string{"150m", "150m", "900m", "900m"} {
			s.Report(fmt.Sprint("web-", i), i < 2)
			m.Set(s, "cpu:app", fmt.Sprint("web-", i), cpu)
		}
		s.AddHPA("sts/web", "maxReplicas: 6, metrics: ["+cpu100m+"]")
		s.Await("hpa/web", scene.Condition("ScalingActive"), "True ValidMetricFound")
		settlesAt(s, "sts/web", 4)
		s.Report("web-2", true)
		s.Await("sts/web", scene.Replicas, "6")
	})

	s.Alongside("says why it cannot act", func(s scene.Scene) {
		s.AddHPA("sts/web", "maxReplicas: 10, metrics: ["+scene.HalfTheCPU+"]")
		s.Await("hpa/web", scene.Condition("AbleToScale"), "False FailedGetScale")
		s.AddFleet(3)
		s.Await("hpa/web", scene.Condition("AbleToScale")+" "+scene.Condition("ScalingActive"),
			"True SucceededGetScale False FailedGetResourceMetric")
		s.Keep("sts/web", scene.Replicas, "3")
		s.Patch("sts/web", "spec: {replicas: 0}")
		s.Await("hpa/web", scene.Condition("ScalingActive"), "False ScalingDisabled")
		s.Keep("sts/web", scene.Replicas, "0")
	})

	s.Alongside("follows the most demanding metric, and never scales down while one is missing", func(s scene.Scene) {
		s.AddFleet(4)
		m.Set(s, "requests", "*", "1")
		s.AddHPA("sts/web", `maxReplicas: 10, metrics: [{type: Pods, pods: {metric: {name: requests}, target: {type: AverageValue, averageValue: "10"}}},
			{type: External, external: {metric: {name: queue, selector: {matchExpressions: [{key: shard, operator: In, values: [a, b]}]}}, target: {type: AverageValue, averageValue: "30"}}}]`)
		s.Await("hpa/web", scene.Condition("ScalingActive"), "False FailedGetExternalMetric")
		s.Keep("sts/web", scene.Replicas, "4")
		m.Set(s, "queue", "c", "900")
		m.Set(s, "queue", "*", "90")
		settlesAt(s, "sts/web", 6)
		m.Set(s, "requests", "*", "40")
		s.Await("sts/web", scene.Replicas, "10")
	})
}

const cpu100m = "{type: Resource, resource: {name: cpu, target: {type: AverageValue, averageValue: 100m}}}"

// settlesAt waits for a workload to reach a size, and requires it to stay there.
func settlesAt(s scene.Scene, ref string, n int) {
	s.T.Helper()
	s.Await(ref, scene.Replicas, fmt.Sprint(n))
	lab.Stays(s.T, 2*lab.Quiet, fmt.Sprint(ref, " has ", n, " replicas"), s.Shows(ref, scene.Replicas, fmt.Sprint(n)))
}

func TestHPAKeepsWhatNewerReleasesReport(t *testing.T) {
	lab.BeyondUpstream(t)
	var gates []string
	if lab.Minor() < 37 {
		gates = []string{"--feature-gates=HPAScaleToZero=true"}
	}
	s := scene.PrivateWithNode(t, gates...)
	m := scene.ServeMetrics(s)
	s.Manage(t, scene.FastAutoscaling, "--horizontal-pod-autoscaler-downscale-stabilization=0s")
	autoscale := func(s scene.Scene, pods int, queue string) {
		s.AddFleet(pods)
		m.Set(s, "queue", "a", queue)
		s.AddHPA("sts/web", `minReplicas: 0, maxReplicas: 9,
			metrics: [{type: External, external: {metric: {name: queue}, target: {type: AverageValue, averageValue: "100"}}}]`)
		s.Await("hpa/web", scene.Condition("ScalingActive"), "True ValidMetricFound")
	}

	// Before 1.37 an autoscaler has no generation, and both fields are then absent.
	s.Alongside("observedGeneration follows the generation", func(s scene.Scene) {
		autoscale(s, 1, "100")
		s.Patch("hpa/web", "status: {observedGeneration: 7}", "status")
		s.Patch("hpa/web", "spec: {maxReplicas: 5}")
		s.Await("hpa/web", "{.status.observedGeneration}", s.Read("hpa/web", "{.metadata.generation}"))
	})

	s.Alongside("it scales to zero and back, and says so", func(s scene.Scene) {
		autoscale(s, 1, "0")
		s.Await("sts/web", scene.Replicas, "0")
		s.Expect("hpa/web", scene.Condition("ScaledToZero"), "True ScaledToZero")
		m.Set(s, "queue", "a", "300")
		s.Await("sts/web", scene.Replicas, "3")
		s.Await("hpa/web", scene.Condition("ScaledToZero"), "False NotScaledToZero")
	})

	s.Alongside("it leaves zero when its minimum is raised", func(s scene.Scene) {
		autoscale(s, 1, "0")
		s.Await("sts/web", scene.Replicas, "0")
		s.Patch("hpa/web", "spec: {minReplicas: 2}")
		s.Await("sts/web", scene.Replicas, "2")
	})

	s.Alongside("it leaves at zero what a person stopped", func(s scene.Scene) {
		autoscale(s, 2, "200")
		s.Patch("sts/web", "spec: {replicas: 0}")
		s.Await("hpa/web", scene.Condition("ScalingActive"), "False ScalingDisabled")
		s.Keep("sts/web", scene.Replicas, "0")
	})
}
