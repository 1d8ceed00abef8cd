package core

import (
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// tenantsStayApart runs on a cluster that has a healthy node, and a manager behind the proxy.
func tenantsStayApart(t *testing.T, c *lab.Cluster, proxy *lab.Proxy) {
	t.Run("one tenant's hanging writes keep no other's pod on a failed node", func(t *testing.T) {
		node, slow := addNode(t, c, "shared", "a"), c.Namespace(t)
		held := []scene.Object{podOn(t, c, slow, "first", node), podOn(t, c, slow, "second", node)}
		bystander := podOn(t, c, c.Namespace(t), "web", node)
		arrived, release := scene.Hold(t, proxy, func(r *http.Request) bool {
			return r.Method != http.MethodGet && strings.Contains(r.URL.Path, "/"+slow+"/pods/")
		})
		c.Nodes.Silence("shared")
		lab.Eventually(t, "only the bystander is unready", lab.All(arrived, scene.PodIsReady(t, bystander, false), scene.PodIsReady(t, held[0], true)))
		taint(t, node, corev1.TaintNodeOutOfService)
		lab.Eventually(t, "the bystander is evicted and collected", bystander.Gone)
		release()
		lab.Eventually(t, "the others follow", lab.All(held[0].Gone, held[1].Gone))
	})

	t.Run("a namespace is told of a refusal, and goes though deletecollection is not served", func(t *testing.T) {
		doomed := c.Namespace(t)
		role := scene.Named(t, c, doomed, "rbac.authorization.k8s.io/v1", "Role", "reader")
		refuse := func(code int32, reason metav1.StatusReason) {
			scene.Intercept(t, proxy, func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
				if r.Method == http.MethodDelete && strings.HasSuffix(r.URL.Path, doomed+"/roles") {
					scene.Refuse(w, code, reason)
					return
				}
				forward(w)
			})
		}
		refuse(http.StatusForbidden, metav1.StatusReasonForbidden)
		namespace := scene.Lookup(t, c, "", "namespaces", doomed)
		namespace.Delete(t, scene.Background)
		lab.Eventually(t, "it is told", lab.All(scene.HasEvent(t, c, namespace, "FailedReconcile"),
			namespaceSays(t, namespace, corev1.NamespaceDeletionContentFailure, "ContentDeletionFailed", "roles")))
		refuse(http.StatusMethodNotAllowed, metav1.StatusReasonMethodNotAllowed)
		lab.Eventually(t, "it is gone", lab.All(namespace.Gone, role.Gone))
	})
}
