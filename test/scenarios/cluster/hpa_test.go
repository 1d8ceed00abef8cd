package cluster

import (
	"fmt"
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/lab"
)

func TestPolicyHPA(t *testing.T) {
	s := private(t)
	m := serveMetrics(s)
	s.Manage(t, "--horizontal-pod-autoscaler-sync-period=2s", "--horizontal-pod-autoscaler-downscale-stabilization=1s")
	const utilization = "{.status.currentMetrics[0].resource.current.averageUtilization}"

	s.alongside("scales up in proportion and reports what it saw", func(s stage) {
		s.fleet(2)
		m.set(s, "cpu:app", "web-0", "80m")
		m.set(s, "cpu:app", "web-1", "120m")
		m.set(s, "cpu:app", "*", "0")
		s.autoscale("sts/web", "maxReplicas: 10, metrics: ["+halfTheCPU+"]")
		s.settles("sts/web", 4)
		s.await("hpa/web", "{.status.currentReplicas} {.status.desiredReplicas} {.status.currentMetrics[0].resource.current.averageValue} "+utilization, "4 4 50m 50")
		s.await("hpa/web", condition("AbleToScale")+" "+condition("ScalingActive")+" "+condition("ScalingLimited"), "True ReadyForNewScale True ValidMetricFound False DesiredWithinRange")
		lab.OK(time.Parse(time.RFC3339, s.read("hpa/web", "{.status.lastScaleTime}")))(s.t)
	})

	s.alongside("ignores a deviation within ten percent", func(s stage) {
		s.fleet(4)
		m.set(s, "cpu:app", "*", "54m")
		s.autoscale("sts/web", "maxReplicas: 5, metrics: ["+halfTheCPU+"]")
		s.await("hpa/web", utilization, "54")
		s.keep("sts/web", replicas, "4")
		m.set(s, "cpu:app", "*", "57m")
		s.await("sts/web", replicas, "5")
	})

	s.alongside("stays between its minimum and maximum", func(s stage) {
		s.fleet(3)
		m.set(s, "cpu:app", "*", "500m")
		s.autoscale("sts/web", "minReplicas: 2, maxReplicas: 4, metrics: ["+halfTheCPU+"]")
		s.await("hpa/web", "{.status.currentReplicas} "+condition("ScalingLimited"), "4 True TooManyReplicas")
		m.set(s, "cpu:app", "*", "1m")
		s.await("hpa/web", "{.status.currentReplicas} "+condition("ScalingLimited"), "2 True TooFewReplicas")
		s.expect("sts/web", replicas, "2")
	})

	s.alongside("scales down only after the stabilization window", func(s stage) {
		s.fleet(4)
		m.set(s, "cpu:app", "*", "50m")
		s.autoscale("sts/web", "maxReplicas: 10, behavior: {scaleDown: {stabilizationWindowSeconds: 30}}, metrics: ["+halfTheCPU+"]")
		s.await("hpa/web", utilization, "50")
		m.set(s, "cpu:app", "*", "5m")
		s.await("hpa/web", utilization+" "+condition("AbleToScale"), "5 True ScaleDownStabilized")
		s.settles("sts/web", 4)
		s.await("sts/web", replicas, "1")
	})

	s.alongside("a policy limits the change over its whole period", func(s stage) {
		s.fleet(2)
		m.set(s, "cpu:app", "*", "500m")
		s.autoscale("sts/web", `maxReplicas: 20, metrics: [`+halfTheCPU+`],
			behavior: {scaleUp: {policies: [{type: Pods, value: 3, periodSeconds: 600}, {type: Percent, value: 50, periodSeconds: 600}]}}`)
		s.settles("sts/web", 5)
		s.await("hpa/web", condition("ScalingLimited"), "True ScaleUpLimit")
	})

	s.alongside("pods without metrics count as at target when scaling down", func(s stage) {
		s.fleet(4)
		m.set(s, "cpu:app", "web-2", "10m")
		m.set(s, "cpu:app", "web-3", "10m")
		s.autoscale("sts/web", "maxReplicas: 10, metrics: ["+cpu100m+"]")
		s.settles("sts/web", 3)
	})

	s.alongside("unready pods count as idle when scaling up", func(s stage) {
		s.workload("sts/web", 4, pod{image: lab.ImageManual}, "podManagementPolicy: Parallel")
		s.awaitEach("pod", "", "{.metadata.name}", "web-0", "web-1", "web-2", "web-3")
		for i, cpu := range []string{"150m", "150m", "900m", "900m"} {
			s.running(fmt.Sprint("web-", i), i < 2)
			m.set(s, "cpu:app", fmt.Sprint("web-", i), cpu)
		}
		s.autoscale("sts/web", "maxReplicas: 6, metrics: ["+cpu100m+"]")
		s.await("hpa/web", condition("ScalingActive"), "True ValidMetricFound")
		s.settles("sts/web", 4)
		s.running("web-2", true)
		s.await("sts/web", replicas, "6")
	})

	s.alongside("says why it cannot act", func(s stage) {
		s.autoscale("sts/web", "maxReplicas: 10, metrics: ["+halfTheCPU+"]")
		s.await("hpa/web", condition("AbleToScale"), "False FailedGetScale")
		s.fleet(3)
		s.await("hpa/web", condition("AbleToScale")+" "+condition("ScalingActive"), "True SucceededGetScale False FailedGetResourceMetric")
		s.keep("sts/web", replicas, "3")
		s.patch("sts/web", "spec: {replicas: 0}")
		s.await("hpa/web", condition("ScalingActive"), "False ScalingDisabled")
		s.keep("sts/web", replicas, "0")
	})

	s.alongside("follows the most demanding metric, and never scales down while one is missing", func(s stage) {
		s.fleet(4)
		m.set(s, "requests", "*", "1")
		s.autoscale("sts/web", `maxReplicas: 10, metrics: [{type: Pods, pods: {metric: {name: requests}, target: {type: AverageValue, averageValue: "10"}}},
			{type: External, external: {metric: {name: queue, selector: {matchExpressions: [{key: shard, operator: In, values: [a, b]}]}}, target: {type: AverageValue, averageValue: "30"}}}]`)
		s.await("hpa/web", condition("ScalingActive"), "False FailedGetExternalMetric")
		s.keep("sts/web", replicas, "4")
		m.set(s, "queue", "c", "900")
		m.set(s, "queue", "*", "90")
		s.settles("sts/web", 6)
		m.set(s, "requests", "*", "40")
		s.await("sts/web", replicas, "10")
	})
}
