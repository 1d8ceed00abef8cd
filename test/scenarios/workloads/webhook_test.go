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
	"github.com/minikcm/minikcm/test/scene"
)

// mutate passes each creation of a resource in this namespace through admit, which returns a JSON patch or "".
// sample is a manifest of that resource, submitted as a dry run to learn when the webhook is in force.
func mutate(s scene.Scene, resource, sample string, admit func() string) {
	s.T.Helper()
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
	server.TLS = &tls.Config{Certificates: []tls.Certificate{lab.OK(tls.X509KeyPair(s.CA.Issue("webhook")))(s.T)}}
	server.StartTLS()
	s.T.Cleanup(server.Close)
	s.Apply(fmt.Sprintf(`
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
`, s.NS, server.URL, lab.OK(json.Marshal(s.CA.CertPEM))(s.T), resource))
	s.T.Cleanup(func() { s.Do("delete", "mutatingwebhookconfiguration", s.NS) })
	s.Eventually("the webhook is in force", func() error {
		out, _ := s.Kubectl(sample, "create", "-n", s.NS, "--dry-run=server", "-f", "-")
		return lab.Want(strings.Contains(out, "webhook-in-force"), "%s", out)
	})
}
