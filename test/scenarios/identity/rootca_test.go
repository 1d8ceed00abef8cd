package identity

import (
	"maps"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestRootCAIsPublishedAndRepaired(t *testing.T) {
	c, ns := lab.Shared(t)
	published := func() error {
		cm, err := c.Client.CoreV1().ConfigMaps(ns).Get(t.Context(), "kube-root-ca.crt", metav1.GetOptions{})
		if err != nil {
			return err
		}
		return lab.Want(maps.Equal(cm.Data,
			map[string]string{"ca.crt": string(c.CA.CertPEM)}) && cm.Annotations["kubernetes.io/description"] != "", "%v", cm)
	}
	lab.Eventually(t, "the authority is published", published)
	cm := scene.Lookup(t, c, ns, "configmaps", "kube-root-ca.crt")
	cm.Patch(t, "data: {ca.crt: wrong, extra: key}")
	lab.Eventually(t, "the edit is undone", published)
	cm.Delete(t, scene.Background)
	lab.Eventually(t, "the ConfigMap is back", published)
}
