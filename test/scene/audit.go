package scene

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
)

// Writes lists the manager's successful changes to a resource, here or cluster-wide, since a moment.
func (s Scene) Writes(since time.Time, resource string) (lines []string) {
	for _, r := range s.Requests(since) {
		if o := r.ObjectRef; r.IsWrite() && r.ResponseStatus.Code < 300 && o.Resource == resource && (o.Namespace == s.NS || o.Namespace == "") {
			lines = append(lines, r.Verb+" "+o.Name)
		}
	}
	return lines
}

// AwaitNoWrites waits for a whole second, from now on, without a change to a resource.
func (s Scene) AwaitNoWrites(resource string) {
	s.T.Helper()
	began := time.Now()
	lab.Eventually(s.T, "the writes have stopped", func() error {
		since := time.Now().Add(-time.Second)
		w := s.Writes(since, resource)
		return lab.Want(since.After(began) && len(w) == 0, "the writes %q", w)
	})
}

// WriteAttempts lists the writes that the manager has sent to the namespace since a moment, refused ones too, bar Events.
func (s Scene) WriteAttempts(since time.Time) (all []string) {
	for _, r := range s.Requests(since) {
		if o := r.ObjectRef; o.Namespace == s.NS && r.IsWrite() && o.Resource != "events" {
			all = append(all, fmt.Sprintf("%s %s/%s", r.Verb, o.Resource, o.Name))
		}
	}
	return all
}

// AwaitEvent waits for an Event about an object of the namespace, or about a cluster-wide one.
func (s Scene) AwaitEvent(name, reason string) {
	s.T.Helper()
	s.awaitEvent(name, "reason="+reason)
}

// AwaitWarning is AwaitEvent for an Event of the type Warning.
func (s Scene) AwaitWarning(name, reason string) {
	s.T.Helper()
	s.awaitEvent(name, "type=Warning,reason="+reason)
}

func (s Scene) awaitEvent(name, selector string) {
	s.T.Helper()
	options := metav1.ListOptions{FieldSelector: "involvedObject.name=" + s.Expand(name) + "," + selector}
	s.Eventually("there is an Event with "+options.FieldSelector, func() error {
		events := lab.OK(s.Client.CoreV1().Events("").List(s.T.Context(), options))(s.T).Items
		found := slices.ContainsFunc(events, func(e corev1.Event) bool {
			return e.InvolvedObject.Namespace == s.NS || e.InvolvedObject.Namespace == ""
		})
		return lab.Want(found, "none")
	})
}
