package csrapproving

import (
	"crypto/ed25519"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

const reference = "certificatesigningrequest/node"

// nodeRequest returns a kubelet's request for a client certificate, made by a user.
func nodeRequest(t *testing.T, user string) string {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	pem, err := certutil.MakeCSR(key, &pkix.Name{CommonName: "system:node:a", Organization: []string{"system:nodes"}}, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf(`{kind: CertificateSigningRequest, metadata: {name: node}, spec: {username: %q, extra: {a: [b]}, request: %s,
		signerName: kubernetes.io/kube-apiserver-client-kubelet, usages: [digital signature, client auth]}}`,
		user, base64.StdEncoding.EncodeToString(pem))
}

// granting answers reviews as if everybody had one right, from some time on.
func granting(right string, after time.Duration) func(*looptest.World) {
	return func(w *looptest.World) {
		w.Handle("POST /apis/authorization.k8s.io/v1/subjectaccessreviews", func(out http.ResponseWriter, r *http.Request) {
			var review authorizationv1.SubjectAccessReview
			if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
				w.T.Error(err)
			}
			review.Status.Allowed = review.Spec.ResourceAttributes.Subresource == right && time.Since(looptest.Epoch) >= after
			out.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(out).Encode(review)
		})
	}
}

func TestApproval(t *testing.T) {
	approval := []looptest.Call{looptest.Update(reference).Subresource("approval").With(`{status: {conditions: [{type: Approved}]}}`)}
	says := func(text string) func(*looptest.World) {
		return func(w *looptest.World) { w.ExpectFindings(reference, text) }
	}
	own, onBehalf := nodeRequest(t, "system:node:a"), nodeRequest(t, "system:bootstrap:abcdef")

	looptest.Run(t, loop.Spec{Setup: Setup}, []looptest.Row{{
		Name: "a node may renew its own certificate", Before: granting("selfnodeclient", 0),
		Given: []string{own}, Want: approval, Check: says("it is approved, but not signed by*"),
	}, {
		Name: "that right gets nobody else a node's certificate", Before: granting("selfnodeclient", 0),
		Given: []string{onBehalf}, For: time.Minute, Check: says("*permission to create certificatesigningrequests/nodeclient"),
	}, {
		Name: "a right that is granted later counts", Before: granting("nodeclient", time.Minute),
		Given: []string{onBehalf}, For: 59 * time.Second, Then: []looptest.Step{{For: time.Minute, Want: approval}},
	}, {
		Name: "a serving certificate is left to a person", Before: granting("nodeclient", 0),
		Given: []string{looptest.With(own, `{spec: {signerName: kubernetes.io/kubelet-serving}}`)},
		Check: says("*never approved automatically"),
	}, {
		Name: "so is a request for further usages", Before: granting("nodeclient", 0),
		Given: []string{looptest.With(own, `{spec: {usages: [digital signature, client auth, server auth]}}`)},
		Check: says(`*the usage "server auth" is not allowed`),
	}, {
		Name: "a denial stands", Before: granting("nodeclient", 0),
		Given: []string{looptest.With(own, `{status: {conditions: [{type: Denied, status: "True"}]}}`)},
		Check: says("it was denied*"),
	}})
}
