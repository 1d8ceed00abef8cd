package scene

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
)

// Ref is an owner reference to the object, with extra fields, as YAML.
func (o Object) Ref(extra ...string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, name: %s, uid: %q, %s}", o.GetAPIVersion(), o.GetKind(), o.GetName(), o.GetUID(),
		strings.Join(extra, ", "))
}

// Blocking is the field of an owner reference that holds up foreground deletion.
const Blocking = "blockOwnerDeletion: true"

// OwnedBy is metadata with these owner references.
func OwnedBy(refs ...string) string { return "ownerReferences: [" + strings.Join(refs, ", ") + "]" }

// HasOwners checks the object's owner references, in any order.
func HasOwners(t *testing.T, o Object, owners ...Object) func() error {
	return func() error {
		refs := Read[metav1.PartialObjectMetadata](t, o).OwnerReferences
		ok := len(refs) == len(owners)
		for _, owner := range owners {
			ok = ok && slices.ContainsFunc(refs, func(r metav1.OwnerReference) bool { return r.UID == owner.GetUID() })
		}
		return lab.Want(ok, "%s owned by %v", o.GetName(), refs)
	}
}

// Chain makes ConfigMaps of which each is a blocking dependent of the one before.
func Chain(t *testing.T, c *lab.Cluster, ns string, length int) []Object {
	t.Helper()
	links := []Object{ConfigMap(t, c, ns, "link-0")}
	for i := 1; i < length; i++ {
		links = append(links, ConfigMap(t, c, ns, fmt.Sprint("link-", i), OwnedBy(links[i-1].Ref(Blocking))))
	}
	return links
}
