package policystatus

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/minikcm/minikcm/loop"
)

// maxKinds is how many of a policy's kinds are checked, as upstream.
const maxKinds = 10

// check gathers the schemas that a policy needs, and has the companion check it against them.
func (c *controller) check(p *loop.Pass, target *policy) (verdict, error) {
	var lacksResource bool
	found, err := c.ask(p.Context(), func() (question, error) {
		catalog, err := c.discovery.Live(p) // A CRD and its policy are often created together.
		if err != nil {
			return question{}, fmt.Errorf("reading discovery: %w", err)
		}
		lacksResource = namesUnservedResource(target, catalog)
		q := question{Policy: target, Kinds: matchedKinds(target, catalog), Documents: map[string]json.RawMessage{}}
		for _, version := range groupVersionsOf(q) {
			if err := addDocument(p, q.Documents, version); err != nil {
				return question{}, fmt.Errorf("reading the OpenAPI document of %s: %w", version, err)
			}
		}
		return q, nil
	})
	found.LacksSchema = found.LacksSchema || lacksResource
	return found, err
}

// namesUnservedResource reports whether a rule names resources outright, and none of them is served.
func namesUnservedResource(target *policy, catalog *loop.Catalog) bool {
	return slices.ContainsFunc(rulesOf(target), func(named admissionv1.NamedRuleWithOperations) bool {
		isOutright := !slices.ContainsFunc(slices.Concat(named.APIGroups, named.APIVersions, named.Resources), func(name string) bool {
			return strings.ContainsAny(name, "*/")
		})
		return isOutright && len(kindsOfRule(named.Rule, catalog)) == 0
	})
}

func rulesOf(target *policy) []admissionv1.NamedRuleWithOperations {
	return cmp.Or(target.Spec.MatchConstraints, &admissionv1.MatchResources{}).ResourceRules
}

// matchedKinds returns the first kinds that a policy's rules name outright. A wildcard or a subresource names none.
func matchedKinds(target *policy, catalog *loop.Catalog) (kinds []loop.API) {
	for _, rule := range rulesOf(target) {
		for _, kind := range kindsOfRule(rule.Rule, catalog) {
			if len(kinds) < maxKinds && !slices.Contains(kinds, kind) {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds
}

func kindsOfRule(rule admissionv1.Rule, catalog *loop.Catalog) (kinds []loop.API) {
	if slices.Contains(rule.APIVersions, "*") {
		return nil
	}
	for _, offer := range catalog.Offers {
		if slices.Contains(rule.APIGroups, offer.Group) && slices.Contains(rule.Resources, offer.Resource) {
			for _, version := range rule.APIVersions[:min(len(rule.APIVersions), maxKinds)] {
				kind := offer.API
				kind.Version = version
				if isPlain(kind.GroupVersion()) {
					kinds = append(kinds, kind)
				}
			}
		}
	}
	return kinds
}

// isPlain reports whether an API's name is fit for a path. A policy may hold any text in its place.
func isPlain(version schema.GroupVersion) bool {
	return len(validation.IsDNS1035Label(version.Version)) == 0 && (version.Group == "" || len(validation.IsDNS1123Subdomain(version.Group)) == 0)
}

// groupVersionsOf returns the APIs of the matched kinds and of the policy's parameters.
func groupVersionsOf(q question) (versions []schema.GroupVersion) {
	for _, kind := range q.Kinds {
		versions = append(versions, kind.GroupVersion())
	}
	if params := q.Policy.Spec.ParamKind; params != nil {
		if version, err := schema.ParseGroupVersion(params.APIVersion); err == nil && isPlain(version) {
			versions = append(versions, version)
		}
	}
	return versions
}

// addDocument stores an API's document under its path in the OpenAPI index, unless the API server has none.
func addDocument(p *loop.Pass, documents map[string]json.RawMessage, version schema.GroupVersion) error {
	name := "apis/" + version.String()
	if version.Group == "" {
		name = "api/" + version.Version
	}
	if documents[name] != nil {
		return nil
	}
	document, err := loop.GetJSON[json.RawMessage](p, "/openapi/v3/"+name, nil)
	if err == nil {
		documents[name] = *document
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
