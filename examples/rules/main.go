// Rules is a service mesh's control plane in small. It judges RoutingRules, and serves the valid ones to sidecars.
package main

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"os"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/minikcm/minikcm/cmd/app"
	"github.com/minikcm/minikcm/loop"
)

var (
	ruleAPI = loop.API{Group: "mesh.example.com", Version: "v1", Kind: "RoutingRule", Resource: "routingrules", Namespaced: true}
	crdAPI  = loop.API{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition", Resource: "customresourcedefinitions"}

	//go:embed crd.yaml
	definition []byte
)

func main() { app.Main(loop.Spec{Name: "rules", Setup: setup}) }

func setup(l *loop.Loop) {
	crds := loop.Connect(l, loop.Typed[*unstructured.Unstructured](crdAPI))
	loop.NewQueue(l, "rules_crd", func(p *loop.Pass, _ struct{}) error { return register(p, crds) }).Add(struct{}{})

	// Optional lets the loop start before its CRD exists. The key is a namespace, since its rules are judged together.
	rules := loop.Watch(l, loop.Typed[*rule](ruleAPI).Optional())
	namespaces := loop.NewQueue(l, "rules", func(p *loop.Pass, namespace string) error {
		all := rules.List(namespace)
		verdicts := judge(all)
		return loop.Parallel(all, func(r *rule) error {
			_, err := rules.UpdateStatus(p, r, func(r *rule) { r.Status = verdicts[r.Name] })
			return err
		})
	})
	rules.OnChange(func(old, current *rule) { namespaces.Add(cmp.Or(current, old).Namespace) })

	l.Background(func(ctx context.Context) error {
		return serve(ctx, cmp.Or(os.Getenv("RULES_ADDRESS"), "127.0.0.1:8080"), rules)
	})
}

// register gives the CRD no owner, so that it and the rules outlast this program. One that exists is left as it is.
func register(p *loop.Pass, crds *loop.Client[*unstructured.Unstructured]) error {
	crd := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(definition, crd); err != nil {
		return err
	}
	if _, err := crds.Create(p, crd); err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("registering %s: %w", crd.GetName(), err)
	}
	return nil
}
