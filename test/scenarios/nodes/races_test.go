package nodes

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestNodesAndTheirRaces(t *testing.T) {
	lab.BeyondUpstream(t)
	c := scene.Private(t)
	proxy := c.NewProxy()
	witness := scene.AddNode(t, c, "witness", "a")
	_, ns := watchNodes(t, c, proxy.Flag(), "--node-eviction-rate=10")

	t.Run("pods are no longer marked once their node is back", func(t *testing.T) {
		node := scene.AddNode(t, c, "back", "a")
		for i := range 5 {
			podOn(t, c, ns, fmt.Sprint("web-", i), node)
		}
		isMark := func(r *http.Request) bool {
			return r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/pods/web-")
		}
		arrived, release := scene.Hold(t, proxy, isMark)
		since := time.Now()
		c.Nodes.Silence("back")
		lab.Eventually(t, "the first pod is being marked", lab.All(arrived, hasTaints(t, node, unreachable+":NoSchedule", unreachable+":NoExecute")))
		c.Nodes.Revive("back")
		lab.Eventually(t, "the manager has seen the node recover", isHealthy(t, node))
		release()
		lab.Stays(t, 2*time.Second, "the other pods are left alone", func() error {
			marks := 0
			for _, r := range c.Requests(since) {
				if r.IsWrite() && r.ObjectRef.Resource == "pods" {
					marks++
				}
			}
			return lab.Want(marks <= 1, "%d writes to pods", marks)
		})
	})

	tenantsStayApart(t, c, proxy)

	t.Run("no node is condemned when all fall silent together", func(t *testing.T) {
		nodes := append(addNodes(t, c, "a", 2), witness)
		lab.Eventually(t, "the nodes are healthy", lab.All(isHealthy(t, nodes[0]), isHealthy(t, nodes[1])))
		pod := podOn(t, c, ns, "hasty", nodes[0], tolerate(unreachable, 0))
		silence(c, nodes[0])
		scene.NextSecond() // real kubelets' heartbeats are out of step too
		silence(c, nodes[1:]...)
		lab.Eventually(t, "all are unreachable", lab.All(isSpared(t, nodes[0]), isSpared(t, nodes[1]), isSpared(t, witness)))
		lab.Must(t, pod.Intact())
	})
}

// tenantsStayApart runs on a cluster that has a healthy node, and a manager behind the proxy.
func tenantsStayApart(t *testing.T, c *lab.Cluster, proxy *lab.Proxy) {
	t.Run("one tenant's hanging writes keep no other's pod on a failed node", func(t *testing.T) {
		node, slow := scene.AddNode(t, c, "shared", "a"), c.Namespace(t)
		held := []scene.Object{podOn(t, c, slow, "first", node), podOn(t, c, slow, "second", node)}
		bystander := podOn(t, c, c.Namespace(t), "web", node)
		arrived, release := scene.Hold(t, proxy, func(r *http.Request) bool {
			return r.Method != http.MethodGet && strings.Contains(r.URL.Path, "/"+slow+"/pods/")
		})
		c.Nodes.Silence("shared")
		lab.Eventually(t, "only the bystander is unready",
			lab.All(arrived, scene.PodIsReady(t, bystander, false), scene.PodIsReady(t, held[0], true)))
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
			scene.NamespaceSays(t, namespace, corev1.NamespaceDeletionContentFailure, "ContentDeletionFailed", "roles")))
		refuse(http.StatusMethodNotAllowed, metav1.StatusReasonMethodNotAllowed)
		lab.Eventually(t, "it is gone", lab.All(namespace.Gone, role.Gone))
	})
}
