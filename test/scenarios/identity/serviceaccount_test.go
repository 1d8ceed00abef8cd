package identity

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestServiceAccountNamedDefaultComesBackWhenDeleted(t *testing.T) {
	c, ns := lab.Shared(t)
	account := scene.Lookup(t, c, ns, "serviceaccounts", "default")
	account.Delete(t, scene.Background)
	lab.Eventually(t, "a new account exists", lab.All(account.Gone, func() error {
		_, err := c.Client.CoreV1().ServiceAccounts(ns).Get(t.Context(), "default", metav1.GetOptions{})
		return err
	}))
}
