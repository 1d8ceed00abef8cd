package scene

import (
	"sort"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// EtcdLimit is the size in bytes of the largest request that etcd takes by default.
const EtcdLimit = 3 << 19

// FillUp makes the object as large as etcd lets it be, to within a few bytes, with a JSON merge patch that adds some length.
func (o Object) FillUp(t *testing.T, patch func(length int) string, subresource ...string) {
	t.Helper()
	const step, steps = 16, 256
	fitted := sort.Search(steps, func(i int) bool {
		body := patch(EtcdLimit - (steps-i)*step)
		_, err := o.api.Patch(t.Context(), o.GetName(), types.MergePatchType, []byte(body), metav1.PatchOptions{}, subresource...)
		if err != nil && !strings.Contains(err.Error(), "too large") {
			t.Fatalf("%.500v", err)
		}
		return err != nil
	})
	if fitted == 0 || fitted == steps {
		t.Fatalf("the limit for %s is not near %d bytes", o.GetName(), EtcdLimit)
	}
}
