package main

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/minikcm/minikcm/test/lab"
)

// A shape is a simulated cluster.
type shape struct {
	name                           string
	namespaces, appsEach, replicas int
	unique                         bool // no two pods have the same labels, resources or status
	crds, large                    int
}

var shapes = []shape{
	{name: "15,000 pods", namespaces: 30, appsEach: 25, replicas: 20},
	{name: "150,000 pods", namespaces: 300, appsEach: 25, replicas: 20},
	{name: "15,000 pods that share nothing", namespaces: 30, appsEach: 25, replicas: 20, unique: true},
	{name: "one Service with 5,000 pods", namespaces: 1, appsEach: 1, replicas: 5000},
	{name: "2,000 Deployments and Services in one namespace", namespaces: 1, appsEach: 2000, replicas: 2},
	{name: "10,000 namespaces", namespaces: 10_000},
	{name: "300 CRDs of 10 objects", namespaces: 1, crds: 300},
	{name: "1,000 Secrets and 1,000 ConfigMaps of 512 KiB", namespaces: 1, large: 1000},
}

const podsPerNode, sampleSize = 30, 500

// build fills a server, and returns some pods from all over it.
func (sh shape) build(s *synthetic) (sample []*corev1.Pod) {
	for group, kinds := range map[string]string{"": "Pod Service Secret ConfigMap ServiceAccount", "apps": "Deployment ReplicaSet", "discovery.k8s.io": "EndpointSlice"} {
		for kind := range strings.FieldsSeq(kinds) {
			s.offer(group, kind)
		}
	}
	total := sh.namespaces * sh.appsEach * sh.replicas
	nodes := total/podsPerNode + 1
	for i := range nodes {
		name := fmt.Sprint("node-", i)
		s.add("nodes", &corev1.Node{Status: lab.NodeStatus(name), ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	serial := 0
	for i := range sh.namespaces {
		ns := fmt.Sprint("team-", i)
		s.add("namespaces", &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: ns}})
		for app := range sh.appsEach {
			set := addApp(s, ns, fmt.Sprint("app-", app), sh.replicas)
			for range sh.replicas {
				serial++
				pod := sh.pod(set, serial, nodes)
				if s.add("pods", pod); serial%max(total/sampleSize, 1) == 0 {
					sample = append(sample, pod)
				}
			}
		}
	}
	for i := range sh.crds {
		s.offer(fmt.Sprintf("g%d.example.com", i), fmt.Sprint("Widget", i))
		for j := range 10 {
			s.add(fmt.Sprintf("widget%ds", i), &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: "team-0", Name: fmt.Sprint("w-", j)}})
		}
	}
	for i := range sh.large {
		meta, data := metav1.ObjectMeta{Namespace: "team-0", Name: fmt.Sprint("large-", i)}, map[string][]byte{"data": make([]byte, 512<<10)}
		s.add("secrets", &corev1.Secret{ObjectMeta: meta, Data: data})
		s.add("configmaps", &corev1.ConfigMap{ObjectMeta: meta, BinaryData: data})
	}
	return sample
}

func addApp(s *synthetic, ns, name string, replicas int) *appsv1.ReplicaSet {
	pod, selector := template(ns, name), selectorOf(ns, name)
	meta := metav1.ObjectMeta{Namespace: ns, Name: name, UID: types.UID(ns + "-deployment-" + name), Labels: selector, Generation: 1}
	deployment := &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(replicas)), Selector: &metav1.LabelSelector{MatchLabels: selector}, Template: pod,
	}}
	set := &appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Replicas: deployment.Spec.Replicas, Selector: deployment.Spec.Selector, Template: pod}}
	set.UID = types.UID(ns + "-replicaset-" + name)
	set.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(deployment, appsv1.SchemeGroupVersion.WithKind("Deployment"))}
	meta.UID = ""
	s.add("deployments", deployment)
	s.add("replicasets", set)
	s.add("services", &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{
		Selector: selector, IPFamilies: []corev1.IPFamily{corev1.IPv4Protocol},
		Ports: []corev1.ServicePort{{Name: "http", Port: 80, TargetPort: intstr.FromString("http")}},
	}})
	return set
}

func (sh shape) pod(set *appsv1.ReplicaSet, serial, nodes int) *corev1.Pod {
	template := set.Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name, pod.UID = set.Namespace, fmt.Sprintf("%s-6d4cf56db6-%06d", set.Name, serial), types.UID(fmt.Sprintf("pod-%032d", serial))
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
	pod.Spec.NodeName = fmt.Sprint("node-", serial%nodes)
	lab.MarkRunning(pod, true)
	pod.Status.PodIP = fmt.Sprintf("10.%d.%d.%d", serial>>16, serial>>8&255, serial&255)
	if sh.unique {
		pod.Labels["instance"] = pod.Name
		pod.Spec.Containers[0].Resources.Requests["memory"] = *resource.NewQuantity(int64(serial), resource.BinarySI)
		pod.Status.ContainerStatuses[0].RestartCount = int32(serial)
	}
	return pod
}
