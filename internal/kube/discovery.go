package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/minikcm/minikcm/loop/meta"
)

// Every supported API server answers discovery in one document for /api and one for /apis.
const aggregatedDiscovery = JSON + ";g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"

// Document is what one discovery path says.
type Document struct {
	Offers []meta.Offer
	// Unavailable lists the aggregated APIs that do not answer.
	Unavailable []schema.GroupVersion
	etag        string
}

// Discover reads "/api" or "/apis". It returns last, which may be nil, if nothing has changed.
func (c *Client) Discover(ctx context.Context, path string, last *Document) (*Document, error) {
	request := Request{Method: http.MethodGet, Path: path, Accept: aggregatedDiscovery}
	if last != nil {
		request.IfNoneMatch = last.etag
	}
	reply, err := c.Do(ctx, request)
	if err != nil {
		return nil, fmt.Errorf("discovering %s: %w", path, err)
	}
	if last != nil && len(reply.Body) == 0 {
		return last, nil
	}
	var list apidiscoveryv2.APIGroupDiscoveryList
	if err := json.Unmarshal(reply.Body, &list); err != nil {
		return nil, fmt.Errorf("discovering %s: %w", path, err)
	}
	if list.Kind != "APIGroupDiscoveryList" {
		return nil, fmt.Errorf("discovering %s: the answer is a %q; the API server must be 1.31 or newer", path, list.Kind)
	}
	document := &Document{etag: reply.ETag}
	for _, group := range list.Items {
		document.add(group)
	}
	return document, nil
}

func (d *Document) add(group apidiscoveryv2.APIGroupDiscovery) {
	seen := map[string]bool{}
	for _, version := range group.Versions { // The preferred version comes first.
		if version.Freshness == apidiscoveryv2.DiscoveryFreshnessStale {
			d.Unavailable = append(d.Unavailable, schema.GroupVersion{Group: group.Name, Version: version.Version})
			continue
		}
		for _, r := range version.Resources {
			if r.ResponseKind == nil || r.ResponseKind.Kind == "" || seen[r.Resource] {
				continue
			}
			seen[r.Resource] = true
			d.Offers = append(d.Offers, meta.Offer{
				API: meta.API{
					Group: group.Name, Version: version.Version, Kind: r.ResponseKind.Kind, Resource: r.Resource,
					Namespaced: r.Scope == apidiscoveryv2.ScopeNamespace,
				},
				Verbs: r.Verbs,
				Names: append(r.ShortNames, r.SingularResource),
				Scalable: slices.ContainsFunc(r.Subresources, func(s apidiscoveryv2.APISubresourceDiscovery) bool {
					return s.Subresource == "scale"
				}),
			})
		}
	}
}
