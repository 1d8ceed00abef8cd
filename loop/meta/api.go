package meta

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// API says where a kind is served.
type API struct {
	Group, Version, Kind, Resource string
	Namespaced                     bool
}

// GroupVersion returns the apiVersion of the kind's objects.
func (a API) GroupVersion() schema.GroupVersion {
	return schema.GroupVersion{Group: a.Group, Version: a.Version}
}

// GroupResource names the resource whatever its version.
func (a API) GroupResource() schema.GroupResource {
	return schema.GroupResource{Group: a.Group, Resource: a.Resource}
}

// GroupKind names the kind whatever its version.
func (a API) GroupKind() schema.GroupKind { return schema.GroupKind{Group: a.Group, Kind: a.Kind} }

// Offer is a resource that the API server serves, in the most preferred version that has it.
type Offer struct {
	API
	Verbs []string
	// Names holds what else the resource may be called: its singular and its short names.
	Names []string
	// Scalable is set if it has a scale subresource.
	Scalable bool
}

// Allows reports whether the resource supports all the verbs.
func (o Offer) Allows(verbs ...string) bool {
	return !slices.ContainsFunc(verbs, func(verb string) bool { return !slices.Contains(o.Verbs, verb) })
}

// Catalog is what the API server serves. It must not be changed.
type Catalog struct {
	Offers []Offer
	// Unavailable lists the aggregated APIs that do not answer. Their resources are not in Offers.
	Unavailable []schema.GroupVersion
	byKind      map[schema.GroupKind]int
}

// NewCatalog makes a catalog. Of several resources that hold one kind, the first counts.
func NewCatalog(offers []Offer, unavailable []schema.GroupVersion) *Catalog {
	c := &Catalog{Offers: offers, Unavailable: unavailable, byKind: map[schema.GroupKind]int{}}
	for i, offer := range slices.Backward(offers) {
		c.byKind[offer.GroupKind()] = i
		c.byKind[schema.GroupKind{Group: offer.Group, Kind: strings.ToLower(offer.Kind)}] = i
	}
	return c
}

// Find returns the resource that holds a kind. As with upstream's references, the kind may be in lower case.
func (c *Catalog) Find(kind schema.GroupKind) (Offer, bool) {
	if i, ok := c.byKind[kind]; ok {
		return c.Offers[i], true
	}
	return Offer{}, false
}
