package workloads

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/test/lab"
)

// webhook passes each creation of a resource in this namespace through admit, which returns a JSON patch or "".
// sample is a manifest of that resource, submitted as a dry run to learn when the webhook is in force.
func (s space) webhook(resource, sample string, admit func() string) {
	s.Helper()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) != nil {
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		if ptr.Deref(review.Request.DryRun, false) {
			review.Response.Warnings = []string{"webhook-in-force"}
		} else if patch := admit(); patch != "" {
			review.Response.Patch, review.Response.PatchType = []byte(patch), ptr.To(admissionv1.PatchTypeJSONPatch)
		}
		_ = json.NewEncoder(w).Encode(review)
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{lab.OK(tls.X509KeyPair(s.c.CA.Issue("webhook")))(s.T)}}
	server.StartTLS()
	s.Cleanup(server.Close)
	s.apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- name: %[1]s.lab.example
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: 30
  clientConfig: {url: %[2]q, caBundle: %[3]s}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
  rules: [{operations: [CREATE], apiGroups: ["*"], apiVersions: [v1], resources: [%[4]s]}]
`, s.ns, server.URL, lab.OK(json.Marshal(s.c.CA.CertPEM))(s.T), resource))
	s.Cleanup(func() { s.kubectl("delete", "mutatingwebhookconfiguration", s.ns) })
	s.eventually("the webhook is in force", func() error {
		out, _ := s.c.Kubectl(sample, "create", "-n", s.ns, "--dry-run=server", "-f", "-")
		return lab.Want(strings.Contains(out, "webhook-in-force"), "%s", out)
	})
}
