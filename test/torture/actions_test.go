package torture

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"github.com/minikcm/minikcm/test/lab"
)

// An action is one thing that a user does. The API server may refuse it.
// It makes sense whatever came before it, so any part of a sequence can be played.
type action struct {
	Do      verb                       `json:"do"`
	To      string                     `json:"to,omitempty"` // a manifest or a refusal
	Set     settings                   `json:"set,omitempty"`
	Cascade metav1.DeletionPropagation `json:"cascade,omitempty"`
	Nth     int                        `json:"nth,omitempty"`   // picks among the objects that the verb can apply to
	Hasty   bool                       `json:"hasty,omitempty"` // It does not wait for the action before it to settle.
}

type verb string

// The other verbs are the keys of meddlings.
const (
	apply  verb = "apply" // creates the manifest's object with the settings, or edits the one that exists
	remove verb = "delete"
	refuse verb = "refuse" // replaces what the webhook refuses
)

// A sequence is printed and read as one JSON object to a line.
type sequence []action

func (s sequence) String() string {
	var text strings.Builder
	for _, a := range s {
		_ = json.NewEncoder(&text).Encode(a) // Neither an action nor a builder can fail.
	}
	return text.String()
}

func readSequence(r io.Reader) (s sequence, _ error) {
	for lines := json.NewDecoder(r); lines.More(); {
		var a action
		if err := lines.Decode(&a); err != nil {
			return nil, fmt.Errorf("reading action %d: %w", len(s)+1, err)
		}
		s = append(s, a)
	}
	return s, nil
}

// do returns the API server's answer.
func (s *side) do(a action) error {
	switch a.Do {
	case apply:
		return s.apply(lab.OK(manifestNamed(a.To))(s.t), a.Set)
	case remove:
		o, api := s.locate(lab.OK(manifestNamed(a.To))(s.t))
		return api.Delete(s.t.Context(), o.GetName(), metav1.DeleteOptions{PropagationPolicy: &a.Cascade})
	case refuse:
		lab.Must(s.t, s.webhook.refuse(s.name, a.To))
		return nil
	}
	meddle, known := meddlings[a.Do]
	if !known {
		s.t.Fatalf("no action is named %q", a.Do)
	}
	// A manager's timer or a kubelet may write between the reading of the view and the action.
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error { return meddle(s, a.Nth) })
}

func (s *side) apply(m manifest, set settings) error {
	err := s.edit(m, set)
	for apierrors.IsConflict(err) {
		err = s.edit(m, set)
	}
	if !apierrors.IsNotFound(err) {
		return err
	}
	delete(s.names, m.name)
	o, api := s.locate(m)
	lab.Must(s.t, set.applyTo(o.Object, s.expand))
	s.names[m.name] = o.GetName()
	_, err = api.Create(s.t.Context(), o, metav1.CreateOptions{})
	return err
}

func (s *side) edit(m manifest, set settings) error {
	plain, api := s.locate(m)
	o, err := api.Get(s.t.Context(), plain.GetName(), metav1.GetOptions{})
	if err != nil {
		return err
	}
	lab.Must(s.t, set.applyTo(o.Object, s.expand))
	o.SetName(plain.GetName())
	_, err = api.Update(s.t.Context(), o, metav1.UpdateOptions{})
	return err
}

// locate returns a manifest's plain object, under the name with which it was last created.
func (s *side) locate(m manifest) (*unstructured.Unstructured, dynamic.ResourceInterface) {
	o := &unstructured.Unstructured{Object: lab.OK(parseYAML(s.expand(m.text)))(s.t).(map[string]any)}
	if name, created := s.names[m.name]; created {
		o.SetName(name)
	}
	resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
	if m.global {
		return o, s.Dynamic.Resource(resource)
	}
	return o, s.Dynamic.Resource(resource).Namespace(s.name)
}
