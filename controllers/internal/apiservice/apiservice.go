// Package apiservice names the APIService behind an aggregated API, as the cause of a finding.
package apiservice

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/minikcm/minikcm/loop"
)

// Ref names the APIService that registers an API.
func Ref(api schema.GroupVersion) loop.Ref {
	return loop.Ref{
		API:  loop.API{Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService", Resource: "apiservices"},
		Name: api.Version + "." + api.Group,
	}
}
