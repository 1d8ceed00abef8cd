package networking

import (
	"maps"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// backend is a pod labelled app=web whose status the scenario writes.
func backend(t *testing.T, c *lab.Cluster, ns, name, ip string, ready bool) scene.Object {
	t.Helper()
	pod := scene.NewPod(t, c, ns, name, lab.ImageManual, "labels: {app: web}, "+scene.SlowToStop, "nodeName: node-0")
	scene.Report(t, pod, ready, ip)
	return pod
}

func TestEndpointsResolveNamedPortsPodByPod(t *testing.T) {
	c, ns := lab.Shared(t)
	pods := map[string]scene.Object{}
	for _, p := range []struct{ name, ip, ports string }{
		{"old", "10.1.0.1", "{name: http, containerPort: 8080}"},
		{"new", "10.1.0.2", "{name: http, containerPort: 8081}"},
		{"udp", "10.1.0.3", "{name: http, containerPort: 8082, protocol: UDP}"},
	} {
		pods[p.ip] = scene.Create(t, c, ns, `{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app: web}},
  spec: {nodeName: node-1, containers: [{name: first, image: %s}, {name: second, image: web, ports: [%s]}]}}`, p.name, lab.ImageManual, p.ports)
		scene.Report(t, pods[p.ip], true, p.ip)
	}
	scene.NewService(t, c, ns, "web", "selector: {app: web}, ports: [{name: site, port: 80, targetPort: http, appProtocol: http}, {name: stats, port: 81, targetPort: 9000, protocol: UDP}]")
	lab.Eventually(t, "each pod is listed with the ports it has", scene.HasEndpoints(t, c, ns, "web",
		"10.1.0.1:8080", "10.1.0.1:9000", "10.1.0.2:8081", "10.1.0.2:9000", "10.1.0.3:9000"))

	endpoints := scene.Read[corev1.Endpoints](t, scene.Lookup(t, c, ns, "endpoints", "web"))
	if !maps.Equal(endpoints.Labels, map[string]string{"team": "blue", "endpoints.kubernetes.io/managed-by": "endpoint-controller"}) {
		t.Errorf("the labels are %v", endpoints.Labels)
	}
	for _, s := range endpoints.Subsets {
		for _, a := range s.Addresses {
			pod, ref := pods[a.IP], ptr.Deref(a.TargetRef, corev1.ObjectReference{})
			if ptr.Deref(a.NodeName, "") != "node-1" || ref.Kind != "Pod" || ref.Namespace != ns || ref.Name != pod.GetName() || ref.UID != pod.GetUID() {
				t.Errorf("the address of %s is %v", pod.GetName(), &a)
			}
		}
		for _, p := range s.Ports {
			site := p.Name == "site" && p.Protocol == corev1.ProtocolTCP && ptr.Deref(p.AppProtocol, "") == "http"
			if stats := p.Name == "stats" && p.Protocol == corev1.ProtocolUDP; p.Port == 9000 && !stats || p.Port != 9000 && !site {
				t.Errorf("a port is %v", &p)
			}
		}
	}
}

func TestEndpointsFollowAPodThroughItsLife(t *testing.T) {
	c, ns := lab.Shared(t)
	scene.NewService(t, c, ns, "web", scene.WebOnPort80)
	scene.NewService(t, c, ns, "peers", scene.WebOnPort80+", publishNotReadyAddresses: true")
	scene.NewPod(t, c, ns, "no-address", lab.ImageManual, "labels: {app: web}", "nodeName: node-0")
	lab.Eventually(t, "both are empty", lab.All(scene.HasEndpoints(t, c, ns, "web"), scene.HasEndpoints(t, c, ns, "peers")))

	a, b := backend(t, c, ns, "a", "10.1.0.1", true), backend(t, c, ns, "b", "10.1.0.2", false)
	both := scene.HasEndpoints(t, c, ns, "peers", "10.1.0.1:80", "10.1.0.2:80")
	lab.Eventually(t, "the unready pod is set apart, unless published",
		lab.All(scene.HasEndpoints(t, c, ns, "web", "10.1.0.1:80", "10.1.0.2:80 unready"), both))
	scene.Report(t, b, true)
	lab.Eventually(t, "both pods are ready", lab.All(scene.HasEndpoints(t, c, ns, "web", "10.1.0.1:80", "10.1.0.2:80"), both))
	a.Delete(t, scene.Background)
	lab.Eventually(t, "the terminating pod is dropped, unless published", lab.All(scene.HasEndpoints(t, c, ns, "web", "10.1.0.2:80"), both))
	scene.Exit(t, b, 1)
	lab.Eventually(t, "the failed pod is dropped from both",
		lab.All(scene.HasEndpoints(t, c, ns, "web"), scene.HasEndpoints(t, c, ns, "peers", "10.1.0.1:80")))
}

func TestEndpointsOfAHeadlessServiceCarryHostnames(t *testing.T) {
	c, ns := lab.Shared(t)
	scene.NewService(t, c, ns, "db", "selector: {app: db}, clusterIP: None")
	scene.Report(t, scene.NewPod(t, c, ns, "member", lab.ImageManual, "labels: {app: db}",
		"nodeName: node-0, hostname: primary, subdomain: db"), true, "10.1.0.1")
	scene.Report(t, scene.NewPod(t, c, ns, "guest", lab.ImageManual, "labels: {app: db}",
		"nodeName: node-0, hostname: guest, subdomain: elsewhere"), true, "10.1.0.2")
	lab.Eventually(t, "both pods are listed, with no ports", scene.HasEndpoints(t, c, ns, "db", "10.1.0.1", "10.1.0.2"))
	endpoints := scene.Read[corev1.Endpoints](t, scene.Lookup(t, c, ns, "endpoints", "db"))
	if _, ok := endpoints.Labels[corev1.IsHeadlessService]; !ok {
		t.Errorf("the labels are %v", endpoints.Labels)
	}
	for _, s := range endpoints.Subsets {
		for _, a := range s.Addresses {
			if want := map[string]string{"10.1.0.1": "primary"}[a.IP]; a.Hostname != want {
				t.Errorf("%s has the hostname %q, not %q", a.IP, a.Hostname, want)
			}
		}
	}
}

func TestEndpointsOfAServiceWithoutASelectorAreLeftAlone(t *testing.T) {
	c, ns := lab.Shared(t)
	scene.NewService(t, c, ns, "manual", "ports: [{port: 80}]")
	scene.NewService(t, c, ns, "bare", "ports: [{port: 80}]")
	scene.NewService(t, c, ns, "alias", "type: ExternalName, externalName: db.example.com, selector: {app: web}")
	manual := scene.Create(t, c, ns, "{apiVersion: v1, kind: Endpoints, metadata: {name: manual}, subsets: [{addresses: [{ip: 192.0.2.7}], ports: [{port: 5432}]}]}")
	scene.NewService(t, c, ns, "web", scene.WebOnPort80)
	backend(t, c, ns, "a", "10.1.0.1", true)
	lab.Eventually(t, "the manager is at work", scene.HasEndpoints(t, c, ns, "web", "10.1.0.1:80"))
	lab.Stays(t, 3*time.Second, "nothing else is written", func() error {
		version := scene.Read[corev1.Endpoints](t, manual).ResourceVersion
		list := lab.OK(c.Client.CoreV1().Endpoints(ns).List(t.Context(), metav1.ListOptions{}))(t).Items
		return lab.Want(version == manual.GetResourceVersion() && len(list) == 2, "%v", list)
	})
}

func TestEndpointsEndUpRightAfterAFlapOnAStaleCache(t *testing.T) {
	c := scene.Private(t)
	proxy := c.NewProxy()
	scene.AddNode(t, c, "node-0", "a")
	_, ns := scene.Manage(t, c, proxy.Flag())
	pod := backend(t, c, ns, "a", "10.1.0.1", true)
	scene.NewService(t, c, ns, "web", scene.WebOnPort80)
	ready := scene.HasEndpoints(t, c, ns, "web", "10.1.0.1:80")
	lab.Eventually(t, "the pod is listed", ready)
	lab.Stays(t, 2*time.Second, "the pod is listed", ready)

	resume := scene.Stall(t, proxy, "endpoints")
	scene.Report(t, pod, false)
	// EndpointSlices come from the same informer of pods, so they show when the manager has seen a change.
	s := scene.At(t, c, ns)
	s.AwaitEndpoints("web", "{.conditions.ready}", "false")
	// The manager may act on the stale cache, or wait.
	_ = lab.Poll(lab.Quiet, scene.HasEndpoints(t, c, ns, "web", "10.1.0.1:80 unready"))
	scene.Report(t, pod, true)
	s.AwaitEndpoints("web", "{.conditions.ready}", "true")
	resume()
	lab.Eventually(t, "the pod is ready again", ready)
	lab.Stays(t, 2*time.Second, "the pod is ready again", ready)
}
