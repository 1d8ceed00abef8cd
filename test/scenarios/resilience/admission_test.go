package resilience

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

// onlyWarning holds if the namespace has just one Event that is a warning, with that reason.
func onlyWarning(s scene.Scene, reason string) func() error {
	return func() error {
		only := metav1.ListOptions{FieldSelector: "type=" + corev1.EventTypeWarning}
		var reasons []string
		for _, e := range lab.OK(s.Client.CoreV1().Events(s.NS).List(s.T.Context(), only))(s.T).Items {
			reasons = append(reasons, e.Reason)
		}
		return lab.Want(slices.Equal(reasons, []string{reason}), "the warnings %q", reasons)
	}
}

// The manager speaks JSON here, so that the proxy can stand in for a mutating webhook.
func TestTenantsAdmissionIsNotFought(t *testing.T) {
	lab.BeyondUpstream(t)
	s := scene.PrivateWithNode(t)
	proxy := s.NewProxy()
	s.Manage(t, proxy.Flag(), "--kube-api-content-type=application/json")

	s.Subtest("stamped slices and Endpoints are left alone until a pod changes", func(s scene.Scene) {
		var stamps atomic.Int32
		scene.Intercept(s.T, proxy, func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
			if r.Method != http.MethodGet && strings.Contains(r.URL.Path, s.NS+"/endpoint") {
				body, _ := io.ReadAll(r.Body)
				body = bytes.Replace(body, []byte(`"labels":{`), fmt.Appendf(nil, `"labels":{"stamp":"%d",`, stamps.Add(1)), 1)
				r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
			}
			forward(w)
		})
		s.Create("svc/web", "spec: {selector: {app: web}, ports: [{port: 80}]}")
		s.Create("svc/manual", "spec: {ports: [{port: 80}]}")
		s.Create("endpoints/manual", "subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 80}]}]")
		s.AwaitEach("slice", "stamp", scene.Label("kubernetes.io/service-name"), "manual", "web")
		s.Await("endpoints/web", "{.metadata.name}", "web")
		lab.Stays(s.T, 2500*time.Millisecond, "each was written once",
			func() error { return lab.Want(stamps.Load() == 3, "%d writes", stamps.Load()) })
		s.AddFleet(1)
		s.AwaitEndpoints("web", "{.targetRef.name}", "web-0")
		s.Await("endpoints/web", "{.subsets[0].addresses[0].targetRef.name}", "web-0")
	})

	s.Subtest("a refused scale waits for the next period, or for an edit", func(s scene.Scene) {
		var reads, writes atomic.Int32
		scene.Intercept(s.T, proxy, func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
			switch {
			case !strings.HasSuffix(r.URL.Path, s.NS+"/statefulsets/web/scale"):
			case r.Method == http.MethodGet:
				reads.Add(1)
			case writes.Add(1) == 1:
				scene.Refuse(w, http.StatusForbidden, metav1.StatusReasonForbidden)
				return
			}
			forward(w)
		})
		s.AddFleet(1)
		s.AddHPA("sts/web", "minReplicas: 2, maxReplicas: 5")
		lab.Eventually(s.T, "the autoscaler has a warning", onlyWarning(s, "FailedRescale"))
		lab.Stays(s.T, 2500*time.Millisecond, "it is not tried again", lab.All(onlyWarning(s, "FailedRescale"), func() error {
			return lab.Want(reads.Load() == 1, "%d rounds", reads.Load())
		}))
		s.Patch("hpa/web", "spec: {minReplicas: 3}")
		s.Await("sts/web", scene.Replicas, "3")
	})

	s.Subtest("an owner that gives no size is the tenant's mistake", func(s scene.Scene) {
		s.DefineKind("Widget")
		s.Create("widget/sizeless", "spec: {}")
		s.Create("pod/member", fmt.Sprintf(`metadata: {labels: {app: web}, ownerReferences: [{apiVersion: lab.example/v1, kind: Widget,
			name: sizeless, uid: %q, controller: true}]}, spec: {containers: [{name: app, image: v1}]}`, s.Read("widget/sizeless", scene.UID)))
		s.AddPDB("web", "maxUnavailable: 1")
		lab.Eventually(s.T, "the budget names the cause", func() error {
			message := s.Read("pdb/web", "{.status.conditions[0].message}")
			return lab.Want(strings.Contains(message, "replicas field"), "%q", message)
		})
	})
}
