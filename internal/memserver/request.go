package memserver

import (
	"io"
	"net/http"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/loop/meta"
)

// Request is a call as authorization would see it, together with its body.
type Request struct {
	// Verb is get, list, watch, create, update, patch, delete or deletecollection.
	Verb string
	// Resource is empty for a path such as /version.
	Resource schema.GroupResource
	Version  string
	meta.Key
	Subresource string

	Query     url.Values
	Body      []byte
	PatchType types.PatchType
	// MetadataOnly asks for PartialObjectMetadata.
	MetadataOnly bool
}

// Parse reads a request, body and all.
func Parse(raw *http.Request) (Request, error) {
	r := Request{
		Query: raw.URL.Query(), PatchType: types.PatchType(raw.Header.Get("Content-Type")),
		MetadataOnly: strings.Contains(raw.Header.Get("Accept"), "as=PartialObjectMetadata"),
	}
	r.readPath(raw.URL.Path)
	r.Verb = r.verbOf(raw.Method)
	if raw.Body == nil {
		return r, nil
	}
	defer raw.Body.Close()
	body, err := io.ReadAll(raw.Body)
	r.Body = body
	return r, err
}

func (r *Request) readPath(path string) {
	var rest []string
	switch segments := strings.Split(strings.Trim(path, "/"), "/"); {
	case segments[0] == "api" && len(segments) > 2:
		r.Version, rest = segments[1], segments[2:]
	case segments[0] == "apis" && len(segments) > 3:
		r.Resource.Group, r.Version, rest = segments[1], segments[2], segments[3:]
	default:
		return
	}
	// After "namespaces/NAME" comes either a resource in that namespace, or a subresource of the Namespace itself.
	if len(rest) > 2 && rest[0] == "namespaces" && rest[2] != "status" && rest[2] != "finalize" {
		r.Namespace, rest = rest[1], rest[2:]
	}
	rest = append(rest, "", "")
	r.Resource.Resource, r.Name, r.Subresource = rest[0], rest[1], rest[2]
}

func (r *Request) verbOf(method string) string {
	collection := r.Name == "" && !r.Resource.Empty()
	switch {
	case method == http.MethodGet && collection && r.Query.Get("watch") == "true":
		return "watch"
	case method == http.MethodGet && collection:
		return "list"
	case method == http.MethodDelete && collection:
		return "deletecollection"
	case method == http.MethodPost:
		return "create"
	case method == http.MethodPut:
		return "update"
	default:
		return strings.ToLower(method)
	}
}

// present returns an object or a list in the form that the request asks for.
func (r Request) present(o Object) map[string]any {
	if !r.MetadataOnly {
		return o.Object
	}
	partial := map[string]any{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata", "metadata": o.Object["metadata"]}
	if items, isList := o.Object["items"].([]any); isList {
		partialItems := make([]any, len(items))
		for i, item := range items {
			partialItems[i] = r.present(&unstructured.Unstructured{Object: item.(map[string]any)})
		}
		partial["kind"], partial["items"] = "PartialObjectMetadataList", partialItems
	}
	return partial
}
