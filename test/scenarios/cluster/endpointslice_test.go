package cluster

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestNetworkEndpointSliceDescribesEachPodAndItsService(t *testing.T) {
	s := shared(t)
	s.create("svc/web", `metadata: {labels: {team: blue}}, spec: {clusterIP: None, selector: {app: web},
		ports: [{name: dns, port: 53, targetPort: 5353, protocol: UDP, appProtocol: lab.example/dns}]}`)
	s.pod("a", pod{image: lab.ImageManual, node: "node-1", spec: "hostname: first, subdomain: web"})
	s.pod("b", pod{image: lab.ImageManual, node: "node-2", spec: "hostname: second, subdomain: elsewhere"})
	s.pod("stranger", pod{app: "db"})
	s.running("a", true, "10.1.0.1")
	s.running("b", true, "10.1.0.2")
	s.awaitEndpoints("web", "{.addresses[*]} {.nodeName} {.zone} {.hostname} {.targetRef.kind} {.targetRef.namespace}/{.targetRef.name} {.targetRef.uid}",
		"10.1.0.1 node-1 zone-1 first Pod $NS/a "+s.read("pod/a", uid), "10.1.0.2 node-2 zone-2 Pod $NS/b "+s.read("pod/b", uid))
	ours := slicesOf("web", fromPods) + ",service.kubernetes.io/headless"
	s.awaitEach("slice", ours+",team=blue", "{.addressType} {.ports} "+owner,
		`IPv4 [{"appProtocol":"lab.example/dns","name":"dns","port":5353,"protocol":"UDP"}] Service web `+s.read("svc/web", uid)+" true true")

	s.patch("svc/web", "metadata: {labels: {team: null, tier: edge}}")
	s.awaitEach("slice", ours+",tier=edge,!team", "{.addressType}", "IPv4")
	s.patch("pod/a", "metadata: {labels: {app: db}}")
	s.awaitEndpoints("web", podName, "b")
}

func TestNetworkEndpointSliceConditionsFollowThePod(t *testing.T) {
	s := shared(t)
	s.create("svc/web", webService)
	s.pod("no-address", pod{image: lab.ImageManual})
	s.pod("failed", pod{image: lab.ImageManual})
	s.running("failed", true, "10.1.0.9")
	s.finish("failed", 1)
	s.pod("a", pod{image: lab.ImageManual, meta: scene.SlowToStop})
	s.running("a", false, "10.1.0.1")
	s.awaitEndpoints("web", conditions, "a ready=false serving=false terminating=false")
	s.running("a", true)
	s.awaitEndpoints("web", conditions, "a ready=true serving=true terminating=false")
	s.remove("pod/a")
	s.awaitEndpoints("web", conditions, "a ready=false serving=true terminating=true")
	s.running("a", false)
	s.awaitEndpoints("web", conditions, "a ready=false serving=false terminating=true")
	s.finish("a", 0)
	s.awaitEndpoints("web", conditions)
}

func TestNetworkEndpointSliceGroupsPodsByWhatANamedPortMeans(t *testing.T) {
	s := shared(t)
	s.create("svc/web", "spec: {selector: {app: web}, ports: [{name: http, port: 80, targetPort: main}, {name: admin, port: 81, targetPort: 9000}]}")
	for name, port := range map[string]string{"a": "containerPort: 8080", "b": "containerPort: 8080", "c": "containerPort: 8443", "udp": "containerPort: 8080, protocol: UDP"} {
		s.pod(name, pod{container: "ports: [{name: main, " + port + "}]"})
	}
	s.awaitEndpoints("web", podName+` {.slice.ports[?(@.name=="http")].port} {.slice.ports[?(@.name=="admin")].port}`,
		"a 8080 9000", "b 8080 9000", "c 8443 9000", "udp 9000")
	s.remove("pod/c")
	s.awaitEach("slice", slicesOf("web", fromPods), `http={.ports[?(@.name=="http")].port}`, "http=8080", "http=")
}

func TestNetworkEndpointSliceKeepsOneSetPerAddressFamily(t *testing.T) {
	s := shared(t)
	s.create("svc/web", "spec: {selector: {app: web}, ports: [{port: 80}], ipFamilyPolicy: RequireDualStack, ipFamilies: [IPv4, IPv6]}")
	defer s.remove("svc/web") // its address may come from another scenario's ServiceCIDR
	s.pod("both", pod{image: lab.ImageManual})
	s.pod("six", pod{image: lab.ImageManual})
	s.running("both", true, "10.1.0.1", "fd00:1::1")
	s.running("six", true, "fd00:1::2")
	s.awaitEndpoints("web", podName+" {.slice.addressType} {.addresses[*]}", "both IPv4 10.1.0.1", "both IPv6 fd00:1::1", "six IPv6 fd00:1::2")
	s.patch("svc/web", "spec: {ipFamilyPolicy: SingleStack}")
	s.awaitEach("slice", slicesOf("web", fromPods), "{.addressType} {.endpoints[*].addresses[*]}", "IPv4 10.1.0.1")
}

func TestNetworkEndpointSliceLeavesOneEmptySliceForAServiceWithoutPods(t *testing.T) {
	s := shared(t)
	s.create("svc/manual", "spec: {ports: [{port: 80}]}")
	s.create("svc/web", webService)
	const all = "{.addressType} {.endpoints[*].targetRef.name}"
	s.awaitEach("slice", "", all, "IPv4")
	s.pod("a", pod{})
	s.awaitEach("slice", "", all, "IPv4 a")
	s.remove("pod/a")
	s.awaitEach("slice", "", all, "IPv4")
	since := time.Now()
	lab.Stays(t, lab.Quiet, "the empty slice is left alone", func() error {
		w := s.writes(since, "endpointslices")
		return lab.Want(len(w) <= 1, "the writes %q", w)
	})
	s.remove("svc/web")
	s.awaitEach("slice", "", all)
}

func TestNetworkEndpointSliceHintsFollowTrafficDistribution(t *testing.T) {
	s := shared(t)
	s.create("svc/web", "spec: {selector: {app: web}, ports: [{port: 80}], trafficDistribution: PreferClose}")
	s.pod("a", pod{node: "node-0"})
	s.pod("b", pod{node: "node-1"})
	const hints = podName + " {.hints.forZones[*].name} {.hints.forNodes[*].name}"
	s.pod("unready", pod{node: "node-1", image: lab.ImageNeverReady})
	s.awaitEndpoints("web", hints, "a zone-0", "b zone-1", "unready")
	s.remove("pod/unready")
	t.Run("the same node Since134", func(t *testing.T) {
		s := stage{s.Cluster, t, s.ns}
		s.patch("svc/web", "spec: {trafficDistribution: PreferSameNode}")
		s.awaitEndpoints("web", hints, "a zone-0 node-0", "b zone-1 node-1")
	})
	s.patch("svc/web", "spec: {trafficDistribution: null}")
	s.awaitEndpoints("web", hints, "a", "b")
}

func TestNetworkEndpointSliceRepairsItsOwnSlicesAndNoOthers(t *testing.T) {
	s := shared(t)
	s.create("slice/mesh", "metadata: {labels: {kubernetes.io/service-name: web, "+managedBy+": mesh.example}}, addressType: IPv4, ports: [{port: 80}], endpoints: [{addresses: [10.9.9.9]}]")
	version := s.read("slice/mesh", "{.metadata.resourceVersion}")
	s.create("svc/web", webService)
	s.pod("a", pod{})
	s.awaitEndpoints("web", podName, "a")
	ours := func() string { return "slice/" + s.list("slice", slicesOf("web", fromPods))[0].GetName() }
	s.patch(ours(), "endpoints: [{addresses: [10.6.6.6]}]")
	s.awaitEndpoints("web", podName, "a")
	s.remove(ours())
	s.awaitEndpoints("web", podName, "a")
	s.remove("svc/web")
	s.awaitEndpoints("web", podName)
	s.expect("slice/mesh", "{.metadata.resourceVersion}", version)
}

func TestNetworkEndpointSliceBelongsToTheServiceThatNowHasTheName(t *testing.T) {
	s := shared(t)
	s.pod("a", pod{})
	s.create("svc/web", webService)
	s.awaitEndpoints("web", podName, "a")
	for range 10 {
		s.remove("svc/web")
		s.create("svc/web", webService)
	}
	s.pod("b", pod{})
	current := s.read("svc/web", uid)
	s.awaitEndpoints("web", podName+" {.slice.metadata.ownerReferences[*].uid}", "a "+current, "b "+current)
	lab.Stays(t, lab.Quiet, "each pod is listed once", s.endpointsAre(slicesOf("web", fromPods), podName, "a", "b"))
}

func TestNetworkEndpointSliceWithASmallSliceSize(t *testing.T) {
	s := private(t)
	proxy := s.NewProxy()
	start := func() *lab.Manager { return s.Manage(t, proxy.Flag(), "--max-endpoints-per-slice=4") }
	manager := start()
	fill := func(s stage, n int) (ready []string) {
		for i := range n {
			s.pod(fmt.Sprint("p", i), pod{image: lab.ImageManual})
			s.running(fmt.Sprint("p", i), true, fmt.Sprint("10.1.0.", i+1))
			ready = append(ready, fmt.Sprintf("p%d true", i))
		}
		s.create("svc/web", webService)
		s.awaitEndpoints("web", podName+" {.conditions.ready}", ready...)
		return ready
	}

	s.run("one change touches one slice", func(s stage) {
		want := fill(s, 14)
		sizes := s.each("slice", "", "{.endpoints[*].targetRef.name}")
		if len(sizes) > 5 || slices.ContainsFunc(sizes, func(names string) bool { return len(strings.Fields(names)) > 4 }) {
			s.t.Fatalf("14 pods are spread as %q", sizes)
		}
		for _, change := range []func(){
			func() { s.running("p5", false); want[5] = "p5 false" },
			func() { s.finish("p0", 0); want = want[1:] },
			func() { s.pod("added", pod{}); want = append(want, "added true") },
		} {
			s.awaitNoWrites("endpointslices")
			since := time.Now()
			change()
			s.awaitEndpoints("web", podName+" {.conditions.ready}", want...)
			s.awaitNoWrites("endpointslices")
			if w := s.writes(since, "endpointslices"); len(w) != 1 {
				s.t.Fatalf("one pod changed and the writes were %q", w)
			}
		}
	})

	s.run("a stale slice cache makes no duplicates", func(s stage) {
		proxy.Stall("endpointslices")
		defer proxy.Resume("endpointslices")
		want := fill(s, 6)
		for i := range 3 {
			s.patch("svc/web", fmt.Sprintf("metadata: {annotations: {poke: n%d}}", i))
			lab.Stays(s.t, time.Second, "each pod is listed once", s.endpointsAre(slicesOf("web", fromPods), podName+" {.conditions.ready}", want...))
		}
		s.pod("added", pod{})
		proxy.Resume("endpointslices")
		s.awaitEndpoints("web", podName+" {.conditions.ready}", append(want, "added true")...)
	})

	s.run("a restart rewrites nothing", func(s stage) {
		fill(s, 10)
		manager.Kill()
		const versions = "{.metadata.name} {.metadata.resourceVersion}"
		before := s.each("slice", slicesOf("web", fromPods), versions)
		s.create("svc/control", "spec: {selector: {app: none}, ports: [{port: 80}]}")
		start()
		s.awaitEach("slice", slicesOf("control", fromPods), "{.addressType}", "IPv4")
		lab.Stays(s.t, lab.Quiet, "the slices are untouched", func() error { return s.same(s.each("slice", slicesOf("web", fromPods), versions), before) })
	})
}
