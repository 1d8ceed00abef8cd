package neighbours

import (
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/programs"
	"github.com/minikcm/minikcm/test/scene"
)

const (
	// resolution is the shortest time between scrapes that metrics-server allows.
	resolution = 10 * time.Second
	metricsAPI = "apiservice/v1beta1.metrics.k8s.io"
	available  = `{.status.conditions[?(@.type=="Available")].status}`

	// Each pod asks for 100m and the HPA aims at half of that, so these loads, in millicores, need two pods and five.
	loadForTwo  = 80
	loadForFive = 230
)

// The stabilization window outlasts a scrape. Otherwise the pods that are left after a scale-down would be judged by their old share.
var autoscalingFlags = []string{scene.FastAutoscaling, fmt.Sprint("--horizontal-pod-autoscaler-downscale-stabilization=", 2*resolution)}

// An autoscaled is the Deployment web, whose HPA reads metrics-server through the API server's aggregator.
type autoscaled struct {
	scene.Scene
	manager *lab.Manager
	kubelet *kubelet
	bin     string
	port    int
	server  *lab.Process
}

// startAutoscaled returns once the HPA has metrics, and holds the Deployment at two pods.
func startAutoscaled(t *testing.T) *autoscaled {
	bin := find(t, programs.MetricsServer)
	c := scene.Private(t)
	c.Nodes.Add("node-0", nil)
	manager, ns := scene.Manage(t, c, autoscalingFlags...)
	a := &autoscaled{Scene: scene.At(t, c, ns), manager: manager, bin: bin, port: lab.FreePort()}
	a.kubelet = serveKubelet(a.Scene, "node-0")
	a.kubelet.setLoad(loadForTwo)
	a.AddWorkload("deploy/web", 2, scene.PodBody{Container: "resources: {requests: {cpu: 100m}}"}, "")

	// An ExternalName sends the aggregator to loopback. Nothing answers at a ClusterIP.
	a.Create("svc/metrics-server", "spec: {type: ExternalName, externalName: localhost}")
	a.Create(metricsAPI, fmt.Sprintf(`spec: {group: metrics.k8s.io, version: v1beta1, groupPriorityMinimum: 100, versionPriority: 100,
		insecureSkipTLSVerify: true, service: {namespace: $NS, name: metrics-server, port: %d}}`, a.port))
	a.startServer()
	a.AddHPA("deploy/web", "minReplicas: 1, maxReplicas: 10, metrics: ["+scene.HalfTheCPU+"]")
	a.awaitReplicas(2)
	return a
}

// startServer starts metrics-server, and waits until the aggregator routes to it.
func (a *autoscaled) startServer() {
	a.T.Helper()
	crt, key := a.CA.Issue("metrics-server")
	kubeconfig := adminKubeconfig(a.Scene)
	a.server = launch(a.Scene, exec.Command(a.bin,
		"--kubeconfig="+kubeconfig, "--authentication-kubeconfig="+kubeconfig, "--authorization-kubeconfig="+kubeconfig,
		"--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", a.port),
		"--tls-cert-file="+a.Write("metrics-server.crt", crt), "--tls-private-key-file="+a.Write("metrics-server.key", key),
		"--kubelet-preferred-address-types=InternalIP", fmt.Sprint("--kubelet-port=", a.kubelet.port),
		"--kubelet-certificate-authority="+a.Path("ca.crt"), "--kubelet-request-timeout=8s", fmt.Sprint("--metric-resolution=", resolution)))
	lab.Within(a.T, lab.Startup, "the metrics API is available", a.Shows(metricsAPI, available, "True"))
}

// hasReplicas is a check that the Deployment wants some number of pods, and has them ready.
func (a *autoscaled) hasReplicas(n int) func() error {
	return a.Shows("deploy/web", "{.spec.replicas} {.status.readyReplicas}", fmt.Sprint(n, n))
}

// awaitReplicas waits until the HPA, going by metrics, has brought the Deployment to some number of pods. That can take several scrapes.
func (a *autoscaled) awaitReplicas(n int) {
	a.T.Helper()
	lab.Within(a.T, lab.Startup, fmt.Sprintf("the HPA has arrived at %d pods", n), lab.All(
		a.hasReplicas(n),
		a.Shows("hpa/web", "{.status.currentReplicas} {.status.desiredReplicas}", fmt.Sprint(n, n)),
		a.Shows("hpa/web", scene.Condition("ScalingActive"), "True ValidMetricFound")))
}
