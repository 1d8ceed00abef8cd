package scene

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/jsonpath"

	"github.com/minikcm/minikcm/test/lab"
)

// JSONPath templates for objects of any kind.
const (
	Owners     = "{range .metadata.ownerReferences[*]}{.kind} {.name} {.uid} {.controller} {.blockOwnerDeletion}{end}"
	UID        = "{.metadata.uid}"
	Finalizers = "{.metadata.finalizers[*]}"
	Phase      = "{.status.phase}"
	Replicas   = "{.spec.replicas}"
)

// Label is a template of a label's value.
func Label(key string) string { return "{.metadata.labels." + strings.ReplaceAll(key, ".", `\.`) + "}" }

// Annotation is a template of an annotation's value.
func Annotation(key string) string {
	return "{.metadata.annotations." + strings.ReplaceAll(key, ".", `\.`) + "}"
}

// Condition is a template of a condition's status and reason.
func Condition(name string) string {
	return fmt.Sprintf(`{.status.conditions[?(@.type==%[1]q)].status} {.status.conditions[?(@.type==%[1]q)].reason}`, name)
}

// List lists the objects of a kind that a label selector matches.
func (s Scene) List(kind, selector string) []unstructured.Unstructured {
	s.T.Helper()
	api, _, _ := s.Resolve(kind)
	return lab.OK(api.List(s.T.Context(), metav1.ListOptions{LabelSelector: s.Expand(selector)}))(s.T).Items
}

// Render fills a JSONPath template, and collapses runs of blanks.
func (s Scene) Render(obj any, template string) string {
	s.T.Helper()
	return lab.OK(render(obj, s.Expand(template)))(s.T)
}

// Read renders fields of an object with runs of blanks collapsed, or gives "absent".
func (s Scene) Read(ref, template string) string {
	s.T.Helper()
	api, _, name := s.Resolve(ref)
	obj, err := api.Get(s.T.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "absent"
	}
	lab.Must(s.T, err)
	return s.Render(obj.Object, template)
}

// ReadEach renders fields of every selected object of a kind.
func (s Scene) ReadEach(kind, selector, template string) (lines []string) {
	s.T.Helper()
	for _, obj := range s.List(kind, selector) {
		lines = append(lines, s.Render(obj.Object, template))
	}
	return lines
}

// Shows is a check that fields of an object read as want.
func (s Scene) Shows(ref, template, want string) func() error {
	return func() error {
		got := s.Read(ref, template)
		return lab.Want(got == s.Expand(want), "%q", got)
	}
}

// Await waits until fields of an object read as want.
func (s Scene) Await(ref, template, want string) {
	s.T.Helper()
	lab.Eventually(s.T, s.Expand(fmt.Sprintf("%s has %s = %q", ref, template, want)), s.Shows(ref, template, want))
}

// Keep requires fields of an object to read as want, now and for a while.
func (s Scene) Keep(ref, template, want string) {
	s.T.Helper()
	lab.Stays(s.T, lab.Quiet, s.Expand(fmt.Sprintf("%s has %s = %q", ref, template, want)), s.Shows(ref, template, want))
}

// Expect requires fields of an object to read as want right now.
func (s Scene) Expect(ref, template, want string) {
	s.T.Helper()
	if err := s.Shows(ref, template, want)(); err != nil {
		s.T.Fatal(s.Expand(fmt.Sprintf("%s should have %s = %q: %v", ref, template, want, err)))
	}
}

// AwaitGone waits until no object has that name.
func (s Scene) AwaitGone(ref string) {
	s.T.Helper()
	s.Await(ref, "present", "absent")
}

// AwaitEach waits until ReadEach gives these lines, in any order.
func (s Scene) AwaitEach(kind, selector, template string, want ...string) {
	s.T.Helper()
	lab.Eventually(s.T, fmt.Sprintf("%s objects (%s) have the expected %s", kind, selector, template), func() error {
		return s.SameLines(s.ReadEach(kind, selector, template), want)
	})
}

// SameLines compares two lists in any order.
func (s Scene) SameLines(got, want []string) error {
	want = slices.Clone(want)
	for i := range want {
		want[i] = s.Expand(want[i])
	}
	slices.Sort(got)
	slices.Sort(want)
	return lab.Want(slices.Equal(got, want), "%q, not %q", got, want)
}

// Shows is a check that fields of the object read as want.
func (o Object) Shows(template, want string) func() error {
	return func() error {
		u, err := o.api.Get(context.Background(), o.GetName(), metav1.GetOptions{})
		if err != nil {
			return err
		}
		got, err := render(u.Object, template)
		if err != nil {
			return err
		}
		return lab.Want(got == want, "%.200q for %s of %s %s, not %.200q", got, template, o.GetKind(), o.GetName(), want)
	}
}

func render(obj any, template string) (string, error) {
	path := jsonpath.New("").AllowMissingKeys(true)
	if err := path.Parse(template); err != nil {
		return "", err
	}
	var text strings.Builder
	if err := path.Execute(&text, obj); err != nil {
		return err.Error(), nil // An index into a list that is still empty is a state to wait out, not a failure.
	}
	return strings.Join(strings.Fields(text.String()), " "), nil
}

// Exists is a check that an object has that name. Unlike Shows, it outlasts an API server that is down.
func (s Scene) Exists(ref string) func() error {
	api, _, name := s.Resolve(ref)
	return func() error {
		_, err := api.Get(s.T.Context(), name, metav1.GetOptions{})
		return err
	}
}

// Absent is a check that no object has that name.
func (s Scene) Absent(ref string) func() error {
	exists := s.Exists(ref)
	return func() error {
		err := exists()
		return lab.Want(apierrors.IsNotFound(err), "%s, or the error %v", ref, err)
	}
}
