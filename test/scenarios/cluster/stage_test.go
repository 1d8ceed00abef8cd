package cluster

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/jsonpath"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// owner renders an object's owner references, and uid its UID.
const (
	owner = "{range .metadata.ownerReferences[*]}{.kind} {.name} {.uid} {.controller} {.blockOwnerDeletion}{end}"
	uid   = "{.metadata.uid}"
)

var kinds = map[string]struct {
	apiVersion, kind string
	namespaced       bool
}{
	"apiservice":    {"apiregistration.k8s.io/v1", "APIService", false},
	"claim":         {"resource.k8s.io/v1", "ResourceClaim", true},
	"claimtemplate": {"resource.k8s.io/v1", "ResourceClaimTemplate", true},
	"clusterrole":   {"rbac.authorization.k8s.io/v1", "ClusterRole", false},
	"cm":            {"v1", "ConfigMap", true},
	"crd":           {"apiextensions.k8s.io/v1", "CustomResourceDefinition", false},
	"cronjob":       {"batch/v1", "CronJob", true},
	"csidriver":     {"storage.k8s.io/v1", "CSIDriver", false},
	"deploy":        {"apps/v1", "Deployment", true},
	"deviceclass":   {"resource.k8s.io/v1", "DeviceClass", false},
	"endpoints":     {"v1", "Endpoints", true},
	"gadget":        {"lab.example/v1", "Gadget", true},
	"hpa":           {"autoscaling/v2", "HorizontalPodAutoscaler", true},
	"job":           {"batch/v1", "Job", true},
	"node":          {"v1", "Node", false},
	"ns":            {"v1", "Namespace", false},
	"pdb":           {"policy/v1", "PodDisruptionBudget", true},
	"pod":           {"v1", "Pod", true},
	"priorityclass": {"scheduling.k8s.io/v1", "PriorityClass", false},
	"pv":            {"v1", "PersistentVolume", false},
	"pvc":           {"v1", "PersistentVolumeClaim", true},
	"quota":         {"v1", "ResourceQuota", true},
	"rc":            {"v1", "ReplicationController", true},
	"runtimeclass":  {"node.k8s.io/v1", "RuntimeClass", false},
	"sa":            {"v1", "ServiceAccount", true},
	"sc":            {"storage.k8s.io/v1", "StorageClass", false},
	"secret":        {"v1", "Secret", true},
	"servicecidr":   {"networking.k8s.io/v1", "ServiceCIDR", false},
	"slice":         {"discovery.k8s.io/v1", "EndpointSlice", true},
	"sts":           {"apps/v1", "StatefulSet", true},
	"svc":           {"v1", "Service", true},
	"va":            {"storage.k8s.io/v1", "VolumeAttachment", false},
	"vac":           {"storage.k8s.io/v1", "VolumeAttributesClass", false},
	"widget":        {"lab.example/v1", "Widget", true},
}

// stage is one scenario's view of a cluster. Objects are named as "pvc/data", bodies and patches are
// YAML, and fields are read with kubectl's JSONPath. $NS stands for the scenario's namespace
// everywhere, which keeps the names of cluster-wide objects apart.
type stage struct {
	*lab.Cluster
	t  *testing.T
	ns string
}

func shared(t *testing.T) stage {
	c, ns := lab.Shared(t)
	return stage{c, t, ns}
}

// private is a cluster with the node node-0 and no manager yet, seen from the default namespace.
func private(t *testing.T, apiServerFlags ...string) stage {
	c := scene.Private(t, apiServerFlags...)
	c.Nodes.Add("node-0", nil)
	return stage{c, t, "default"}
}

// run is a subtest in a fresh namespace. A manager must be running.
func (s stage) run(name string, f func(stage)) {
	s.t.Run(name, func(t *testing.T) { f(stage{s.Cluster, t, s.Namespace(t)}) })
}

// alongside is run, in parallel with its siblings.
func (s stage) alongside(name string, f func(stage)) {
	s.t.Run(name, func(t *testing.T) {
		t.Parallel()
		f(stage{s.Cluster, t, s.Namespace(t)})
	})
}

func (s stage) in(ns string) stage { return stage{s.Cluster, s.t, ns} }

func (s stage) expand(text string) string { return strings.ReplaceAll(text, "$NS", s.ns) }

func (s stage) resolve(ref string) (dynamic.ResourceInterface, schema.GroupVersionKind, string) {
	short, name, _ := strings.Cut(s.expand(ref), "/")
	gvk := schema.FromAPIVersionAndKind(kinds[short].apiVersion, kinds[short].kind)
	gvr, _ := meta.UnsafeGuessKindToResource(gvk)
	if kinds[short].namespaced {
		return s.Dynamic.Resource(gvr).Namespace(s.ns), gvk, name
	}
	return s.Dynamic.Resource(gvr), gvk, name
}

func (s stage) toJSON(body string) []byte {
	s.t.Helper()
	return lab.OK(yaml.YAMLToJSON([]byte("{" + s.expand(body) + "}")))(s.t)
}

func (s stage) tryCreate(ref, body string) error {
	s.t.Helper()
	api, gvk, name := s.resolve(ref)
	obj := &unstructured.Unstructured{}
	lab.Must(s.t, obj.UnmarshalJSON(s.toJSON(fmt.Sprintf("apiVersion: %s, kind: %s, %s", gvk.GroupVersion(), gvk.Kind, body))))
	obj.SetName(name)
	_, err := api.Create(s.t.Context(), obj, metav1.CreateOptions{FieldValidation: "Strict"})
	return err
}

func (s stage) create(ref, body string) {
	s.t.Helper()
	lab.Must(s.t, s.tryCreate(ref, body))
}

func (s stage) patch(ref, body string, subresource ...string) {
	s.t.Helper()
	api, _, name := s.resolve(ref)
	lab.OK(api.Patch(s.t.Context(), name, types.MergePatchType, s.toJSON(body), metav1.PatchOptions{}, subresource...))(s.t)
}

func (s stage) remove(ref string) {
	s.t.Helper()
	api, _, name := s.resolve(ref)
	lab.Must(s.t, api.Delete(s.t.Context(), name, metav1.DeleteOptions{PropagationPolicy: ptr.To(metav1.DeletePropagationBackground)}))
}

func (s stage) list(kind, selector string) []unstructured.Unstructured {
	s.t.Helper()
	api, _, _ := s.resolve(kind)
	return lab.OK(api.List(s.t.Context(), metav1.ListOptions{LabelSelector: s.expand(selector)}))(s.t).Items
}

func (s stage) render(obj any, template string) string {
	s.t.Helper()
	path, out := jsonpath.New("").AllowMissingKeys(true), &strings.Builder{}
	lab.Must(s.t, path.Parse(s.expand(template)))
	if err := path.Execute(out, obj); err != nil {
		return err.Error() // such as an index into a list that is still empty
	}
	return strings.Join(strings.Fields(out.String()), " ")
}

// read renders fields of an object with runs of blanks collapsed, or gives "absent".
func (s stage) read(ref, template string) string {
	s.t.Helper()
	api, _, name := s.resolve(ref)
	obj, err := api.Get(s.t.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "absent"
	}
	lab.Must(s.t, err)
	return s.render(obj.Object, template)
}

func (s stage) is(ref, template, want string) func() error {
	return func() error {
		got := s.read(ref, template)
		return lab.Want(got == s.expand(want), "%q", got)
	}
}

// await waits until fields of an object read as want.
func (s stage) await(ref, template, want string) {
	s.t.Helper()
	lab.Eventually(s.t, s.expand(fmt.Sprintf("%s has %s = %q", ref, template, want)), s.is(ref, template, want))
}

// keep requires fields of an object to read as want, now and for a while.
func (s stage) keep(ref, template, want string) {
	s.t.Helper()
	lab.Stays(s.t, lab.Quiet, s.expand(fmt.Sprintf("%s has %s = %q", ref, template, want)), s.is(ref, template, want))
}

// expect requires fields of an object to read as want right now.
func (s stage) expect(ref, template, want string) {
	s.t.Helper()
	if err := s.is(ref, template, want)(); err != nil {
		s.t.Fatal(s.expand(fmt.Sprintf("%s should have %s = %q: %v", ref, template, want, err)))
	}
}

func (s stage) awaitGone(ref string) {
	s.t.Helper()
	s.await(ref, "present", "absent")
}

// same compares two lists in any order.
func (s stage) same(got, want []string) error {
	want = slices.Clone(want)
	for i := range want {
		want[i] = s.expand(want[i])
	}
	slices.Sort(got)
	slices.Sort(want)
	return lab.Want(slices.Equal(got, want), "%q, not %q", got, want)
}

// each renders fields of every selected object of a kind.
func (s stage) each(kind, selector, template string) (lines []string) {
	s.t.Helper()
	for _, obj := range s.list(kind, selector) {
		lines = append(lines, s.render(obj.Object, template))
	}
	return lines
}

func (s stage) awaitEach(kind, selector, template string, want ...string) {
	s.t.Helper()
	lab.Eventually(s.t, fmt.Sprintf("%s objects (%s) have the expected %s", kind, selector, template), func() error {
		return s.same(s.each(kind, selector, template), want)
	})
}

// writes lists the manager's successful changes to a resource, here or cluster-wide, since a moment.
func (s stage) writes(since time.Time, resource string) (lines []string) {
	for _, r := range s.Requests(since) {
		if o := r.ObjectRef; r.IsWrite() && r.ResponseStatus.Code < 300 && o.Resource == resource && (o.Namespace == s.ns || o.Namespace == "") {
			lines = append(lines, r.Verb+" "+o.Name)
		}
	}
	return lines
}

// awaitNoWrites waits for a whole second, from now on, without a change to a resource.
func (s stage) awaitNoWrites(resource string) {
	s.t.Helper()
	began := time.Now()
	lab.Eventually(s.t, "the writes have stopped", func() error {
		since := time.Now().Add(-time.Second)
		w := s.writes(since, resource)
		return lab.Want(since.After(began) && len(w) == 0, "the writes %q", w)
	})
}

func label(key string) string { return "{.metadata.labels." + strings.ReplaceAll(key, ".", `\.`) + "}" }

func annotation(key string) string {
	return "{.metadata.annotations." + strings.ReplaceAll(key, ".", `\.`) + "}"
}

func condition(name string) string {
	return fmt.Sprintf(`{.status.conditions[?(@.type==%[1]q)].status} {.status.conditions[?(@.type==%[1]q)].reason}`, name)
}
