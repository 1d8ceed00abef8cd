package main

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/cel/openapi/resolver"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/openapi"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// schemas finds a kind's schema in the given documents, and notes if one is missing.
type schemas struct {
	resolver.ClientDiscoveryResolver
	lacksOne bool
}

func newSchemas(documents map[string]json.RawMessage) *schemas {
	paths := index{}
	for path, content := range documents {
		paths[path] = document(content)
	}
	return &schemas{ClientDiscoveryResolver: resolver.ClientDiscoveryResolver{Discovery: server{paths: paths}}}
}

func (s *schemas) ResolveSchema(kind schema.GroupVersionKind) (*spec.Schema, error) {
	found, err := s.ClientDiscoveryResolver.ResolveSchema(kind)
	s.lacksOne = s.lacksOne || err != nil
	return found, err
}

// server stands in for the API server, of which the resolver asks only the OpenAPI documents.
type server struct {
	discovery.DiscoveryInterface
	paths index
}

func (s server) OpenAPIV3() openapi.Client { return s.paths }

type index map[string]openapi.GroupVersion

func (i index) Paths() (map[string]openapi.GroupVersion, error) { return i, nil }

type document []byte

func (d document) Schema(string) ([]byte, error) { return d, nil }

func (document) ServerRelativeURL() string { return "" }
