package cluster

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestNetworkIdentityAndPolicyObjectsAreKeptAsTheyWereWithUpstream(t *testing.T) {
	s := stage{scene.Private(t), t, "default"}
	s.Nodes.AddThree()
	m := serveMetrics(s)
	flags := []string{withBootstrapLoops, "--allocate-node-cidrs", "--cluster-cidr=10.244.0.0/16", "--max-endpoints-per-slice=4",
		"--horizontal-pod-autoscaler-sync-period=1s"}
	upstream := s.ManageWith(t, lab.Upstream(), flags...)
	s = s.in(s.Namespace(t))

	s.fleet(6)
	const ports = "ports: [{name: a, port: 80}, {name: b, port: 81, appProtocol: http}, {name: c, port: 82, targetPort: absent}, {name: d, port: 83}]"
	nearest := "PreferSameNode"
	if lab.Minor() < 34 {
		nearest = "PreferClose"
	}
	for name, body := range map[string]string{
		"plain":    "metadata: {labels: {team: blue}}, spec: {selector: {app: web}, " + ports + "}",
		"near":     "spec: {selector: {app: web}, trafficDistribution: " + nearest + ", " + ports + "}",
		"balanced": "metadata: {annotations: {service.kubernetes.io/topology-mode: Auto}}, " + webService,
		"headless": "spec: {selector: {app: web}, clusterIP: None, " + ports + "}", // without ports, upstream rewrites it at each pass
		"empty":    "spec: {selector: {app: none}, " + ports + "}",
		"manual":   "spec: {" + ports + "}",
	} {
		s.create("svc/"+name, body)
	}
	s.create("endpoints/manual", `metadata: {annotations: {note: kept}}, subsets: [{ports: [{name: a, port: 80}], addresses: [{ip: 10.1.0.1}, {ip: "fd00::1"}]},
		{ports: [{name: b, port: 81}], addresses: [{ip: 10.1.0.1}, {ip: "fd00::1"}]}, {ports: [{name: d, port: 83}], notReadyAddresses: [{ip: 10.1.0.2}]}]`)
	s.create("sa/robot", "")
	s.tokenSecret("key", "robot", "")
	s.in("kube-public").create("cm/cluster-info", "data: {kubeconfig: text}")
	s.in("kube-system").bootstrapToken("abcdef", "a123456789abcdef", signing)
	s.budget("b", "maxUnavailable: 25%")
	m.set(s, "cpu:app", "*", "50m")
	s.autoscale("sts/web", "maxReplicas: 9, metrics: ["+halfTheCPU+"]")
	s.create("quota/q", `spec: {hard: {pods: "9", cpu: "9", limits.memory: 1Gi, services.nodeports: "1", secrets: "9", count/statefulsets.apps: "9",
		requests.storage: 1Gi, requests.lab.example/gpu: "1", limits.lab.example/gpu: "1", count/unknown.lab.example: "1", count/nodes: "1"}}`)

	s.await("quota/q", "{.status.used.cpu}", "600m")
	s.await("hpa/web", condition("ScalingActive"), "True ValidMetricFound")
	s.await("pdb/b", budget, "expected=6 healthy=6 desired=4 allowed=2")
	s.awaitEndpoints("balanced", "{.hints.forZones[*].name}", "zone-0", "zone-0", "zone-1", "zone-1", "zone-2", "zone-2")
	s.awaitMirrored("manual", "{.addresses[*]}", "10.1.0.1", "fd00::1", "10.1.0.2")
	s.awaitSignatures("abcdef.a123456789abcdef")
	s.secretValue("key", "token")
	s.awaitEach("slice", "", label("kubernetes.io/service-name"),
		strings.Fields("plain plain near near balanced balanced headless headless empty manual manual manual")...)
	s.awaitNoWrites("endpointslices")
	upstream.Kill()

	since := time.Now()
	s.Manage(t, flags...)
	control := s.in(s.Namespace(t))
	control.create("svc/control", webService)
	control.awaitEach("slice", "", "{.addressType}", "IPv4")
	watched := []string{"endpointslices", "nodes", "servicecidrs", "secrets", "clusterroles", "poddisruptionbudgets", "horizontalpodautoscalers", "resourcequotas"}
	lab.Stays(t, 2*lab.Quiet, "nothing is rewritten", func() error {
		var writes []string
		for _, resource := range watched {
			writes = append(writes, s.writes(since, resource)...)
		}
		writes = slices.Concat(writes, s.in("kube-public").writes(since, "configmaps"))
		return lab.Want(len(writes) == 0, "the writes %q", writes)
	})
}
