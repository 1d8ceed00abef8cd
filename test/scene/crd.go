package scene

import (
	"strings"
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

const anySchema = "served: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}"

// NewCRD defines a namespaced kind, with a scale subresource, in version v1 of a group, and waits until it is served.
func NewCRD(t *testing.T, c *lab.Cluster, group, kind string) Object {
	t.Helper()
	plural := strings.ToLower(kind) + "s"
	crd := Create(t, c, "", `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[3]s.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: %[2]s, plural: %[3]s}
  versions:
  - {name: v1, storage: true, %[4]s, subresources: {scale: {
      specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas, labelSelectorPath: .status.selector}}}
`, group, kind, plural, anySchema)
	lab.Eventually(t, "the new kind is served", lab.All(discovered(c, group+"/v1"), func() error {
		return c.Client.Discovery().RESTClient().Get().AbsPath("/apis", group, "v1", plural).Do(t.Context()).Error()
	}))
	return crd
}

// MakeUnlistable gives a CRD the preferred version v2, which needs a conversion Service that does not exist.
// Listing then fails, provided that an object of the kind is stored.
func MakeUnlistable(t *testing.T, c *lab.Cluster, crd Object) {
	t.Helper()
	crd.Patch(t, `
spec:
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: default, name: missing}}}}
  versions: [{name: v1, storage: false, %[1]s}, {name: v2, storage: true, %[1]s}]
`, anySchema)
	_, group, _ := strings.Cut(crd.GetName(), ".")
	lab.Eventually(t, "the version that needs conversion is served", discovered(c, group+"/v2"))
}

func discovered(c *lab.Cluster, groupVersion string) func() error {
	return func() error {
		_, err := c.Client.Discovery().ServerResourcesForGroupVersion(groupVersion)
		return err
	}
}
