package takeover

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestAFailureIsRewordedOnlyWhenItsCauseChanges(t *testing.T) {
	lab.BeyondUpstream(t)
	lab.NeedsUpstream(t)
	s := scene.At(t, scene.Private(t), "default")
	flags := []string{scene.FastAutoscaling, "--controllers=*,-garbagecollector"} // the pod's owners do not exist
	upstream := s.ManageWith(t, lab.Upstream(), flags...)
	s = s.In(s.Namespace(t))
	ownedBy := func(name string) string {
		return "ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: " + name + ", uid: " + name + ", controller: true}]"
	}
	s.Create("pod/web", "metadata: {labels: {app: web}, "+ownedBy("first")+"}, spec: {containers: [{name: app, image: app}]}")
	s.AddPDB("b", "maxUnavailable: 1")
	s.AddHPA("deploy/first", "maxReplicas: 3")
	s.Await("pdb/b", scene.Condition("DisruptionAllowed"), "False SyncFailed")
	s.Await("hpa/first", scene.Condition("AbleToScale"), "False FailedGetScale")
	upstream.Kill()

	since, conditions := time.Now(), s.Read("hpa/first", "{.status.conditions[*].message}")
	s.Manage(t, flags...)
	control := s.In(s.Namespace(t))
	control.AddPDB("b", "minAvailable: 1")
	control.Await("pdb/b", scene.Condition("DisruptionAllowed"), "False InsufficientPods")
	lab.Stays(t, lab.Quiet, "the PDB is not rewritten", func() error {
		writes := s.Writes(since, "poddisruptionbudgets")
		return lab.Want(len(writes) == 0, "the writes %q", writes)
	})
	// From 1.37 the HPA is written once, to add the observedGeneration that upstream leaves out after a failure.
	s.Keep("hpa/first", "{.status.conditions[*].message}", conditions)

	s.Patch("pod/web", "metadata: {"+ownedBy("second")+"}")
	s.Patch("hpa/first", "spec: {scaleTargetRef: {name: second}}")
	for _, ref := range []string{"pdb/b", "hpa/first"} {
		lab.Eventually(t, ref+" names the new cause", func() error {
			message := s.Read(ref, "{.status.conditions[0].message}")
			return lab.Want(strings.Contains(message, "second"), "the message %q", message)
		})
	}
}

func TestServicesTokensAndPoliciesAreKeptAsTheyWere(t *testing.T) {
	lab.NeedsUpstream(t)
	s := scene.At(t, scene.Private(t), "default")
	s.Nodes.AddThree()
	m := scene.ServeMetrics(s)
	flags := []string{scene.WithBootstrapLoops, "--allocate-node-cidrs", "--cluster-cidr=10.244.0.0/16", "--max-endpoints-per-slice=4",
		"--horizontal-pod-autoscaler-sync-period=1s"}
	upstream := s.ManageWith(t, lab.Upstream(), flags...)
	s = s.In(s.Namespace(t))

	s.AddFleet(6)
	const ports = "ports: [{name: a, port: 80}, {name: b, port: 81, appProtocol: http}, {name: c, port: 82, targetPort: absent}, {name: d, port: 83}]"
	nearest := "PreferSameNode"
	if lab.Minor() < 34 {
		nearest = "PreferClose"
	}
	for name, body := range map[string]string{
		"plain":    "metadata: {labels: {team: blue}}, spec: {selector: {app: web}, " + ports + "}",
		"near":     "spec: {selector: {app: web}, trafficDistribution: " + nearest + ", " + ports + "}",
		"balanced": "metadata: {annotations: {service.kubernetes.io/topology-mode: Auto}}, " + scene.WebService,
		"headless": "spec: {selector: {app: web}, clusterIP: None, " + ports + "}", // without ports, upstream rewrites it at each pass
		"empty":    "spec: {selector: {app: none}, " + ports + "}",
		"manual":   "spec: {" + ports + "}",
	} {
		s.Create("svc/"+name, body)
	}
	s.Create("endpoints/manual", `metadata: {annotations: {note: kept}}, subsets: [{ports: [{name: a, port: 80}], addresses: [{ip: 10.1.0.1}, {ip: "fd00::1"}]},
		{ports: [{name: b, port: 81}], addresses: [{ip: 10.1.0.1}, {ip: "fd00::1"}]}, {ports: [{name: d, port: 83}], notReadyAddresses: [{ip: 10.1.0.2}]}]`)
	s.Create("sa/robot", "")
	s.AddTokenSecret("key", "robot", "")
	s.In("kube-public").Create("cm/cluster-info", "data: {kubeconfig: text}")
	s.In("kube-system").AddBootstrapToken("abcdef", "a123456789abcdef", scene.ForSigning)
	s.AddPDB("b", "maxUnavailable: 25%")
	m.Set(s, "cpu:app", "*", "50m")
	s.AddHPA("sts/web", "maxReplicas: 9, metrics: ["+scene.HalfTheCPU+"]")
	s.Create("quota/q", `spec: {hard: {pods: "9", cpu: "9", limits.memory: 1Gi, services.nodeports: "1", secrets: "9", count/statefulsets.apps: "9",
		requests.storage: 1Gi, requests.lab.example/gpu: "1", limits.lab.example/gpu: "1", count/unknown.lab.example: "1", count/nodes: "1"}}`)

	s.Await("quota/q", "{.status.used.cpu}", "600m")
	s.Await("hpa/web", scene.Condition("ScalingActive"), "True ValidMetricFound")
	s.Await("pdb/b", scene.PDBCounts, "expected=6 healthy=6 desired=4 allowed=2")
	s.AwaitEndpoints("balanced", "{.hints.forZones[*].name}", "zone-0", "zone-0", "zone-1", "zone-1", "zone-2", "zone-2")
	s.AwaitMirrored("manual", "{.addresses[*]}", "10.1.0.1", "fd00::1", "10.1.0.2")
	s.AwaitSignatures("abcdef.a123456789abcdef")
	s.SecretValue("key", "token")
	s.AwaitEach("slice", "", scene.Label("kubernetes.io/service-name"),
		strings.Fields("plain plain near near balanced balanced headless headless empty manual manual manual")...)
	s.AwaitNoWrites("endpointslices")
	upstream.Kill()

	since := time.Now()
	s.Manage(t, flags...)
	control := s.In(s.Namespace(t))
	control.Create("svc/control", scene.WebService)
	control.AwaitEach("slice", "", "{.addressType}", "IPv4")
	watched := []string{"endpointslices", "nodes", "servicecidrs", "secrets", "clusterroles", "poddisruptionbudgets",
		"horizontalpodautoscalers", "resourcequotas"}
	lab.Stays(t, 2*lab.Quiet, "nothing is rewritten", func() error {
		var writes []string
		for _, resource := range watched {
			writes = append(writes, s.Writes(since, resource)...)
		}
		writes = slices.Concat(writes, s.In("kube-public").Writes(since, "configmaps"))
		return lab.Want(len(writes) == 0, "the writes %q", writes)
	})
}
