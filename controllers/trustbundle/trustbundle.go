// Package trustbundle publishes the cluster's root certificates as a ClusterTrustBundle, which pods can project as a volume.
//
// It reads the bundles of the signer kubernetes.io/kube-apiserver-serving, and keeps exactly one, which is named after its content.
// Others of that signer are deleted only once that one is right, so a pod always finds the present certificates.
package trustbundle

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/served"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

const signer = "kubernetes.io/kube-apiserver-serving"

// Config holds the loop's settings.
type Config struct {
	// Roots returns the PEM to publish, read afresh at each call.
	Roots func() ([]byte, error)
}

type bundle = certificatesv1.ClusterTrustBundle

type publisher struct {
	Config
	bundles served.Kind[*bundle]
}

// Setup watches the signer's bundles. Its one key gets a pass when they change, and at intervals, to read the certificates again.
func (cfg Config) Setup(l *loop.Loop) {
	pub := &publisher{cfg, served.Watch(l, kinds.ClusterTrustBundles.Where("", "spec.signerName="+signer), "v1beta1")}
	queue := loop.NewQueue(l, "ca_cert_publisher_cluster_trust_bundles", pub.reconcile)
	queue.Add(signer)
	pub.bundles.OnChange(func(_, _ *bundle) { queue.Add(signer) })
	served.Explainer(pub.bundles, pub.explain)
}

func (pub *publisher) reconcile(p *loop.Pass, _ string) error {
	p.WakeAfter(timing.RereadRoots) // That also notices an API that has appeared.
	bundles := pub.bundles.Newest()
	if !bundles.Served() {
		return nil
	}
	roots, err := pub.Roots()
	if err != nil {
		return fmt.Errorf("reading the root certificates: %w", err)
	}
	if len(roots) == 0 {
		return nil
	}
	name := nameFor(roots)
	if err := publish(p, bundles, name, string(roots)); err != nil {
		return fmt.Errorf("publishing the ClusterTrustBundle %s: %w", name, err)
	}
	outdated := slices.DeleteFunc(bundles.List(""), func(b *bundle) bool { return b.Name == name || loop.Terminating(b) })
	replaced := p.Because("Replaced", loop.CauseAt(bundles.API(), loop.Key{Name: name}), "another bundle holds the present root certificates")
	return loop.Parallel(outdated, func(b *bundle) error { return bundles.Delete(replaced, b) })
}

func publish(p *loop.Pass, bundles *loop.Kind[*bundle], name, roots string) error {
	if stored, exists := bundles.Get("", name); exists {
		_, err := bundles.Update(p, stored, func(b *bundle) { b.Spec.TrustBundle = roots })
		return err
	}
	spec := certificatesv1.ClusterTrustBundleSpec{SignerName: signer, TrustBundle: roots}
	_, err := bundles.Create(p, &bundle{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec})
	return err
}

// nameFor gives upstream's name, so that a change of manager writes nothing.
func nameFor(roots []byte) string {
	digest := sha256.Sum256(roots)
	return fmt.Sprintf("%s:%x", strings.ReplaceAll(signer, "/", ":"), digest[:12])
}
