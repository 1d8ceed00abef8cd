package memserver

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/version"

	"github.com/minikcm/minikcm/loop/meta"
)

// Type describes one resource.
type Type struct {
	meta.API
	// Go is the struct of a built-in kind, and nil for a custom resource. Objects pass through it, so they lose
	// unknown fields and get their usual spelling. A strategic merge patch needs it too.
	Go reflect.Type
	// Subresources may hold status, scale, approval and finalize.
	Subresources []string
	// Generations makes metadata.generation count the changes outside metadata and status.
	Generations bool
}

func (t Type) has(subresource string) bool { return slices.Contains(t.Subresources, subresource) }

// Decode reads an object of this type from JSON.
func (t Type) Decode(data []byte) (Object, error) {
	o := &unstructured.Unstructured{}
	var err error
	if t.Go == nil {
		err = json.Unmarshal(data, &o.Object)
	} else {
		o.Object, err = throughStruct(data, t.Go)
	}
	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the body is no %s: %v", t.Kind, err))
	}
	o.SetGroupVersionKind(t.GroupVersion().WithKind(t.Kind))
	return o, nil
}

func throughStruct(data []byte, goType reflect.Type) (map[string]any, error) {
	typed := reflect.New(goType).Interface()
	if err := json.Unmarshal(data, typed); err != nil {
		return nil, err
	}
	return runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
}

// Serve adds a resource.
func (s *Server) Serve(t Type) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.types[t.GroupResource()] = t
	if s.objects[t.GroupResource()] == nil {
		s.objects[t.GroupResource()] = map[meta.Key]Object{}
	}
}

// Withdraw stops serving a resource, and ends its watches. Its objects are kept for when it is served again.
func (s *Server) Withdraw(resource schema.GroupResource) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.types, resource)
	s.changed.Announce()
}

// SetAvailable takes an API down or brings it back, like an aggregated API whose server has failed.
// While it is down, discovery marks it as stale and its requests get 503.
func (s *Server) SetAvailable(api schema.GroupVersion, available bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if available {
		delete(s.unavailable, api)
	} else {
		s.unavailable[api] = true
	}
	s.changed.Announce()
}

// SetRelease changes the minor version that the server reports. It changes nothing else.
func (s *Server) SetRelease(minor int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.minor = minor
}

// typeFor needs the lock.
func (s *Server) typeFor(r Request) (Type, error) {
	if s.unavailable[schema.GroupVersion{Group: r.Resource.Group, Version: r.Version}] {
		return Type{}, apierrors.NewServiceUnavailable("the server is currently unable to handle the request")
	}
	t, served := s.types[r.Resource]
	if !served || t.Version != r.Version || r.Subresource != "" && !t.has(r.Subresource) {
		return Type{}, errNoSuchPath
	}
	return t, nil
}

// errNoSuchPath names no object, which is how a client tells it from an object's absence.
var errNoSuchPath = apierrors.NewGenericServerResponse(http.StatusNotFound, "", schema.GroupResource{}, "", "", 0, false)

// describe answers the paths that are about the server itself.
func (s *Server) describe(path string) *http.Response {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch path {
	case "/version":
		return respond(http.StatusOK, version.Info{Major: "1", Minor: strconv.Itoa(s.minor), GitVersion: fmt.Sprintf("v1.%d.0", s.minor)})
	case "/api", "/apis":
		return respond(http.StatusOK, s.discovery(path == "/api"))
	default:
		return Failure(errNoSuchPath)
	}
}

// discovery lists the core group, or all other groups, in the aggregated form.
func (s *Server) discovery(core bool) apidiscoveryv2.APIGroupDiscoveryList {
	versions := map[schema.GroupVersion]apidiscoveryv2.APIVersionDiscovery{}
	byResource := func(a, b Type) int { return cmp.Compare(a.Resource, b.Resource) }
	for _, t := range slices.SortedFunc(maps.Values(s.types), byResource) {
		resources := append(versions[t.GroupVersion()].Resources, t.discovery())
		versions[t.GroupVersion()] = apidiscoveryv2.APIVersionDiscovery{Version: t.Version, Resources: resources}
	}
	for api := range s.unavailable {
		versions[api] = apidiscoveryv2.APIVersionDiscovery{Version: api.Version, Freshness: apidiscoveryv2.DiscoveryFreshnessStale}
	}

	list := apidiscoveryv2.APIGroupDiscoveryList{TypeMeta: metav1.TypeMeta{APIVersion: "apidiscovery.k8s.io/v2", Kind: "APIGroupDiscoveryList"}}
	byName := func(a, b schema.GroupVersion) int { return cmp.Compare(a.String(), b.String()) }
	for _, api := range slices.SortedFunc(maps.Keys(versions), byName) {
		if (api.Group == "") != core {
			continue
		}
		if len(list.Items) == 0 || list.Items[len(list.Items)-1].Name != api.Group {
			list.Items = append(list.Items, apidiscoveryv2.APIGroupDiscovery{ObjectMeta: metav1.ObjectMeta{Name: api.Group}})
		}
		group := &list.Items[len(list.Items)-1]
		group.Versions = append(group.Versions, versions[api])
	}
	return list
}

func (t Type) discovery() apidiscoveryv2.APIResourceDiscovery {
	r := apidiscoveryv2.APIResourceDiscovery{
		Resource: t.Resource, SingularResource: strings.ToLower(t.Kind), Scope: apidiscoveryv2.ScopeCluster,
		ResponseKind: &metav1.GroupVersionKind{Group: t.Group, Version: t.Version, Kind: t.Kind},
		Verbs:        []string{"create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"},
	}
	if t.Namespaced {
		r.Scope = apidiscoveryv2.ScopeNamespace
	}
	for _, name := range t.Subresources {
		r.Subresources = append(r.Subresources, apidiscoveryv2.APISubresourceDiscovery{Subresource: name})
	}
	return r
}
