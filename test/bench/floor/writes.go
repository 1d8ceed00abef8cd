package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The objects are in a namespace of their own, and no manager runs meanwhile.
const (
	podsPath        = "/api/v1/namespaces/floor/pods"
	endpointsPath   = "/api/v1/namespaces/floor/endpoints"
	slicesPath      = "/apis/discovery.k8s.io/v1/namespaces/floor/endpointslices"
	replicaSetsPath = "/apis/apps/v1/namespaces/floor/replicasets"

	podPrefix = "floor-"
	// These are the sizes of the benchmark's steps.
	allPods, apps, replicas, podsInSlice = 1000, 25, 20, 100
	// atOnce is the most writes in flight.
	atOnce = 32
)

// A writer sends the writes of each step, and waits for the kubelets as a manager has to.
type writer struct {
	*client
	template corev1.PodTemplateSpec
	seats    chan struct{}
	// pods holds the names of the pods that exist.
	pods []string

	mu      sync.Mutex
	awaited map[string]chan struct{} // by a pod's name and "Running" or "DELETED"
}

func newWriter(c *client, template corev1.PodTemplateSpec) *writer {
	return &writer{client: c, template: template, seats: make(chan struct{}, atOnce), awaited: map[string]chan struct{}{}}
}

func (w *writer) observe(path, event, name string, object []byte) {
	if path != "/api/v1/pods" || !strings.HasPrefix(name, podPrefix) {
		return
	}
	const status, phase = 3, 1
	if event != "DELETED" {
		event = string(field(object, status, phase))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if reached := w.awaited[name+event]; reached != nil {
		close(reached)
		delete(w.awaited, name+event)
	}
}

// changePods creates some pods and deletes others, and returns when they run or are gone.
func (w *writer) changePods(create, remove []string) {
	var pending sync.WaitGroup
	change := func(outcome string, send func()) {
		reached := make(chan struct{})
		w.mu.Lock()
		w.awaited[outcome] = reached
		w.mu.Unlock()
		w.seats <- struct{}{}
		pending.Go(func() {
			send()
			<-w.seats
			<-reached
		})
	}
	for _, name := range create {
		pod := &corev1.Pod{ObjectMeta: w.template.ObjectMeta, Spec: w.template.Spec}
		pod.Name = name
		change(name+"Running", func() { w.write(http.MethodPost, podsPath, pod) })
	}
	for _, name := range remove {
		change(name+"DELETED", func() { w.write(http.MethodDelete, podsPath+"/"+name, nil) })
	}
	pending.Wait()
}

// scale makes the pods, with one ReplicaSet, one Endpoints and a slice for each hundred.
func (w *writer) scale() {
	w.write(http.MethodPost, replicaSetsPath, w.replicaSet("big", allPods))
	for i := range allPods {
		w.pods = append(w.pods, fmt.Sprint(podPrefix, i))
	}
	w.changePods(w.pods, nil)
	w.write(http.MethodPost, endpointsPath, endpoints("big", w.pods))
	for i := 0; i < allPods; i += podsInSlice {
		w.write(http.MethodPost, slicesPath, slice(fmt.Sprint("big-", i), w.pods[i:i+podsInSlice]))
	}
	w.write(http.MethodPut, replicaSetsPath+"/big/status", w.replicaSet("big", allPods))
}

// rollout replaces the pods of each application in the three moves that a surge and an unavailability of 25% allow.
// Each move takes the sizes of two ReplicaSets, the status that calls for the next move, and the Endpoints and the slice.
func (w *writer) rollout() {
	var all sync.WaitGroup
	for app := range apps {
		all.Go(func() {
			name, serving := fmt.Sprint("app-", app), w.pods[app*replicas:(app+1)*replicas]
			old := slices.Clone(serving)
			for i := range serving {
				serving[i] += "-new"
			}
			method, suffix := http.MethodPost, ""
			for _, move := range []struct{ create, remove []string }{{serving[:10], old[:5]}, {serving[10:], old[5:15]}, {nil, old[15:]}} {
				size := len(move.create) + len(move.remove)
				w.write(method, replicaSetsPath+suffix, w.replicaSet(name, size))
				w.write(http.MethodPut, replicaSetsPath+"/"+name, w.replicaSet(name, size+1))
				w.changePods(move.create, move.remove)
				w.write(http.MethodPut, replicaSetsPath+"/"+name+"/status", w.replicaSet(name, size))
				w.write(method, endpointsPath+suffix, endpoints(name, serving[:size]))
				w.write(method, slicesPath+suffix, slice(name, serving[:size]))
				method, suffix = http.MethodPut, "/"+name
			}
		})
	}
	all.Wait()
}

// cascade deletes what scale has made, and what is left of the rollout's objects.
func (w *writer) cascade() {
	w.changePods(nil, w.pods)
	for _, path := range []string{replicaSetsPath, endpointsPath, slicesPath} {
		w.write(http.MethodDelete, path, nil)
	}
}

func (w *writer) replicaSet(name string, size int) *appsv1.ReplicaSet {
	return &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: appsv1.ReplicaSetSpec{
			Replicas: new(int32(size)), Selector: &metav1.LabelSelector{MatchLabels: w.template.Labels}, Template: w.template,
		},
		Status: appsv1.ReplicaSetStatus{Replicas: int32(size)},
	}
}

func addressOf(i int) string { return fmt.Sprintf("10.250.%d.%d", i/250, i%250+1) }

func referenceTo(pod string) *corev1.ObjectReference {
	return &corev1.ObjectReference{Kind: "Pod", Namespace: "floor", Name: pod}
}

func endpoints(name string, pods []string) *corev1.Endpoints {
	subset := corev1.EndpointSubset{Ports: []corev1.EndpointPort{{Port: 8080}}}
	for i, pod := range pods {
		subset.Addresses = append(subset.Addresses, corev1.EndpointAddress{IP: addressOf(i), TargetRef: referenceTo(pod)})
	}
	return &corev1.Endpoints{ObjectMeta: metav1.ObjectMeta{Name: name}, Subsets: []corev1.EndpointSubset{subset}}
}

func slice(name string, pods []string) *discoveryv1.EndpointSlice {
	s := &discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{Name: name}, AddressType: discoveryv1.AddressTypeIPv4}
	for i, pod := range pods {
		s.Endpoints = append(s.Endpoints, discoveryv1.Endpoint{Addresses: []string{addressOf(i)}, TargetRef: referenceTo(pod)})
	}
	return s
}
