package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
)

var ctx = context.Background()

// install creates what a Helm chart leaves behind for one application:
// a Deployment, a Service, a ConfigMap and two release Secrets.
func install(client kubernetes.Interface, ns, name string, replicas int32) {
	selector := selectorOf(ns, name)
	meta := metav1.ObjectMeta{Name: name, Labels: selector}
	must(client.AppsV1().Deployments(ns).Create(ctx, &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
		Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: selector}, Template: template(ns, name),
	}}, metav1.CreateOptions{}))
	must(client.CoreV1().Services(ns).Create(ctx, &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{
		Selector: selector, Ports: []corev1.ServicePort{{Name: "http", Port: 80, TargetPort: intstr.FromString("http")}},
	}}, metav1.CreateOptions{}))
	must(client.CoreV1().ConfigMaps(ns).Create(ctx, &corev1.ConfigMap{
		ObjectMeta: meta, Data: map[string]string{"app.yaml": strings.Repeat(name+": setting\n", 200)},
	}, metav1.CreateOptions{}))
	for revision := range 2 {
		release := make([]byte, 16<<10)
		must(rand.Read(release))
		must(client.CoreV1().Secrets(ns).Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("sh.helm.release.v1.%s.v%d", name, revision+1)},
			Type:       "helm.sh/release.v1", Data: map[string][]byte{"release": release},
		}, metav1.CreateOptions{}))
	}
}

func selectorOf(ns, name string) map[string]string {
	return map[string]string{"app.kubernetes.io/name": name, "app.kubernetes.io/instance": ns}
}

// template is an ordinary service's pod: the application and a proxy beside it.
func template(ns, name string) corev1.PodTemplateSpec {
	container := func(cname, image, port string, number int32, vars int) corev1.Container {
		probe := &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/healthz", Port: intstr.FromString(port)}}}
		size := corev1.ResourceList{"cpu": resource.MustParse("100m"), "memory": resource.MustParse("128Mi")}
		c := corev1.Container{
			Name: cname, Image: image, Args: []string{"--config=/etc/app/app.yaml", "--log-format=json"},
			Ports:          []corev1.ContainerPort{{Name: port, ContainerPort: number}},
			Resources:      corev1.ResourceRequirements{Requests: size, Limits: size},
			ReadinessProbe: probe, LivenessProbe: probe,
			VolumeMounts:    []corev1.VolumeMount{{Name: "config", MountPath: "/etc/app"}, {Name: "tmp", MountPath: "/tmp"}},
			SecurityContext: &corev1.SecurityContext{RunAsNonRoot: ptr.To(true), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}},
		}
		for i := range vars {
			c.Env = append(c.Env, corev1.EnvVar{Name: fmt.Sprint("APP_SETTING_", i), Value: fmt.Sprintf("%s.%s.svc/option-%d", name, ns, i)})
		}
		return c
	}
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{
			Labels: map[string]string{
				"app.kubernetes.io/name": name, "app.kubernetes.io/instance": ns,
				"app.kubernetes.io/version": "1.0.0", "app.kubernetes.io/managed-by": "Helm",
			},
			Annotations: map[string]string{"prometheus.io/scrape": "true", "checksum/config": rand.Text()},
		},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{
				container("app", "registry.example/"+name+":1.0.0", "http", 8080, 8),
				container("proxy", "registry.example/proxy:2.1.0", "admin", 9901, 4),
			},
			Volumes: []corev1.Volume{
				{Name: "config", VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}}},
				{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
			},
		},
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
