package cluster

import (
	"fmt"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// metrics serves the resource, custom and external metrics APIs on loopback, behind the API server's aggregator.
type metrics struct {
	pods   func() []any
	values sync.Map // namespace/metric/subject -> quantity
}

type object = map[string]any

func serveMetrics(s stage) *metrics {
	m := &metrics{pods: s.Nodes.Pods.GetStore().List}
	list := func(groupVersion, resource, path, kind string, items func(r *http.Request, now string) []object) {
		scene.Aggregate(s.t, s.Cluster, groupVersion, resource, path, kind, func(r *http.Request) []object { return items(r, time.Now().UTC().Format(time.RFC3339)) })
	}
	const resource, custom, external = "metrics.k8s.io/v1beta1", "custom.metrics.k8s.io/v1beta2", "external.metrics.k8s.io/v1beta1"
	list(resource, "pods", "pods", "PodMetricsList", func(r *http.Request, now string) (items []object) {
		for _, p := range m.selected(r) {
			var containers []object
			for _, c := range p.Spec.Containers {
				if cpu, ok := m.value(r, "cpu:"+c.Name, p.Name); ok {
					containers = append(containers, object{"name": c.Name, "usage": object{"cpu": cpu, "memory": "1Mi"}})
				}
			}
			if containers != nil {
				items = append(items, object{"metadata": object{"namespace": p.Namespace, "name": p.Name, "labels": p.Labels}, "timestamp": now, "window": "0s", "containers": containers})
			}
		}
		return items
	})
	list(custom, "pods/requests", "{resource}/{name}/{metric}", "MetricValueList", func(r *http.Request, now string) (items []object) {
		add := func(kind, name string) {
			if v, ok := m.value(r, r.PathValue("metric"), name); ok {
				items = append(items, object{"describedObject": object{"apiVersion": "/v1", "kind": kind, "namespace": r.PathValue("ns"), "name": name},
					"metric": object{"name": r.PathValue("metric")}, "timestamp": now, "value": v})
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
	list(external, "queue", "{metric}", "ExternalMetricValueList", func(r *http.Request, now string) (items []object) {
		selector, _ := labels.Parse(r.URL.Query().Get("labelSelector"))
		for _, shard := range []string{"a", "b", "c"} {
			if v, ok := m.value(r, r.PathValue("metric"), shard); ok && selector.Matches(labels.Set{"shard": shard}) {
				items = append(items, object{"metricName": r.PathValue("metric"), "metricLabels": object{"shard": shard}, "timestamp": now, "value": v})
			}
		}
		return items
	})
	return m
}

// set reports a metric of a pod, a Service or an external shard (a, b or c). The subject "*" stands for all others.
// The CPU use of a container is the metric "cpu:<container>".
func (m *metrics) set(s stage, metric, subject, value string) {
	m.values.Store(s.ns+"/"+metric+"/"+subject, value)
}

func (m *metrics) value(r *http.Request, metric, subject string) (any, bool) {
	prefix := r.PathValue("ns") + "/" + metric + "/"
	if v, ok := m.values.Load(prefix + subject); ok {
		return v, true
	}
	return m.values.Load(prefix + "*")
}

func (m *metrics) selected(r *http.Request) (pods []*corev1.Pod) {
	selector, _ := labels.Parse(r.URL.Query().Get("labelSelector"))
	for _, obj := range m.pods() {
		if p := obj.(*corev1.Pod); p.Namespace == r.PathValue("ns") && selector.Matches(labels.Set(p.Labels)) {
			pods = append(pods, p)
		}
	}
	return pods
}

const (
	asks100m   = "resources: {requests: {cpu: 100m}}"
	halfTheCPU = "{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}"
	cpu100m    = "{type: Resource, resource: {name: cpu, target: {type: AverageValue, averageValue: 100m}}}"
	replicas   = "{.spec.replicas}"
)

// fleet creates the StatefulSet web, whose pods each ask for 100m of CPU, and waits until they are ready.
func (s stage) fleet(n int) {
	s.t.Helper()
	s.workload("sts/web", n, pod{container: asks100m}, "podManagementPolicy: Parallel")
	s.await("sts/web", "{.status.readyReplicas}", fmt.Sprint(n))
}

// autoscale creates the autoscaler web for the workload of that name.
func (s stage) autoscale(ref, spec string) {
	s.t.Helper()
	_, gvk, name := s.resolve(ref)
	s.create("hpa/"+name, fmt.Sprintf("spec: {scaleTargetRef: {apiVersion: %s, kind: %s, name: %s}, %s}", gvk.GroupVersion(), gvk.Kind, name, spec))
}

// settles waits for a workload to reach a size, and requires it to stay there.
func (s stage) settles(ref string, n int) {
	s.t.Helper()
	s.await(ref, replicas, fmt.Sprint(n))
	lab.Stays(s.t, 2*lab.Quiet, fmt.Sprint(ref, " has ", n, " replicas"), s.is(ref, replicas, fmt.Sprint(n)))
}
