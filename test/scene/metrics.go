package scene

import (
	"fmt"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Metrics serves the resource, custom and external metrics APIs on loopback, behind the API server's aggregator.
type Metrics struct {
	pods   func() []any
	Values sync.Map // namespace/metric/subject -> quantity
}

type jsonObject = map[string]any

// ServeMetrics serves the three metrics APIs until the scenario ends.
func ServeMetrics(s Scene) *Metrics {
	m := &Metrics{pods: s.Nodes.Pods.GetStore().List}
	list := func(groupVersion, resource, path, kind string, items func(r *http.Request, now string) []jsonObject) {
		Aggregate(s.T, s.Cluster, groupVersion, resource, path, kind,
			func(r *http.Request) []jsonObject { return items(r, time.Now().UTC().Format(time.RFC3339)) })
	}
	const resource, custom, external = "metrics.k8s.io/v1beta1", "custom.metrics.k8s.io/v1beta2", "external.metrics.k8s.io/v1beta1"
	list(resource, "pods", "pods", "PodMetricsList", func(r *http.Request, now string) (items []jsonObject) {
		for _, p := range m.selected(r) {
			var containers []jsonObject
			for _, c := range p.Spec.Containers {
				if cpu, ok := m.value(r, "cpu:"+c.Name, p.Name); ok {
					containers = append(containers, jsonObject{"name": c.Name, "usage": jsonObject{"cpu": cpu, "memory": "1Mi"}})
				}
			}
			if containers != nil {
				items = append(items, jsonObject{"metadata": jsonObject{"namespace": p.Namespace, "name": p.Name, "labels": p.Labels},
					"timestamp": now, "window": "0s", "containers": containers})
			}
		}
		return items
	})
	list(custom, "pods/requests", "{resource}/{name}/{metric}", "MetricValueList", func(r *http.Request, now string) (items []jsonObject) {
		add := func(kind, name string) {
			if v, ok := m.value(r, r.PathValue("metric"), name); ok {
				items = append(items, jsonObject{"describedObject": jsonObject{"apiVersion": "/v1", "kind": kind,
					"namespace": r.PathValue("ns"), "name": name},
					"metric": jsonObject{"name": r.PathValue("metric")}, "timestamp": now, "value": v})
			}
		}
		if r.PathValue("resource") == "services" {
			add("Service", r.PathValue("name"))
			return items
		}
		for _, p := range m.selected(r) {
			add("Pod", p.Name)
		}
		return items
	})
	list(external, "queue", "{metric}", "ExternalMetricValueList", func(r *http.Request, now string) (items []jsonObject) {
		selector, _ := labels.Parse(r.URL.Query().Get("labelSelector"))
		for _, shard := range []string{"a", "b", "c"} {
			if v, ok := m.value(r, r.PathValue("metric"), shard); ok && selector.Matches(labels.Set{"shard": shard}) {
				items = append(items, jsonObject{"metricName": r.PathValue("metric"), "metricLabels": jsonObject{"shard": shard},
					"timestamp": now, "value": v})
			}
		}
		return items
	})
	return m
}

// Set reports a metric of a pod, a Service or an external shard (a, b or c). The subject "*" stands for all others.
// The CPU use of a container is the metric "cpu:<container>".
func (m *Metrics) Set(s Scene, metric, subject, value string) {
	m.Values.Store(s.NS+"/"+metric+"/"+subject, value)
}

func (m *Metrics) value(r *http.Request, metric, subject string) (any, bool) {
	prefix := r.PathValue("ns") + "/" + metric + "/"
	if v, ok := m.Values.Load(prefix + subject); ok {
		return v, true
	}
	return m.Values.Load(prefix + "*")
}

func (m *Metrics) selected(r *http.Request) (pods []*corev1.Pod) {
	selector, _ := labels.Parse(r.URL.Query().Get("labelSelector"))
	for _, obj := range m.pods() {
		if p := obj.(*corev1.Pod); p.Namespace == r.PathValue("ns") && selector.Matches(labels.Set(p.Labels)) {
			pods = append(pods, p)
		}
	}
	return pods
}

const (
	asks100m = "resources: {requests: {cpu: 100m}}"
	// HalfTheCPU is an HPA metric that aims at 50% of the requested CPU.
	HalfTheCPU = "{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}"
)

// AddFleet creates the StatefulSet web, whose pods each ask for 100m of CPU, and waits until they are ready.
func (s Scene) AddFleet(n int) {
	s.T.Helper()
	s.AddWorkload("sts/web", n, PodBody{Container: asks100m}, "podManagementPolicy: Parallel")
	s.Await("sts/web", "{.status.readyReplicas}", fmt.Sprint(n))
}

// AddHPA creates the autoscaler web for the workload of that name.
func (s Scene) AddHPA(ref, spec string) {
	s.T.Helper()
	_, gvk, name := s.Resolve(ref)
	s.Create("hpa/"+name, fmt.Sprintf("spec: {scaleTargetRef: {apiVersion: %s, kind: %s, name: %s}, %s}", gvk.GroupVersion(), gvk.Kind,
		name, spec))
}

// FastAutoscaling has each HPA reconciled once a second.
const FastAutoscaling = "--horizontal-pod-autoscaler-sync-period=1s"
