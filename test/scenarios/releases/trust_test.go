package releases

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestTheAPIServersTrustBundleIsPublishedAlone(t *testing.T) {
	lab.Since(t, 35)
	s := scene.Shared(t)
	const prefix = "bundle/kubernetes.io:kube-apiserver-serving:"
	digest := sha256.Sum256(s.CA.CertPEM)
	published, roots := fmt.Sprintf("%s%x", prefix, digest[:12]), strings.Join(strings.Fields(string(s.CA.CertPEM)), " ")
	s.Await(published, "{.spec.trustBundle}", roots)

	forged := fmt.Sprintf("spec: {signerName: kubernetes.io/kube-apiserver-serving, trustBundle: %q}", lab.NewCA("other").CertPEM)
	s.Patch(published, forged)
	s.Create(prefix+"forged", forged)
	s.Await(published, "{.spec.trustBundle}", roots)
	s.AwaitGone(prefix + "forged")
}

// A request is deleted only after fifteen minutes, so this shows just that the loop's account is allowed to.
func TestTheCleanerMayDeletePodCertificateRequests(t *testing.T) {
	lab.Since(t, 35)
	s := scene.Shared(t)
	const account = "--as=system:serviceaccount:kube-system:podcertificaterequestcleaner"
	s.ExpectValue("kubectl's answer", "yes", strings.TrimSpace(s.Do("auth", "can-i", "delete", "podcertificaterequests", account)))
}
