package workloads

import (
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// What a user does.

func (s space) apply(yaml ...string) {
	s.Helper()
	s.c.Apply(s.T, s.ns, strings.Join(yaml, ""))
}

func (s space) kubectl(args ...string) string {
	s.Helper()
	return s.c.Do(s.T, s.ns, args...)
}

// client reaches an object that is named as kubectl names it, such as "deploy/web".
func (s space) client(object string) (api dynamic.ResourceInterface, name string) {
	kind, name, _ := strings.Cut(object, "/")
	apps, batch := appsv1.SchemeGroupVersion.WithResource, batchv1.SchemeGroupVersion.WithResource
	return s.c.Dynamic.Resource(map[string]schema.GroupVersionResource{
		"deploy": apps("deployments"), "deployment.apps": apps("deployments"),
		"sts": apps("statefulsets"), "statefulset.apps": apps("statefulsets"),
		"ds": apps("daemonsets"), "daemonset.apps": apps("daemonsets"),
		"job": batch("jobs"), "cronjob": batch("cronjobs"),
		"pod": corev1.SchemeGroupVersion.WithResource("pods"), "rc": corev1.SchemeGroupVersion.WithResource("replicationcontrollers"),
	}[kind]).Namespace(s.ns), name
}

func (s space) patch(object, patch string, subresource ...string) {
	s.Helper()
	api, name := s.client(object)
	lab.OK(api.Patch(s.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...))(s.T)
}

func (s space) setImage(object, image string) {
	s.Helper()
	s.kubectl("set", "image", object, "*="+image)
}

func (s space) rolledOut(objects ...string) {
	s.Helper()
	for _, o := range objects {
		s.kubectl("rollout", "status", o, "--timeout=2m")
	}
}

// release rolls out each image in turn.
func (s space) release(object string, images ...string) {
	s.Helper()
	for _, image := range images {
		s.setImage(object, image)
		s.rolledOut(object)
	}
}

func (s space) deletePod(name string) {
	s.Helper()
	lab.Must(s.T, s.c.Client.CoreV1().Pods(s.ns).Delete(s.Context(), name, metav1.DeleteOptions{}))
}

// hold keeps a pod terminating once it is deleted, until the returned function is called.
func (s space) hold(pod string) (letGo func()) {
	set := func(value string) {
		s.patch("pod/"+pod, fmt.Sprintf(`{"metadata":{"annotations":{%q:%s}}}`, lab.HoldAnnotation, value))
	}
	set(`"yes"`)
	return func() { set("null") }
}

// What a kubelet does, for pods of lab.ImageManual.

// placed waits for a pod to exist and have a node.
func (s space) placed(name string) scene.Object {
	s.Helper()
	s.eventually(name+" is on a node", func() error {
		pod, err := s.c.Client.CoreV1().Pods(s.ns).Get(s.Context(), name, metav1.GetOptions{})
		return lab.Want(err == nil && pod.Spec.NodeName != "", "no node, or the error %v", err)
	})
	return scene.Pod(s.T, s.c, s.ns, name)
}

func (s space) ready(pod string, ready bool) {
	s.Helper()
	scene.Report(s.T, s.placed(pod), ready)
}

func (s space) exit(pod string, code int32) {
	s.Helper()
	scene.Exit(s.T, s.placed(pod), code)
}

// reconciled makes a harmless change to each object's spec and waits until the manager has acted on it.
func (s space) reconciled(objects ...string) {
	s.Helper()
	for _, o := range objects {
		if strings.HasPrefix(o, "sts/") && lab.Minor() < 34 { // where a StatefulSet's history limit may be immutable
			s.patch(o, `{"spec":{"ordinals":{"start":0}}}`)
			s.patch(o, `{"spec":{"ordinals":null}}`)
			continue
		}
		s.patch(o, fmt.Sprintf(`{"spec":{"revisionHistoryLimit":%d}}`, 100+time.Now().Unix()%100000))
	}
	for _, o := range objects {
		s.observed(o)
	}
}

func (s space) observed(object string) {
	s.Helper()
	api, name := s.client(object)
	s.eventually("the manager has observed the latest generation of "+object, func() error {
		o := lab.OK(api.Get(s.Context(), name, metav1.GetOptions{}))(s.T)
		observed, _, _ := unstructured.NestedInt64(o.Object, "status", "observedGeneration")
		return same(observed, o.GetGeneration())
	})
}
