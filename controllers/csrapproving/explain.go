package csrapproving

import (
	"fmt"
	"strings"

	certv1 "k8s.io/api/certificates/v1"

	"github.com/minikcm/minikcm/controllers/internal/csr"
	"github.com/minikcm/minikcm/loop"
)

// explain speaks of signing too, since that loop runs only where it has a CA.
func explain(e *loop.Explanation, r *csr.Request) error {
	rights, obstacle := sufficientRights(r)
	byHand := "check it, and then: kubectl certificate approve " + r.Name
	finding := loop.Finding{Stuck: true}
	denied, isDenied := csr.Condition(r, certv1.CertificateDenied)
	failed, isFailed := csr.Condition(r, certv1.CertificateFailed)
	switch _, invalid := csr.Parse(r); {
	case len(r.Status.Certificate) > 0:
		finding = loop.Finding{Text: "its certificate has been issued"}
	case isDenied:
		finding = loop.Finding{Text: fmt.Sprintf("it was denied: %s: %s", denied.Reason, denied.Message), Advice: "make a new request"}
	case isFailed:
		finding = loop.Finding{Text: fmt.Sprintf("its signer refused it: %s: %s", failed.Reason, failed.Message), Advice: "make a new request"}
	case obstacle != nil:
		finding.Text, finding.Advice = "it is not approved: "+obstacle.Error(), byHand
	case len(rights) > 0:
		finding.Text = fmt.Sprintf("it is not approved. That depends on %q having the permission to create certificatesigningrequests/%s",
			r.Spec.Username, strings.Join(rights, " or /"))
		finding.Advice = "bind the ClusterRole system:certificates.k8s.io:certificatesigningrequests:" + rights[0] + ", or " + byHand
	case !strings.HasPrefix(r.Spec.SignerName, "kubernetes.io/"):
		finding.Text, finding.Advice = "it is approved, but its signer "+r.Spec.SignerName+" is not built in", "check that signer's own controller"
	case invalid != nil:
		finding.Text, finding.Advice = "it is approved, but cannot be signed: "+invalid.Error(), "make a new request"
	default:
		finding.Text = "it is approved, but not signed by " + r.Spec.SignerName
		finding.Advice = "check that the manager has --cluster-signing-cert-file and --cluster-signing-key-file, and that the CA has not expired"
	}
	e.Add(finding)
	return nil
}
