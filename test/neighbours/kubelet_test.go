package neighbours

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// A kubelet serves a node's resource metrics on loopback. The ready pods labelled app=web share one load evenly, as they would behind a Service.
type kubelet struct {
	port    int
	pods    func() []any
	started time.Time

	mu         sync.Mutex
	millicores int
	counters   map[types.UID]cpuCounter
}

// A cpuCounter is the CPU time that a pod had used at a moment.
type cpuCounter struct {
	seconds float64
	at      time.Time
}

// serveKubelet serves until the test ends, and gives the node 127.0.0.1 as its only address.
func serveKubelet(s scene.Scene, node string) *kubelet {
	s.T.Helper()
	k := &kubelet{pods: s.Nodes.Pods.GetStore().List, started: time.Now().Add(-time.Minute), counters: map[types.UID]cpuCounter{}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics/resource", k.report)
	server := httptest.NewUnstartedServer(mux)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{lab.OK(tls.X509KeyPair(s.CA.Issue("system:node:" + node)))(s.T)}}
	server.StartTLS()
	s.T.Cleanup(server.Close)
	k.port = server.Listener.Addr().(*net.TCPAddr).Port
	s.Patch("node/"+node, "status: {addresses: [{type: InternalIP, address: 127.0.0.1}]}", "status")
	return k
}

// setLoad sets the CPU that the pods use between them.
func (k *kubelet) setLoad(millicores int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.millicores = millicores
}

func (k *kubelet) report(w http.ResponseWriter, _ *http.Request) {
	k.mu.Lock()
	defer k.mu.Unlock()
	now := time.Now()
	sample := func(series string, value float64) { fmt.Fprintf(w, "%s %f %d\n", series, value, now.UnixMilli()) }
	sample("node_cpu_usage_seconds_total", now.Sub(k.started).Seconds())
	sample("node_memory_working_set_bytes", 1<<30)

	serving := k.serving()
	for _, pod := range serving {
		counter, known := k.counters[pod.UID]
		if !known {
			counter.at = pod.Status.StartTime.Time
		}
		cores := float64(k.millicores) / 1000 / float64(len(serving))
		counter = cpuCounter{seconds: counter.seconds + cores*now.Sub(counter.at).Seconds(), at: now}
		k.counters[pod.UID] = counter

		labels := fmt.Sprintf("{container=%q,namespace=%q,pod=%q}", pod.Spec.Containers[0].Name, pod.Namespace, pod.Name)
		sample("container_cpu_usage_seconds_total"+labels, counter.seconds)
		sample("container_memory_working_set_bytes"+labels, 1<<20)
		sample("container_start_time_seconds"+labels, float64(pod.Status.StartTime.Unix()))
	}
}

func (k *kubelet) serving() (pods []*corev1.Pod) {
	for _, obj := range k.pods() {
		if pod := obj.(*corev1.Pod); pod.Labels["app"] == "web" && scene.IsServing(*pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}
