package process

import (
	"crypto/x509/pkix"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// signingRequest files an approved request for a client certificate, and returns a check that the cluster's CA signed it.
func signingRequest(t *testing.T, c *lab.Cluster) func() error {
	return scene.Ask(scene.ClientSigner, pkix.Name{CommonName: "client"}, scene.ClientUsages).Approved(t, c).SignedBy(t, c.CA.Cert)
}

// chores leaves one job for each of several loops, and returns a check per loop that it was done.
// No job depends on another loop.
func chores(t *testing.T, c *lab.Cluster) map[string]func() error {
	ctx, core := t.Context(), c.Client.CoreV1()
	ns, empty, pod := c.BareNamespace(t), c.BareNamespace(t), template("legacy")
	_, _ = core.ServiceAccounts(ns).Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, create)
	lab.OK(c.Client.AppsV1().ReplicaSets(ns).Create(ctx, replicaSet("web", 1), create))(t)
	lab.OK(core.ReplicationControllers(ns).Create(ctx, &corev1.ReplicationController{
		ObjectMeta: metav1.ObjectMeta{Name: "legacy"}, Spec: corev1.ReplicationControllerSpec{Template: &pod},
	}, create))(t)
	lab.OK(core.Services(ns).Create(ctx, service("web", "web"), create))(t)
	lab.OK(core.ConfigMaps(ns).Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Name: "stray", OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "absent", UID: "absent"}},
	}}, create))(t)
	return map[string]func() error{
		"replicaset":     hasPods(t, c, ns, "web", 1),
		"replication":    hasPods(t, c, ns, "legacy", 1),
		"endpoints":      func() error { return found(core.Endpoints(ns).Get(ctx, "web", get)) },
		"gc":             func() error { return gone(core.ConfigMaps(ns).Get(ctx, "stray", get)) },
		"serviceaccount": func() error { return found(core.ServiceAccounts(empty).Get(ctx, "default", get)) },
		"rootca":         func() error { return found(core.ConfigMaps(empty).Get(ctx, "kube-root-ca.crt", get)) },
		"signer":         signingRequest(t, c),
	}
}

// doneExcept waits for all jobs but the named ones, which must be left undone.
func doneExcept(t *testing.T, jobs map[string]func() error, off ...string) {
	t.Helper()
	for loop, check := range jobs {
		if !slices.Contains(off, loop) {
			lab.Within(t, lab.Startup, "the "+loop+" loop did its job", check)
		}
	}
	if len(off) > 0 {
		lab.Stays(t, 3*time.Second, "the other loops are off", func() error {
			on := slices.DeleteFunc(slices.Clone(off), func(loop string) bool { return jobs[loop]() != nil })
			return lab.Want(len(on) == 0, "the work of %v", on)
		})
	}
}
