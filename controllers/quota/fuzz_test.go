package quota

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// A limit on a count must get its charge under the very name that it has.
func FuzzCountName(f *testing.F) {
	for _, resource := range []string{"pods", "deployments.apps", "requests.storage", "a.storageclass.storage.k8s.io"} {
		f.Add(resource)
	}
	f.Fuzz(func(t *testing.T, resource string) {
		name := countPrefix + resource
		if len(validation.IsQualifiedName(name)) > 0 {
			return
		}
		source := sourceOf(name)
		if _, charged := count(source, 1)[corev1.ResourceName(name)]; !charged || strings.Contains(source.Resource, ".") {
			t.Errorf("%q is charged for %#v", name, source)
		}
	})
}
