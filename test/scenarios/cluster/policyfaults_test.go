package cluster

import (
	"fmt"
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestPolicyDisruptionClearsOnlyAStaleTargetCondition(t *testing.T) {
	s := shared(t)
	for name, c := range map[string]struct {
		reason string
		age    time.Duration
	}{"stale": {"PreemptionByScheduler", time.Hour}, "fresh": {"PreemptionByScheduler", 0}, "ending": {"TerminationByKubelet", time.Hour}} {
		s.pod(name, pod{image: lab.ImageManual})
		since := time.Now().Add(-c.age).UTC().Format(time.RFC3339)
		s.patch("pod/"+name, fmt.Sprintf(`status: {conditions: [{type: DisruptionTarget, status: "True", reason: %s, lastTransitionTime: %q}]}`, c.reason, since), "status")
	}
	s.awaitEach("pod", "", "{.metadata.name} "+condition("DisruptionTarget"), "stale False", "fresh True PreemptionByScheduler", "ending True TerminationByKubelet")
}

func TestPolicyQuotaCountsTheRestOfAQuotaThatNamesAnUnlistableKindBeyondUpstream(t *testing.T) {
	s := private(t)
	crd := s.define("Gadget")
	s.create("gadget/stored", "")
	scene.MakeUnlistable(t, s.Cluster, crd)
	s.create("quota/q", `spec: {hard: {secrets: "5", count/gadgets.lab.example: "5"}}`)
	s.Manage(t)
	s.awaitUsed("q", `secrets: "0"`)
}

// stalled is a metric that cannot be sent until it is closed.
type stalled chan struct{}

func (c stalled) MarshalText() ([]byte, error) {
	<-c
	return []byte("1"), nil
}

func TestPolicyHPAWithOtherMetrics(t *testing.T) {
	s := private(t)
	m := serveMetrics(s)
	s.Manage(t, "--horizontal-pod-autoscaler-sync-period=1s")

	s.alongside("of an object", func(s stage) {
		s.fleet(2)
		m.set(s, "requests", "front", "30")
		s.autoscale("sts/web", `maxReplicas: 9, metrics: [{type: Object, object: {describedObject: {apiVersion: v1, kind: Service, name: front},
			metric: {name: requests}, target: {type: AverageValue, averageValue: "10"}}}]`)
		s.await("hpa/web", "{.status.currentReplicas} {.status.desiredReplicas} {.status.currentMetrics[0].object.current.averageValue}", "3 3 10")
		s.awaitEvent("web", "SuccessfulRescale")
	})

	s.alongside("of one container", func(s stage) {
		s.fleet(2)
		m.set(s, "cpu:app", "*", "100m")
		s.autoscale("sts/web", `maxReplicas: 3, metrics: [{type: ContainerResource,
			containerResource: {name: cpu, container: app, target: {type: Utilization, averageUtilization: 50}}}]`)
		s.await("hpa/web", "{.status.currentReplicas} {.status.currentMetrics[0].containerResource.current.averageUtilization}", "3 100")
	})

	s.alongside("that make no sense", func(s stage) {
		s.fleet(2)
		m.set(s, "cpu:app", "*", "plenty")
		s.autoscale("sts/web", "maxReplicas: 3, metrics: ["+halfTheCPU+"]")
		s.await("hpa/web", condition("ScalingActive"), "False FailedGetResourceMetric")
		s.expect("sts/web", replicas, "2")
	})

	s.alongside("BeyondUpstream: beside an API that does not answer", func(s stage) {
		never := make(stalled)
		defer close(never)
		m.values.Store(s.ns+"/queue/*", never)
		for i := range 6 { // more than there are workers
			name := fmt.Sprint("stuck", i)
			s.workload("deploy/"+name, 1, pod{app: name}, "")
			s.autoscale("deploy/"+name, `maxReplicas: 2, metrics: [{type: External, external: {metric: {name: queue}, target: {type: Value, value: "1"}}}]`)
		}
		s.fleet(1)
		m.set(s, "cpu:app", "*", "100m")
		s.autoscale("sts/web", "maxReplicas: 2, metrics: ["+halfTheCPU+"]")
		s.await("sts/web", replicas, "2")
		s.await("hpa/stuck0", condition("ScalingActive"), "False FailedGetExternalMetric")
	})

	s.alongside("that another autoscaler follows too", func(s stage) {
		s.fleet(1)
		s.autoscale("sts/web", "maxReplicas: 3")
		s.create("hpa/rival", "spec: {scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: web}, maxReplicas: 3}")
		s.awaitEach("hpa", "", condition("ScalingActive"), "False AmbiguousSelector", "False AmbiguousSelector")
	})
}
