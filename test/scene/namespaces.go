package scene

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/test/lab"
)

// NamespaceSays checks that a condition is true for a reason, and that its message holds some names.
func NamespaceSays(t *testing.T, namespace Object, kind corev1.NamespaceConditionType, reason string, names ...string) func() error {
	return func() error {
		conditions := Read[corev1.Namespace](t, namespace).Status.Conditions
		for _, c := range conditions {
			ok := c.Type == kind && c.Status == corev1.ConditionTrue && c.Reason == reason
			for _, name := range names {
				ok = ok && strings.Contains(c.Message, name)
			}
			if ok {
				return nil
			}
		}
		return lab.Want(false, "no true %s naming %q in %+v", kind, names, conditions)
	}
}
