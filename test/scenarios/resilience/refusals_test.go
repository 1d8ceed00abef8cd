package resilience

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

func TestNothingIsFinalThatMayChange(t *testing.T) {
	lab.BeyondUpstream(t)
	s := scene.PrivateWithNode(t)
	proxy := s.NewProxy()
	roots := s.Write("roots.crt", s.CA.CertPEM)
	s.Manage(t, proxy.Flag(), "--root-ca-file="+roots, "--controllers=*,-garbagecollector") // One pod's owner does not exist.
	// refuse answers the requests of a method for a path with a code, until lift is called. Retried holds after several tries.
	refuse := func(s scene.Scene, method, path string, code int32, reason metav1.StatusReason) (retried func() error, lift func()) {
		var tries atomic.Int32
		scene.Intercept(s.T, proxy, func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
			if r.Method != method || !strings.HasSuffix(r.URL.Path, s.NS+path) {
				forward(w)
				return
			}
			tries.Add(1)
			scene.Refuse(w, code, reason)
		})
		return func() error { return lab.Want(tries.Load() >= 6, "%d tries", tries.Load()) }, func() { proxy.Intercept(nil) }
	}

	s.Subtest("a token Secret that is refused as invalid is filled in later", func(s scene.Scene) {
		retried, lift := refuse(s, http.MethodPut, "/secrets/key", http.StatusUnprocessableEntity, metav1.StatusReasonInvalid)
		s.AddTokenSecret("key", "default", "")
		lab.Eventually(s.T, "the update is retried", retried)
		s.AwaitEvent("key", "FailedToFillToken")
		lift()
		s.AwaitAuthenticates("key", "default")
	})

	s.Subtest("a pod whose marking is refused with a 404 is not collected unmarked", func(s scene.Scene) {
		retried, lift := refuse(s, http.MethodPatch, "/pods/held/status", http.StatusNotFound, metav1.StatusReasonNotFound)
		s.AddPod("held", scene.PodBody{Node: "-", Meta: "finalizers: [lab.example/hold]", Spec: "schedulerName: nobody"})
		s.Delete("pod/held")
		lab.Eventually(s.T, "the patch is retried", retried)
		lift()
		s.Await("pod/held", scene.Phase, "Failed")
	})

	s.Subtest("a budget asks again for a scale whose path was not served", func(s scene.Scene) {
		retried, lift := refuse(s, http.MethodGet, "/replicasets/absent/scale", http.StatusNotFound, metav1.StatusReasonNotFound)
		absent := scene.OwnedBy("{apiVersion: apps/v1, kind: ReplicaSet, name: absent, uid: absent, controller: true}")
		s.AddPod("web", scene.PodBody{Meta: absent})
		s.AddPDB("b", "maxUnavailable: 1")
		lab.Eventually(s.T, "the read is retried", retried)
		lift()
		s.Await("pdb/b", "{.status.conditions[0].message}", "the pods' owner ReplicaSet absent: it does not exist")
	})

	s.Subtest("a CA that is added reaches token Secrets and ConfigMaps", func(s scene.Scene) {
		s.AddTokenSecret("key", "default", "")
		token := s.SecretValue("key", "token")
		both := slices.Concat(s.CA.CertPEM, lab.NewCA("next").CertPEM)
		s.Write("roots.crt", both)
		b64 := base64.StdEncoding.EncodeToString
		s.Await("secret/key", `{.data.ca\.crt} {.data.token}`, b64(both)+" "+b64([]byte(token)))
		s.Await("cm/kube-root-ca.crt", `{.data.ca\.crt}`, strings.Join(strings.Fields(string(both)), " "))
	})
}
