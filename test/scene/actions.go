package scene

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/minikcm/minikcm/test/lab"
)

// ToJSON converts the fields of an object, written in YAML's flow style without the outer braces.
func (s Scene) ToJSON(body string) []byte {
	s.T.Helper()
	return lab.OK(yaml.YAMLToJSON([]byte("{" + s.Expand(body) + "}")))(s.T)
}

// TryCreate is Create for a scenario that expects a refusal, or retries.
func (s Scene) TryCreate(ref, body string) error {
	s.T.Helper()
	api, gvk, name := s.Resolve(ref)
	obj := &unstructured.Unstructured{}
	lab.Must(s.T, obj.UnmarshalJSON(s.ToJSON(fmt.Sprintf("apiVersion: %s, kind: %s, %s", gvk.GroupVersion(), gvk.Kind, body))))
	obj.SetName(name)
	_, err := api.Create(s.T.Context(), obj, metav1.CreateOptions{FieldValidation: "Strict"})
	return err
}

// Create makes an object from its fields other than apiVersion, kind and name.
func (s Scene) Create(ref, body string) {
	s.T.Helper()
	lab.Must(s.T, s.TryCreate(ref, body))
}

// Patch applies a merge patch to an object, or to one of its subresources.
func (s Scene) Patch(ref, body string, subresource ...string) {
	s.T.Helper()
	api, _, name := s.Resolve(ref)
	lab.OK(api.Patch(s.T.Context(), name, types.MergePatchType, s.ToJSON(body), metav1.PatchOptions{}, subresource...))(s.T)
}

// Delete deletes an object, and leaves its dependents to the garbage collector.
func (s Scene) Delete(ref string) {
	s.T.Helper()
	api, _, name := s.Resolve(ref)
	lab.Must(s.T, api.Delete(s.T.Context(), name, metav1.DeleteOptions{PropagationPolicy: ptr.To(metav1.DeletePropagationBackground)}))
}

// Apply runs kubectl apply on manifests.
func (s Scene) Apply(manifests ...string) {
	s.T.Helper()
	s.Cluster.Apply(s.T, s.NS, strings.Join(manifests, ""))
}

// Do runs kubectl, which must succeed, and returns its output.
func (s Scene) Do(args ...string) string {
	s.T.Helper()
	return s.Cluster.Do(s.T, s.NS, args...)
}

// Report plays the kubelet that reports a lab.ImageManual pod as running, with these addresses if any are given.
func (s Scene) Report(pod string, ready bool, ips ...string) {
	s.T.Helper()
	Report(s.T, s.scheduled(pod), ready, ips...)
}

// Exit plays the kubelet that reports that a pod's containers have ended.
func (s Scene) Exit(pod string, code int32) {
	s.T.Helper()
	Exit(s.T, s.scheduled(pod), code)
}

// scheduled waits until a pod exists and the scheduler has nothing left to do for it.
func (s Scene) scheduled(name string) Object {
	s.T.Helper()
	s.Eventually(name+" is on a node", func() error {
		pod, err := s.Client.CoreV1().Pods(s.NS).Get(s.T.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return lab.Want(pod.Spec.NodeName != "" || pod.Spec.SchedulerName != corev1.DefaultSchedulerName, "no node")
	})
	return Lookup(s.T, s.Cluster, s.NS, "pods", name)
}
