package cluster

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestNothingIsFinalThatMayChangeBeyondUpstream(t *testing.T) {
	s := private(t)
	proxy := s.NewProxy()
	roots := s.Write("roots.crt", s.CA.CertPEM)
	s.Manage(t, proxy.Flag(), "--root-ca-file="+roots, "--controllers=*,-garbagecollector") // One pod's owner does not exist.
	// refuse answers the requests of a method for a path with a code, until lift is called. Retried holds after several tries.
	refuse := func(s stage, method, path string, code int32, reason metav1.StatusReason) (retried func() error, lift func()) {
		var tries atomic.Int32
		scene.Intercept(s.t, proxy, func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
			if r.Method != method || !strings.HasSuffix(r.URL.Path, s.ns+path) {
				forward(w)
				return
			}
			tries.Add(1)
			scene.Refuse(w, code, reason)
		})
		return func() error { return lab.Want(tries.Load() >= 6, "%d tries", tries.Load()) }, func() { proxy.Intercept(nil) }
	}

	s.run("a token Secret that is refused as invalid is filled in later", func(s stage) {
		retried, lift := refuse(s, http.MethodPut, "/secrets/key", http.StatusUnprocessableEntity, metav1.StatusReasonInvalid)
		s.tokenSecret("key", "default", "")
		lab.Eventually(s.t, "the update is retried", retried)
		s.awaitEvent("key", "FailedToFillToken")
		lift()
		s.authenticates("key", "default")
	})

	s.run("a pod whose marking is refused with a 404 is not collected unmarked", func(s stage) {
		retried, lift := refuse(s, http.MethodPatch, "/pods/held/status", http.StatusNotFound, metav1.StatusReasonNotFound)
		s.pod("held", pod{node: "-", meta: "finalizers: [lab.example/hold]", spec: "schedulerName: nobody"})
		s.remove("pod/held")
		lab.Eventually(s.t, "the patch is retried", retried)
		lift()
		s.await("pod/held", phase, "Failed")
	})

	s.run("a budget asks again for a scale whose path was not served", func(s stage) {
		retried, lift := refuse(s, http.MethodGet, "/replicasets/absent/scale", http.StatusNotFound, metav1.StatusReasonNotFound)
		absent := scene.OwnedBy("{apiVersion: apps/v1, kind: ReplicaSet, name: absent, uid: absent, controller: true}")
		s.pod("web", pod{meta: absent})
		s.budget("b", "maxUnavailable: 1")
		lab.Eventually(s.t, "the read is retried", retried)
		lift()
		s.await("pdb/b", "{.status.conditions[0].message}", "the pods' owner ReplicaSet absent: it does not exist")
	})

	s.run("a CA that is added reaches token Secrets and ConfigMaps", func(s stage) {
		s.tokenSecret("key", "default", "")
		token := s.secretValue("key", "token")
		both := slices.Concat(s.CA.CertPEM, lab.NewCA("next").CertPEM)
		s.Write("roots.crt", both)
		b64 := base64.StdEncoding.EncodeToString
		s.await("secret/key", `{.data.ca\.crt} {.data.token}`, b64(both)+" "+b64([]byte(token)))
		s.await("cm/kube-root-ca.crt", `{.data.ca\.crt}`, strings.Join(strings.Fields(string(both)), " "))
	})
}
