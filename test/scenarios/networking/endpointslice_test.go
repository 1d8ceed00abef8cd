package networking

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestEndpointSliceDescribesEachPodAndItsService(t *testing.T) {
	s := scene.Shared(t)
	s.Create("svc/web", `metadata: {labels: {team: blue}}, spec: {clusterIP: None, selector: {app: web},
		ports: [{name: dns, port: 53, targetPort: 5353, protocol: UDP, appProtocol: lab.example/dns}]}`)
	s.AddPod("a", scene.PodBody{Image: lab.ImageManual, Node: "node-1", Spec: "hostname: first, subdomain: web"})
	s.AddPod("b", scene.PodBody{Image: lab.ImageManual, Node: "node-2", Spec: "hostname: second, subdomain: elsewhere"})
	s.AddPod("stranger", scene.PodBody{App: "db"})
	s.Report("a", true, "10.1.0.1")
	s.Report("b", true, "10.1.0.2")
	s.AwaitEndpoints("web", "{.addresses[*]} {.nodeName} {.zone} {.hostname} {.targetRef.kind} {.targetRef.namespace}/{.targetRef.name} {.targetRef.uid}",
		"10.1.0.1 node-1 zone-1 first Pod $NS/a "+s.Read("pod/a", scene.UID), "10.1.0.2 node-2 zone-2 Pod $NS/b "+s.Read("pod/b", scene.UID))
	ours := scene.SlicesOf("web", scene.FromPods) + ",service.kubernetes.io/headless"
	s.AwaitEach("slice", ours+",team=blue", "{.addressType} {.ports} "+scene.Owners,
		`IPv4 [{"appProtocol":"lab.example/dns","name":"dns","port":5353,"protocol":"UDP"}] Service web `+s.Read("svc/web", scene.UID)+" true true")

	s.Patch("svc/web", "metadata: {labels: {team: null, tier: edge}}")
	s.AwaitEach("slice", ours+",tier=edge,!team", "{.addressType}", "IPv4")
	s.Patch("pod/a", "metadata: {labels: {app: db}}")
	s.AwaitEndpoints("web", scene.PodName, "b")
}

func TestEndpointSliceConditionsFollowThePod(t *testing.T) {
	s := scene.Shared(t)
	s.Create("svc/web", scene.WebService)
	s.AddPod("no-address", scene.PodBody{Image: lab.ImageManual})
	s.AddPod("failed", scene.PodBody{Image: lab.ImageManual})
	s.Report("failed", true, "10.1.0.9")
	s.Exit("failed", 1)
	s.AddPod("a", scene.PodBody{Image: lab.ImageManual, Meta: scene.SlowToStop})
	s.Report("a", false, "10.1.0.1")
	s.AwaitEndpoints("web", scene.EndpointConditions, "a ready=false serving=false terminating=false")
	s.Report("a", true)
	s.AwaitEndpoints("web", scene.EndpointConditions, "a ready=true serving=true terminating=false")
	s.Delete("pod/a")
	s.AwaitEndpoints("web", scene.EndpointConditions, "a ready=false serving=true terminating=true")
	s.Report("a", false)
	s.AwaitEndpoints("web", scene.EndpointConditions, "a ready=false serving=false terminating=true")
	s.Exit("a", 0)
	s.AwaitEndpoints("web", scene.EndpointConditions)
}

func TestEndpointSliceGroupsPodsByWhatANamedPortMeans(t *testing.T) {
	s := scene.Shared(t)
	s.Create("svc/web", "spec: {selector: {app: web}, ports: [{name: http, port: 80, targetPort: main}, {name: admin, port: 81, targetPort: 9000}]}")
	for name, port := range map[string]string{"a": "containerPort: 8080", "b": "containerPort: 8080", "c": "containerPort: 8443", "udp": "containerPort: 8080, protocol: UDP"} {
		s.AddPod(name, scene.PodBody{Container: "ports: [{name: main, " + port + "}]"})
	}
	s.AwaitEndpoints("web", scene.PodName+` {.slice.ports[?(@.name=="http")].port} {.slice.ports[?(@.name=="admin")].port}`,
		"a 8080 9000", "b 8080 9000", "c 8443 9000", "udp 9000")
	s.Delete("pod/c")
	s.AwaitEach("slice", scene.SlicesOf("web", scene.FromPods), `http={.ports[?(@.name=="http")].port}`, "http=8080", "http=")
}

func TestEndpointSliceKeepsOneSetPerAddressFamily(t *testing.T) {
	s := scene.Shared(t)
	s.Create("svc/web", "spec: {selector: {app: web}, ports: [{port: 80}], ipFamilyPolicy: RequireDualStack, ipFamilies: [IPv4, IPv6]}")
	defer s.Delete("svc/web") // its address may come from another scenario's ServiceCIDR
	s.AddPod("both", scene.PodBody{Image: lab.ImageManual})
	s.AddPod("six", scene.PodBody{Image: lab.ImageManual})
	s.Report("both", true, "10.1.0.1", "fd00:1::1")
	s.Report("six", true, "fd00:1::2")
	s.AwaitEndpoints("web", scene.PodName+" {.slice.addressType} {.addresses[*]}", "both IPv4 10.1.0.1", "both IPv6 fd00:1::1",
		"six IPv6 fd00:1::2")
	s.Patch("svc/web", "spec: {ipFamilyPolicy: SingleStack}")
	s.AwaitEach("slice", scene.SlicesOf("web", scene.FromPods), "{.addressType} {.endpoints[*].addresses[*]}", "IPv4 10.1.0.1")
}

func TestEndpointSliceLeavesOneEmptySliceForAServiceWithoutPods(t *testing.T) {
	s := scene.Shared(t)
	s.Create("svc/manual", "spec: {ports: [{port: 80}]}")
	s.Create("svc/web", scene.WebService)
	const all = "{.addressType} {.endpoints[*].targetRef.name}"
	s.AwaitEach("slice", "", all, "IPv4")
	s.AddPod("a", scene.PodBody{})
	s.AwaitEach("slice", "", all, "IPv4 a")
	s.Delete("pod/a")
	s.AwaitEach("slice", "", all, "IPv4")
	since := time.Now()
	lab.Stays(t, lab.Quiet, "the empty slice is left alone", func() error {
		w := s.Writes(since, "endpointslices")
		return lab.Want(len(w) <= 1, "the writes %q", w)
	})
	s.Delete("svc/web")
	s.AwaitEach("slice", "", all)
}

func TestEndpointSliceHintsFollowTrafficDistribution(t *testing.T) {
	s := scene.Shared(t)
	s.Create("svc/web", "spec: {selector: {app: web}, ports: [{port: 80}], trafficDistribution: PreferClose}")
	s.AddPod("a", scene.PodBody{Node: "node-0"})
	s.AddPod("b", scene.PodBody{Node: "node-1"})
	const hints = scene.PodName + " {.hints.forZones[*].name} {.hints.forNodes[*].name}"
	s.AddPod("unready", scene.PodBody{Node: "node-1", Image: lab.ImageNeverReady})
	s.AwaitEndpoints("web", hints, "a zone-0", "b zone-1", "unready")
	s.Delete("pod/unready")
	t.Run("the same node", func(t *testing.T) {
		lab.Since(t, 34)
		s := scene.At(t, s.Cluster, s.NS)
		s.Patch("svc/web", "spec: {trafficDistribution: PreferSameNode}")
		s.AwaitEndpoints("web", hints, "a zone-0 node-0", "b zone-1 node-1")
	})
	s.Patch("svc/web", "spec: {trafficDistribution: null}")
	s.AwaitEndpoints("web", hints, "a", "b")
}

func TestEndpointSliceRepairsItsOwnSlicesAndNoOthers(t *testing.T) {
	s := scene.Shared(t)
	s.Create("slice/mesh", "metadata: {labels: {kubernetes.io/service-name: web, "+scene.ManagedBy+": mesh.example}}, addressType: IPv4, ports: [{port: 80}], endpoints: [{addresses: [10.9.9.9]}]")
	version := s.Read("slice/mesh", "{.metadata.resourceVersion}")
	s.Create("svc/web", scene.WebService)
	s.AddPod("a", scene.PodBody{})
	s.AwaitEndpoints("web", scene.PodName, "a")
	ours := func() string { return "slice/" + s.List("slice", scene.SlicesOf("web", scene.FromPods))[0].GetName() }
	s.Patch(ours(), "endpoints: [{addresses: [10.6.6.6]}]")
	s.AwaitEndpoints("web", scene.PodName, "a")
	s.Delete(ours())
	s.AwaitEndpoints("web", scene.PodName, "a")
	s.Delete("svc/web")
	s.AwaitEndpoints("web", scene.PodName)
	s.Expect("slice/mesh", "{.metadata.resourceVersion}", version)
}

func TestEndpointSliceBelongsToTheServiceThatNowHasTheName(t *testing.T) {
	s := scene.Shared(t)
	s.AddPod("a", scene.PodBody{})
	s.Create("svc/web", scene.WebService)
	s.AwaitEndpoints("web", scene.PodName, "a")
	for range 10 {
		s.Delete("svc/web")
		s.Create("svc/web", scene.WebService)
	}
	s.AddPod("b", scene.PodBody{})
	current := s.Read("svc/web", scene.UID)
	s.AwaitEndpoints("web", scene.PodName+" {.slice.metadata.ownerReferences[*].uid}", "a "+current, "b "+current)
	lab.Stays(t, lab.Quiet, "each pod is listed once", s.EndpointsAre(scene.SlicesOf("web", scene.FromPods), scene.PodName, "a", "b"))
}

func TestEndpointSliceWithASmallSliceSize(t *testing.T) {
	s := scene.PrivateWithNode(t)
	proxy := s.NewProxy()
	start := func() *lab.Manager { return s.Manage(t, proxy.Flag(), "--max-endpoints-per-slice=4") }
	manager := start()
	fill := func(s scene.Scene, n int) (ready []string) {
		for i := range n {
			s.AddPod(fmt.Sprint("p", i), scene.PodBody{Image: lab.ImageManual})
			s.Report(fmt.Sprint("p", i), true, fmt.Sprint("10.1.0.", i+1))
			ready = append(ready, fmt.Sprintf("p%d true", i))
		}
		s.Create("svc/web", scene.WebService)
		s.AwaitEndpoints("web", scene.PodName+" {.conditions.ready}", ready...)
		return ready
	}

	s.Subtest("one change touches one slice", func(s scene.Scene) {
		want := fill(s, 14)
		sizes := s.ReadEach("slice", "", "{.endpoints[*].targetRef.name}")
		if len(sizes) > 5 || slices.ContainsFunc(sizes, func(names string) bool { return len(strings.Fields(names)) > 4 }) {
			s.T.Fatalf("14 pods are spread as %q", sizes)
		}
		for _, change := range []func(){
			func() { s.Report("p5", false); want[5] = "p5 false" },
			func() { s.Exit("p0", 0); want = want[1:] },
			func() { s.AddPod("added", scene.PodBody{}); want = append(want, "added true") },
		} {
			s.AwaitNoWrites("endpointslices")
			since := time.Now()
			change()
			s.AwaitEndpoints("web", scene.PodName+" {.conditions.ready}", want...)
			s.AwaitNoWrites("endpointslices")
			if w := s.Writes(since, "endpointslices"); len(w) != 1 {
				s.T.Fatalf("one pod changed and the writes were %q", w)
			}
		}
	})

	s.Subtest("a stale slice cache makes no duplicates", func(s scene.Scene) {
		proxy.Stall("endpointslices")
		defer proxy.Resume("endpointslices")
		want := fill(s, 6)
		for i := range 3 {
			s.Patch("svc/web", fmt.Sprintf("metadata: {annotations: {poke: n%d}}", i))
			lab.Stays(s.T, time.Second, "each pod is listed once",
				s.EndpointsAre(scene.SlicesOf("web", scene.FromPods), scene.PodName+" {.conditions.ready}", want...))
		}
		s.AddPod("added", scene.PodBody{})
		proxy.Resume("endpointslices")
		s.AwaitEndpoints("web", scene.PodName+" {.conditions.ready}", append(want, "added true")...)
	})

	s.Subtest("a restart rewrites nothing", func(s scene.Scene) {
		fill(s, 10)
		manager.Kill()
		const versions = "{.metadata.name} {.metadata.resourceVersion}"
		before := s.ReadEach("slice", scene.SlicesOf("web", scene.FromPods), versions)
		s.Create("svc/control", "spec: {selector: {app: none}, ports: [{port: 80}]}")
		start()
		s.AwaitEach("slice", scene.SlicesOf("control", scene.FromPods), "{.addressType}", "IPv4")
		lab.Stays(s.T, lab.Quiet, "the slices are untouched", func() error {
			return s.SameLines(s.ReadEach("slice", scene.SlicesOf("web", scene.FromPods), versions), before)
		})
	})
}

func TestEndpointSliceThatAFinalizerHoldsIsReplaced(t *testing.T) {
	lab.BeyondUpstream(t)
	s := scene.Shared(t)
	s.AddPod("a", scene.PodBody{})
	s.Create("svc/web", scene.WebService)
	s.AwaitEndpoints("web", scene.PodName, "a")
	held := "slice/" + s.List("slice", scene.SlicesOf("web", scene.FromPods))[0].GetName()
	s.Patch(held, "metadata: {finalizers: [lab.example/hold]}")
	s.Delete(held)
	s.AwaitEndpoints("web", scene.PodName, "a")
	s.Patch(held, "metadata: {finalizers: null}")
}

func TestEndpointSliceListsAPodOnceItsNodeExists(t *testing.T) {
	s := scene.Shared(t)
	s.AddPod("early", scene.PodBody{Image: lab.ImageManual, Node: s.NS})
	s.Report("early", true, "10.1.0.1")
	s.AddPod("a", scene.PodBody{})
	s.Create("svc/web", scene.WebService)
	s.AwaitEndpoints("web", scene.PodName, "a")
	s.Create("node/$NS", "metadata: {labels: {topology.kubernetes.io/zone: zone-0}}, spec: {unschedulable: true}")
	defer s.Delete("node/$NS")
	s.AwaitEndpoints("web", scene.PodName+" {.zone}", "a zone-0", "early zone-0")
}

func TestEndpointSliceSharesEndpointsOutAmongZones(t *testing.T) {
	s := scene.At(t, scene.Private(t), "default")
	s.Nodes.AddThree()
	s.Manage(t)
	s = s.In(s.Namespace(t))
	for i := range 3 {
		s.AddPod(fmt.Sprint("p", i), scene.PodBody{})
	}
	s.Create("svc/web", "metadata: {annotations: {service.kubernetes.io/topology-mode: Auto}}, "+scene.WebService)
	const hints = "{.zone} {.hints.forZones[*].name}"
	s.AwaitEndpoints("web", hints, "zone-0 zone-0", "zone-0 zone-1", "zone-0 zone-2")
	s.AwaitEvent("web", "TopologyAwareHintsEnabled")
	s.Delete("pod/p0")
	s.AwaitEndpoints("web", hints, "zone-0", "zone-0")
	s.AwaitEvent("web", "TopologyAwareHintsDisabled")
}
