package process

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func template(app string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}
}

func replicaSet(name string, replicas int32) *appsv1.ReplicaSet {
	pod := template(name)
	return &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       appsv1.ReplicaSetSpec{Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}, Template: pod},
	}
}

func service(name, app string) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.ServiceSpec{Selector: map[string]string{"app": app}, Ports: []corev1.ServicePort{{Port: 80}}},
	}
}

func scale(t *testing.T, c *lab.Cluster, ns, name string, replicas int32) {
	t.Helper()
	patch := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas)
	lab.OK(c.Client.AppsV1().ReplicaSets(ns).Patch(t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{}))(t)
}

func podsOf(t *testing.T, c *lab.Cluster, ns, app string) []corev1.Pod {
	t.Helper()
	return scene.ListPods(t, c, ns, "app="+app)
}

func hasPods(t *testing.T, c *lab.Cluster, ns, app string, want int) func() error {
	return func() error {
		n := len(podsOf(t, c, ns, app))
		return lab.Want(n == want, "%d pods of %s", n, app)
	}
}

// found and gone turn the result of a Get into a check.
func found(_ any, err error) error { return err }

func gone(_ any, err error) error {
	return lab.Want(apierrors.IsNotFound(err), "the object, or the error %v", err)
}
