package cluster

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// warned holds if the namespace has just one Event that is a warning, with that reason.
func (s stage) warned(reason string) func() error {
	return func() error {
		only := metav1.ListOptions{FieldSelector: "type=" + corev1.EventTypeWarning}
		var reasons []string
		for _, e := range lab.OK(s.Client.CoreV1().Events(s.ns).List(s.t.Context(), only))(s.t).Items {
			reasons = append(reasons, e.Reason)
		}
		return lab.Want(slices.Equal(reasons, []string{reason}), "the warnings %q", reasons)
	}
}

// The manager speaks JSON here, so that the proxy can stand in for a mutating webhook.
func TestTenantsAdmissionIsNotFoughtBeyondUpstream(t *testing.T) {
	s := private(t)
	proxy := s.NewProxy()
	s.Manage(t, proxy.Flag(), "--kube-api-content-type=application/json")

	s.run("stamped slices and Endpoints are left alone until a pod changes", func(s stage) {
		var stamps atomic.Int32
		scene.Intercept(s.t, proxy, func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
			if r.Method != http.MethodGet && strings.Contains(r.URL.Path, s.ns+"/endpoint") {
				body, _ := io.ReadAll(r.Body)
				body = bytes.Replace(body, []byte(`"labels":{`), fmt.Appendf(nil, `"labels":{"stamp":"%d",`, stamps.Add(1)), 1)
				r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
			}
			forward(w)
		})
		s.create("svc/web", "spec: {selector: {app: web}, ports: [{port: 80}]}")
		s.create("svc/manual", "spec: {ports: [{port: 80}]}")
		s.create("endpoints/manual", "subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 80}]}]")
		s.awaitEach("slice", "stamp", label("kubernetes.io/service-name"), "manual", "web")
		s.await("endpoints/web", "{.metadata.name}", "web")
		lab.Stays(s.t, 2500*time.Millisecond, "each was written once", func() error { return lab.Want(stamps.Load() == 3, "%d writes", stamps.Load()) })
		s.fleet(1)
		s.awaitEndpoints("web", "{.targetRef.name}", "web-0")
		s.await("endpoints/web", "{.subsets[0].addresses[0].targetRef.name}", "web-0")
	})

	s.run("a refused scale waits for the next period, or for an edit", func(s stage) {
		var reads, writes atomic.Int32
		scene.Intercept(s.t, proxy, func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
			switch {
			case !strings.HasSuffix(r.URL.Path, s.ns+"/statefulsets/web/scale"):
			case r.Method == http.MethodGet:
				reads.Add(1)
			case writes.Add(1) == 1:
				scene.Refuse(w, http.StatusForbidden, metav1.StatusReasonForbidden)
				return
			}
			forward(w)
		})
		s.fleet(1)
		s.autoscale("sts/web", "minReplicas: 2, maxReplicas: 5")
		lab.Eventually(s.t, "the autoscaler has a warning", s.warned("FailedRescale"))
		lab.Stays(s.t, 2500*time.Millisecond, "it is not tried again", lab.All(s.warned("FailedRescale"), func() error {
			return lab.Want(reads.Load() == 1, "%d rounds", reads.Load())
		}))
		s.patch("hpa/web", "spec: {minReplicas: 3}")
		s.await("sts/web", replicas, "3")
	})

	s.run("an owner that gives no size is the tenant's mistake", func(s stage) {
		s.define("Widget")
		s.create("widget/sizeless", "spec: {}")
		s.create("pod/member", fmt.Sprintf(`{metadata: {labels: {app: web}, ownerReferences: [{apiVersion: lab.example/v1, kind: Widget,
			name: sizeless, uid: %q, controller: true}]}, spec: {containers: [{name: app, image: v1}]}}`, s.read("widget/sizeless", uid)))
		s.budget("web", "maxUnavailable: 1")
		lab.Eventually(s.t, "the budget names the cause", func() error {
			message := s.read("pdb/web", "{.status.conditions[0].message}")
			return lab.Want(strings.Contains(message, "replicas field"), "%q", message)
		})
	})
}
