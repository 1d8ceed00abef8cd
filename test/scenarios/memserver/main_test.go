// Package memserver holds the API server in memory, on which looptest runs, to the answers of a real one.
package memserver

import (
	"encoding/json"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/yaml"

	"github.com/minikcm/minikcm/internal/memserver"
	"github.com/minikcm/minikcm/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

type object = *unstructured.Unstructured

// A server is one of the two that are held to the contract, with a namespace that the test has to itself.
type server struct {
	*testing.T
	client    dynamic.Interface
	namespace string
}

func TestContract(t *testing.T) {
	cluster := lab.Private(t)
	inMemory := lab.OK(dynamic.NewForConfig(&rest.Config{
		Host: "http://memory", QPS: -1, Transport: memserver.New(lab.Minor(), memserver.BuiltIn()...),
	}))(t)
	for name, client := range map[string]dynamic.Interface{"kube-apiserver": cluster.Dynamic, "memserver": inMemory} {
		for topic, check := range contract {
			t.Run(name+"/"+topic, func(t *testing.T) {
				s := server{t, client, strings.ReplaceAll(topic, " ", "-")}
				s.create("namespaces", `{kind: Namespace, metadata: {name: `+s.namespace+`}}`)
				s.create("serviceaccounts", `{kind: ServiceAccount, metadata: {name: default}}`)
				check(s)
			})
		}
	}
}

func (s server) of(resource string) dynamic.ResourceInterface {
	switch api := (schema.GroupVersionResource{Version: "v1", Resource: resource}); resource {
	case "namespaces":
		return s.client.Resource(api)
	case "replicasets":
		api.Group = "apps"
		return s.client.Resource(api).Namespace(s.namespace)
	default:
		return s.client.Resource(api).Namespace(s.namespace)
	}
}

func (s server) tryToCreate(resource, text string) (object, error) {
	o := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1"}}
	lab.Must(s.T, yaml.Unmarshal([]byte(text), &o.Object))
	return s.of(resource).Create(s.Context(), o, metav1.CreateOptions{})
}

func (s server) create(resource, text string) object {
	s.Helper()
	return lab.OK(s.tryToCreate(resource, text))(s.T)
}

func (s server) get(resource, name string, subresource ...string) object {
	s.Helper()
	return lab.OK(s.of(resource).Get(s.Context(), name, metav1.GetOptions{}, subresource...))(s.T)
}

func (s server) update(resource string, o object, subresource ...string) (object, error) {
	return s.of(resource).Update(s.Context(), o, metav1.UpdateOptions{}, subresource...)
}

func (s server) patch(resource, name string, kind types.PatchType, text string, subresource ...string) (object, error) {
	body := lab.OK(yaml.YAMLToJSON([]byte(text)))(s.T)
	return s.of(resource).Patch(s.Context(), name, kind, body, metav1.PatchOptions{}, subresource...)
}

func (s server) delete(resource, name string, options metav1.DeleteOptions) error {
	return s.of(resource).Delete(s.Context(), name, options)
}

// with returns a copy of an object in which one field has another value.
func (s server) with(o object, path string, value any) object {
	edited := o.DeepCopy()
	lab.Must(s.T, unstructured.SetNestedField(edited.Object, value, strings.Split(path, ".")...))
	return edited
}

// shows checks what a JSONPath template makes of an object.
func (s server) shows(o object, template, want string) {
	s.Helper()
	path := jsonpath.New("").AllowMissingKeys(true)
	lab.Must(s.T, path.Parse(template))
	var got strings.Builder
	lab.Must(s.T, path.Execute(&got, o.Object))
	if got.String() != want {
		s.Errorf("%s is %q, want %q, in %s", template, got.String(), want, lab.OK(json.Marshal(o))(s.T))
	}
}

func (s server) fails(what string, err error, want metav1.StatusReason) {
	s.Helper()
	if got := apierrors.ReasonForError(err); got != want {
		s.Errorf("%s: got the reason %q and the error %v, want %s", what, got, err, want)
	}
}

func (s server) isGone(resource, name string) {
	s.Helper()
	_, err := s.of(resource).Get(s.Context(), name, metav1.GetOptions{})
	s.fails("getting "+name, err, metav1.StatusReasonNotFound)
}
