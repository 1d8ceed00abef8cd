package memserver

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/test/lab"
)

var contract = map[string]func(server){
	"versions": versions, "conflicts": conflicts, "preconditions": preconditions, "finalizers": finalizers,
	"graceful deletion": gracefulDeletion, "status and scale": statusAndScale, "patches": patches,
	"lists": lists, "watches": watches, "namespaces": namespaces,
}

const (
	configMap  = `{kind: ConfigMap, metadata: {name: a}, data: {colour: red}}`
	replicaSet = `{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: a}, status: {replicas: 9},
		spec: {replicas: 1, selector: {matchLabels: {app: a}},
			template: {metadata: {labels: {app: a}}, spec: {containers: [{name: one, image: a}, {name: two, image: a}]}}}}`
)

func versions(s server) {
	number := func(o object) int { return lab.OK(strconv.Atoi(o.GetResourceVersion()))(s.T) }
	created := s.create("configmaps", configMap)
	unchanged := lab.OK(s.update("configmaps", created))(s.T)
	changed := lab.OK(s.update("configmaps", s.with(created, "data.colour", "green")))(s.T)
	if number(unchanged) != number(created) || number(changed) <= number(created) {
		s.Errorf("the versions are %d when created, %d unchanged and %d changed", number(created), number(unchanged), number(changed))
	}
	if created.GetUID() == "" || changed.GetUID() != created.GetUID() || created.GetCreationTimestamp().Time.IsZero() {
		s.Errorf("created %v, and changed it to %v", created, changed)
	}
	if name := s.create("configmaps", `{kind: ConfigMap, metadata: {generateName: b-}}`).GetName(); len(name) != len("b-12345") {
		s.Errorf("the generated name is %q", name)
	}
}

func conflicts(s server) {
	stale := s.create("configmaps", configMap)
	_, err := s.tryToCreate("configmaps", configMap)
	s.fails("a second create", err, metav1.StatusReasonAlreadyExists)
	lab.OK(s.update("configmaps", s.with(stale, "data.colour", "green")))(s.T)
	_, err = s.update("configmaps", s.with(stale, "data.colour", "blue"))
	s.fails("a stale update", err, metav1.StatusReasonConflict)
	_, err = s.patch("configmaps", "a", types.MergePatchType, fmt.Sprintf(`{metadata: {resourceVersion: %q}}`, stale.GetResourceVersion()))
	s.fails("a stale patch", err, metav1.StatusReasonConflict)
	_, err = s.patch("configmaps", "absent", types.MergePatchType, `{}`)
	s.fails("a patch of nothing", err, metav1.StatusReasonNotFound)
	s.shows(s.get("configmaps", "a"), "{.data.colour}", "green")
}

func preconditions(s server) {
	created := s.create("configmaps", configMap)
	uid, version := created.GetUID(), created.GetResourceVersion()
	s.fails("another UID", s.delete("configmaps", "a", *metav1.NewPreconditionDeleteOptions("other")), metav1.StatusReasonConflict)
	s.fails("another version", s.delete("configmaps", "a", *metav1.NewRVDeletionPrecondition("1")), metav1.StatusReasonConflict)
	_, err := s.update("configmaps", s.with(created, "metadata.uid", "other"))
	s.fails("an update with another UID", err, metav1.StatusReasonConflict)
	_, err = s.patch("configmaps", "a", types.MergePatchType, `{metadata: {uid: other}}`)
	s.fails("a patch with another UID", err, metav1.StatusReasonInvalid)
	lab.Must(s.T, s.delete("configmaps", "a", metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &uid, ResourceVersion: &version}}))
	s.fails("a second delete", s.delete("configmaps", "a", metav1.DeleteOptions{}), metav1.StatusReasonNotFound)
}

func finalizers(s server) {
	s.create("configmaps", `{kind: ConfigMap, metadata: {name: a, finalizers: [example.com/pin]}}`)
	lab.Must(s.T, s.delete("configmaps", "a", metav1.DeleteOptions{}))
	held := s.get("configmaps", "a")
	if held.GetDeletionTimestamp() == nil {
		s.Error("it has no deletionTimestamp")
	}
	_, err := s.update("configmaps", s.with(held, "metadata.finalizers", []any{"example.com/pin", "example.com/late"}))
	s.fails("a new finalizer", err, metav1.StatusReasonInvalid)
	lab.OK(s.update("configmaps", s.with(held, "metadata.finalizers", []any{})))(s.T)
	s.isGone("configmaps", "a")

	for policy, finalizer := range map[metav1.DeletionPropagation]string{"Foreground": "foregroundDeletion", "Orphan": "orphan"} {
		name := s.create("configmaps", `{kind: ConfigMap, metadata: {generateName: b-}}`).GetName()
		lab.Must(s.T, s.delete("configmaps", name, metav1.DeleteOptions{PropagationPolicy: &policy}))
		s.shows(s.get("configmaps", name), "{.metadata.finalizers[*]}", finalizer)
	}
}

func gracefulDeletion(s server) {
	pod := func(name, node string) {
		s.create("pods", fmt.Sprintf(`{kind: Pod, metadata: {name: %s},
			spec: {nodeName: %q, terminationGracePeriodSeconds: 40, containers: [{name: a, image: a}]}}`, name, node))
	}
	deleteWithin := func(name string, seconds *int64) {
		lab.Must(s.T, s.delete("pods", name, metav1.DeleteOptions{GracePeriodSeconds: seconds}))
	}

	pod("bound", "node")
	for _, step := range []struct {
		asked *int64
		want  string
	}{{nil, "40"}, {new(int64(99)), "40"}, {new(int64(20)), "20"}} {
		deleteWithin("bound", step.asked)
		s.shows(s.get("pods", "bound"), "{.metadata.deletionGracePeriodSeconds}", step.want)
	}
	deleteWithin("bound", new(int64(0)))
	s.isGone("pods", "bound")

	pod("unscheduled", "")
	deleteWithin("unscheduled", nil)
	s.isGone("pods", "unscheduled")

	pod("finished", "node")
	lab.OK(s.patch("pods", "finished", types.MergePatchType, `{status: {phase: Failed}}`, "status"))(s.T)
	deleteWithin("finished", nil)
	s.isGone("pods", "finished")
}

func statusAndScale(s server) {
	const figures = "{.metadata.generation} {.spec.replicas} {.status.replicas}"
	both := func(o object, n int64) object { return s.with(s.with(o, "spec.replicas", n), "status.replicas", n) }
	o := s.create("replicasets", replicaSet)
	s.shows(o, figures, "1 1 0")
	o = lab.OK(s.update("replicasets", both(o, 2)))(s.T)
	s.shows(o, figures, "2 2 0")
	o = lab.OK(s.update("replicasets", both(o, 3), "status"))(s.T)
	s.shows(o, figures, "2 2 3")
	o = lab.OK(s.update("replicasets", s.with(o, "metadata.labels.new", "label")))(s.T)
	s.shows(o, figures, "2 2 3")

	scale := s.get("replicasets", "a", "scale")
	s.shows(scale, "{.kind} {.spec.replicas} {.status.replicas} {.status.selector}", "Scale 2 3 app=a")
	lab.OK(s.update("replicasets", s.with(scale, "spec.replicas", int64(4)), "scale"))(s.T)
	s.shows(s.get("replicasets", "a"), figures, "3 4 3")
	_, err := s.update("replicasets", scale, "scale")
	s.fails("a stale scale", err, metav1.StatusReasonConflict)
}

func patches(s server) {
	const (
		images    = "{.spec.template.spec.containers[*].image}"
		secondOne = `{spec: {template: {spec: {containers: [{name: two, image: %s}]}}}}`
	)
	s.create("replicasets", replicaSet)
	patch := func(kind types.PatchType, text string) object {
		return lab.OK(s.patch("replicasets", "a", kind, text))(s.T)
	}
	s.shows(patch(types.StrategicMergePatchType, fmt.Sprintf(secondOne, "b")), images, "a b")
	s.shows(patch(types.MergePatchType, fmt.Sprintf(secondOne, "c")), images, "c")
	s.shows(patch(types.JSONPatchType, `[{op: replace, path: /spec/template/spec/containers/0/image, value: d}]`), images, "d")
	s.shows(patch(types.MergePatchType, `{status: {replicas: 5}}`), "{.status.replicas}", "0")
	if _, err := s.patch("replicasets", "a", types.JSONPatchType, `[{op: test, path: /spec/replicas, value: 7}]`); err == nil {
		s.Error("a JSON patch whose test fails is accepted")
	}
}

func lists(s server) {
	for _, name := range []string{"c", "a", "b"} {
		s.create("configmaps", fmt.Sprintf(`{kind: ConfigMap, metadata: {name: %s, labels: {name: %[1]s}}}`, name))
	}
	expect := func(options metav1.ListOptions, want ...string) (next string) {
		s.Helper()
		list := lab.OK(s.of("configmaps").List(s.Context(), options))(s.T)
		var got []string
		for _, item := range list.Items {
			got = append(got, item.GetName())
		}
		if !slices.Equal(got, want) {
			s.Errorf("%+v lists %q, want %q", options, got, want)
		}
		return list.GetContinue()
	}
	expect(metav1.ListOptions{LabelSelector: "name!=b"}, "a", "c")
	expect(metav1.ListOptions{FieldSelector: "metadata.name=b"}, "b")
	next := expect(metav1.ListOptions{Limit: 2}, "a", "b")
	if expect(metav1.ListOptions{Limit: 2, Continue: next}, "c") != "" {
		s.Error("the last page leads on")
	}
	lab.Must(s.T, s.of("configmaps").DeleteCollection(s.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	expect(metav1.ListOptions{})
}

func watches(s server) {
	start := s.create("configmaps", `{kind: ConfigMap, metadata: {name: before, labels: {watched: "yes"}}}`).GetResourceVersion()
	s.create("configmaps", configMap)
	for _, change := range []string{
		`{metadata: {labels: {watched: "yes"}}}`, `{data: {colour: green}}`, `{data: {colour: green}}`, `{metadata: {labels: null}}`,
	} {
		lab.OK(s.patch("configmaps", "a", types.MergePatchType, change))(s.T)
	}
	watch := lab.OK(s.of("configmaps").Watch(s.Context(), metav1.ListOptions{ResourceVersion: start, LabelSelector: "watched"}))(s.T)
	defer watch.Stop()
	lab.Must(s.T, s.delete("configmaps", "before", metav1.DeleteOptions{}))

	last := lab.OK(strconv.Atoi(start))(s.T)
	for _, want := range []string{"ADDED a", "MODIFIED a", "DELETED a", "DELETED before"} {
		select {
		case event := <-watch.ResultChan():
			o, _ := event.Object.(object)
			if o == nil {
				s.Fatalf("got %+v, want %s", event, want)
			}
			version := lab.OK(strconv.Atoi(o.GetResourceVersion()))(s.T)
			if got := fmt.Sprint(event.Type, " ", o.GetName()); got != want || version <= last {
				s.Errorf("got %s at version %d, want %s after %d", got, version, want, last)
			}
			last = version
		case <-time.After(time.Minute):
			s.Fatalf("%s has not come", want)
		}
	}
}

func namespaces(s server) {
	lab.Must(s.T, s.delete("namespaces", s.namespace, metav1.DeleteOptions{}))
	terminating := s.get("namespaces", s.namespace)
	s.shows(terminating, "{.status.phase} {.spec.finalizers[*]}", "Terminating kubernetes")
	// A real server's admission learns of the deletion from a cache.
	lab.Eventually(s.T, "new content is refused", func() error {
		_, err := s.tryToCreate("configmaps", `{kind: ConfigMap, metadata: {generateName: late-}}`)
		return lab.Want(apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause), "the error %v", err)
	})
	lab.OK(s.update("namespaces", s.with(terminating, "spec.finalizers", []any{}), "finalize"))(s.T)
	s.isGone("namespaces", s.namespace)
}
