package cluster

import (
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

// These are the parts of a status that upstream writes in releases after 1.34.

func TestPolicyHPAKeepsWhatNewerReleasesReportBeyondUpstream(t *testing.T) {
	var gates []string
	if lab.Minor() < 37 {
		gates = []string{"--feature-gates=HPAScaleToZero=true"}
	}
	s := private(t, gates...)
	m := serveMetrics(s)
	s.Manage(t, fastAutoscaling, "--horizontal-pod-autoscaler-downscale-stabilization=0s")
	autoscale := func(s stage, pods int, queue string) {
		s.fleet(pods)
		m.set(s, "queue", "a", queue)
		s.autoscale("sts/web", `minReplicas: 0, maxReplicas: 9,
			metrics: [{type: External, external: {metric: {name: queue}, target: {type: AverageValue, averageValue: "100"}}}]`)
		s.await("hpa/web", condition("ScalingActive"), "True ValidMetricFound")
	}

	// Before 1.37 an autoscaler has no generation, and both fields are then absent.
	s.alongside("observedGeneration follows the generation", func(s stage) {
		autoscale(s, 1, "100")
		s.patch("hpa/web", "status: {observedGeneration: 7}", "status")
		s.patch("hpa/web", "spec: {maxReplicas: 5}")
		s.await("hpa/web", "{.status.observedGeneration}", s.read("hpa/web", "{.metadata.generation}"))
	})

	s.alongside("it scales to zero and back, and says so", func(s stage) {
		autoscale(s, 1, "0")
		s.await("sts/web", replicas, "0")
		s.expect("hpa/web", condition("ScaledToZero"), "True ScaledToZero")
		m.set(s, "queue", "a", "300")
		s.await("sts/web", replicas, "3")
		s.await("hpa/web", condition("ScaledToZero"), "False NotScaledToZero")
	})

	s.alongside("it leaves zero when its minimum is raised", func(s stage) {
		autoscale(s, 1, "0")
		s.await("sts/web", replicas, "0")
		s.patch("hpa/web", "spec: {minReplicas: 2}")
		s.await("sts/web", replicas, "2")
	})

	s.alongside("it leaves at zero what a person stopped", func(s stage) {
		autoscale(s, 2, "200")
		s.patch("sts/web", "spec: {replicas: 0}")
		s.await("hpa/web", condition("ScalingActive"), "False ScalingDisabled")
		s.keep("sts/web", replicas, "0")
	})
}

func TestStorageClaimSaysWhetherItIsUnused(t *testing.T) {
	s := shared(t)
	s.bound("data", disk{})
	if lab.Minor() < 37 {
		s.keep("pvc/data", condition("Unused"), "")
		return
	}
	s.await("pvc/data", condition("Unused"), "True NoPodsUsingPVC")
	s.pod("waiting", pod{node: "-", spec: "schedulerName: nobody, " + mounts("data")})
	s.await("pvc/data", condition("Unused"), "False PodUsingPVC")
	s.pod("user", pod{image: lab.ImageManual, spec: "restartPolicy: Never, " + mounts("data")})
	s.remove("pod/waiting")
	s.keep("pvc/data", condition("Unused"), "False PodUsingPVC")
	s.finish("user", 0)
	s.await("pvc/data", condition("Unused"), "True NoPodsUsingPVC")
}

func TestPolicyQuotaRecountsDevicesAsExtendedResourcesBeyondUpstreamSince134(t *testing.T) {
	s := shared(t)
	const implicit = `{.status.used.requests\.deviceclass\.resource\.kubernetes\.io/$NS}`
	const extended = `{.status.used.requests\.$NS\.example/card}`
	s.create("claim/pair", "spec: {devices: {requests: [{name: cards, exactly: {deviceClassName: $NS, count: 2}}]}}")
	s.create("claim/spare", "spec: {devices: {requests: [{name: cards, exactly: {deviceClassName: $NS}}]}}")
	s.create("quota/q", `spec: {hard: {requests.$NS.example/card: "9", requests.deviceclass.resource.kubernetes.io/$NS: "9"}}`)
	s.remove("claim/spare")
	s.await("quota/q", implicit+" "+extended, "2 0")
	if lab.Minor() >= 36 { // Older servers drop the field.
		s.create("deviceclass/$NS", "spec: {extendedResourceName: $NS.example/card}")
		s.await("quota/q", implicit+" "+extended, "2 2")
	}
}
