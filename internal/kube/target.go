package kube

import (
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/minikcm/minikcm/loop/meta"
)

// The kinds that the runtime itself reads and writes.
var (
	Events          = meta.API{Version: "v1", Kind: "Event", Resource: "events", Namespaced: true}
	Leases          = meta.API{Group: "coordination.k8s.io", Version: "v1", Kind: "Lease", Resource: "leases", Namespaced: true}
	ServiceAccounts = meta.API{Version: "v1", Kind: "ServiceAccount", Resource: "serviceaccounts", Namespaced: true}
)

// Target is a collection, an object or a subresource.
type Target struct {
	API                          meta.API
	Namespace, Name, Subresource string
}

// path refuses names that would lead elsewhere, since owner references and the like hold any text.
func (t Target) path() (string, error) {
	segments := []string{"/apis", t.API.Group, t.API.Version}
	if t.API.Group == "" {
		segments = []string{"/api", t.API.Version}
	}
	if t.API.Namespaced && t.Namespace != "" {
		segments = append(segments, "namespaces", t.Namespace)
	}
	segments = append(segments, t.API.Resource)
	if t.Name != "" || t.Subresource != "" {
		segments = append(segments, t.Name)
	}
	if t.Subresource != "" {
		segments = append(segments, t.Subresource)
	}
	for _, segment := range segments[1:] {
		if segment == "" || segment == "." || segment == ".." || strings.ContainsAny(segment, "/%") {
			return "", apierrors.NewBadRequest(fmt.Sprintf("%q is not a valid name", segment))
		}
	}
	return strings.Join(segments, "/"), nil
}
