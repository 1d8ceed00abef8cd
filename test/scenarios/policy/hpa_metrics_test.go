package policy

import (
	"fmt"
	"testing"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestHPATakesANegativeMetricForAFailure(t *testing.T) {
	lab.BeyondUpstream(t)
	s := scene.PrivateWithNode(t)
	m := scene.ServeMetrics(s)
	s.Manage(t, scene.FastAutoscaling, "--horizontal-pod-autoscaler-downscale-stabilization=0s")
	for kind, source := range map[string]string{"External": "external", "Pods": "pods"} {
		s.Alongside(kind, func(s scene.Scene) {
			s.AddFleet(2)
			m.Set(s, "queue", "*", "-1")
			s.AddHPA("sts/web", "maxReplicas: 3, metrics: [{type: "+kind+", "+source+
				`: {metric: {name: queue}, target: {type: AverageValue, averageValue: "1"}}}]`)
			s.Await("hpa/web", scene.Condition("ScalingActive"), "False FailedGet"+kind+"Metric")
			s.Expect("sts/web", scene.Replicas, "2")
		})
	}
}

// stalled is a metric that cannot be sent until it is closed.
type stalled chan struct{}

func TestHPAWithOtherMetrics(t *testing.T) {
	s := scene.PrivateWithNode(t)
	m := scene.ServeMetrics(s)
	s.Manage(t, "--horizontal-pod-autoscaler-sync-period=1s")

	s.Alongside("of an object", func(s scene.Scene) {
		s.AddFleet(2)
		m.Set(s, "requests", "front", "30")
		s.AddHPA("sts/web", `maxReplicas: 9, metrics: [{type: Object, object: {describedObject: {apiVersion: v1, kind: Service, name: front},
			metric: {name: requests}, target: {type: AverageValue, averageValue: "10"}}}]`)
		s.Await("hpa/web", "{.status.currentReplicas} {.status.desiredReplicas} {.status.currentMetrics[0].object.current.averageValue}",
			"3 3 10")
		s.AwaitEvent("web", "SuccessfulRescale")
	})

	s.Alongside("of one container", func(s scene.Scene) {
		s.AddFleet(2)
		m.Set(s, "cpu:app", "*", "100m")
		s.AddHPA("sts/web", `maxReplicas: 3, metrics: [{type: ContainerResource,
			containerResource: {name: cpu, container: app, target: {type: Utilization, averageUtilization: 50}}}]`)
		s.Await("hpa/web", "{.status.currentReplicas} {.status.currentMetrics[0].containerResource.current.averageUtilization}", "3 100")
	})

	s.Alongside("that make no sense", func(s scene.Scene) {
		s.AddFleet(2)
		m.Set(s, "cpu:app", "*", "plenty")
		s.AddHPA("sts/web", "maxReplicas: 3, metrics: ["+scene.HalfTheCPU+"]")
		s.Await("hpa/web", scene.Condition("ScalingActive"), "False FailedGetResourceMetric")
		s.Expect("sts/web", scene.Replicas, "2")
	})

	s.Alongside("beside an API that does not answer", func(s scene.Scene) {
		lab.BeyondUpstream(s.T)
		never := make(stalled)
		defer close(never)
		m.Values.Store(s.NS+"/queue/*", never)
		for i := range 6 { // more than there are workers
			name := fmt.Sprint("stuck", i)
			s.AddWorkload("deploy/"+name, 1, scene.PodBody{App: name}, "")
			s.AddHPA("deploy/"+name, `maxReplicas: 2, metrics: [{type: External, external: {metric: {name: queue}, target: {type: Value, value: "1"}}}]`)
		}
		s.AddFleet(1)
		m.Set(s, "cpu:app", "*", "100m")
		s.AddHPA("sts/web", "maxReplicas: 2, metrics: ["+scene.HalfTheCPU+"]")
		s.Await("sts/web", scene.Replicas, "2")
		s.Await("hpa/stuck0", scene.Condition("ScalingActive"), "False FailedGetExternalMetric")
	})

	s.Alongside("that another autoscaler follows too", func(s scene.Scene) {
		s.AddFleet(1)
		s.AddHPA("sts/web", "maxReplicas: 3")
		s.Create("hpa/rival", "spec: {scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: web}, maxReplicas: 3}")
		s.AwaitEach("hpa", "", scene.Condition("ScalingActive"), "False AmbiguousSelector", "False AmbiguousSelector")
	})
}

func (c stalled) MarshalText() ([]byte, error) {
	<-c
	return []byte("1"), nil
}
