package process

import (
	"crypto/x509/pkix"
	"fmt"
	"slices"
	"testing"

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
	s, empty := scene.At(t, c, c.BareNamespace(t)), scene.At(t, c, c.BareNamespace(t))
	_ = s.TryCreate("sa/default", "") // A manager that is running may have been faster.
	s.Create("rs/web", replicaSet("web", 1))
	s.Create("rc/legacy", fmt.Sprintf("spec: {template: {%s}}", scene.PodBody{App: "legacy", Node: "-"}))
	s.Create("svc/web", scene.WebService)
	stray := scene.ConfigMap(t, c, s.NS, "stray", scene.OwnedBy("{apiVersion: v1, kind: ConfigMap, name: absent, uid: absent}"))
	return map[string]func() error{
		"replicaset":     s.HasPods("web", 1),
		"replication":    s.HasPods("legacy", 1),
		"endpoints":      s.Exists("endpoints/web"),
		"gc":             stray.Gone,
		"serviceaccount": empty.Exists("sa/default"),
		"rootca":         empty.Exists("cm/kube-root-ca.crt"),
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
		lab.Stays(t, lab.Quiet, "the other loops are off", func() error {
			on := slices.DeleteFunc(slices.Clone(off), func(loop string) bool { return jobs[loop]() != nil })
			return lab.Want(len(on) == 0, "the work of %v", on)
		})
	}
}
