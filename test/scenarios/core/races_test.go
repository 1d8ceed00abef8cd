package core

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestOwnersThatWaitForEachOtherGoBeyondUpstream(t *testing.T) {
	c := scene.Private(t)
	const ns, blocking = "default", "blockOwnerDeletion: true"
	a := scene.ConfigMap(t, c, ns, "a")
	b := scene.ConfigMap(t, c, ns, "b", scene.OwnedBy(a.Ref(blocking)))
	a.Patch(t, "metadata: {%s}", scene.OwnedBy(b.Ref(blocking)))
	a.Delete(t, scene.Foreground)
	b.Delete(t, scene.Foreground)
	proxy := c.NewProxy()
	manage(t, c, proxy.Flag())
	lab.Eventually(t, "both are gone", lab.All(a.Gone, b.Gone))

	t.Run("a dependent that was adopted behind the cache survives", func(t *testing.T) {
		old, adopter := scene.Named(t, c, ns, "v1", "Secret", "old"), scene.Named(t, c, ns, "v1", "Secret", "adopter")
		dependent := scene.ConfigMap(t, c, ns, "adopted", scene.OwnedBy(old.Ref()))
		arrived, release := scene.Hold(t, proxy, func(r *http.Request) bool {
			return r.Method == http.MethodDelete && strings.HasSuffix(r.URL.Path, "/adopted")
		})
		old.Delete(t, scene.Background)
		lab.Eventually(t, "the delete is on its way", arrived)
		dependent.Patch(t, "metadata: {%s}", scene.OwnedBy(adopter.Ref()))
		release()
		lab.Stays(t, 2*time.Second, "it survives", dependent.Intact)
	})

	t.Run("a list that answers 404 once leaves nothing in a namespace", func(t *testing.T) {
		doomed := c.Namespace(t)
		role := scene.Named(t, c, doomed, "rbac.authorization.k8s.io/v1", "Role", "reader")
		var refused atomic.Bool
		scene.Intercept(t, proxy, func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
			if strings.HasSuffix(r.URL.Path, doomed+"/roles") && !refused.Swap(true) {
				scene.Refuse(w, http.StatusNotFound, metav1.StatusReasonNotFound)
				return
			}
			forward(w)
		})
		namespace := scene.Lookup(t, c, "", "namespaces", doomed)
		namespace.Delete(t, scene.Background)
		lab.Eventually(t, "the namespace is gone", namespace.Gone)
		lab.Must(t, lab.All(role.Gone, func() error { return lab.Want(refused.Load(), "no list") })())
	})
}

func TestNodesAndTheirRacesBeyondUpstream(t *testing.T) {
	c := scene.Private(t)
	proxy := c.NewProxy()
	witness := addNode(t, c, "witness", "a")
	_, ns := watchNodes(t, c, proxy.Flag(), "--node-eviction-rate=10")

	t.Run("pods are no longer marked once their node is back", func(t *testing.T) {
		node := addNode(t, c, "back", "a")
		for i := range 5 {
			podOn(t, c, ns, fmt.Sprint("web-", i), node)
		}
		isMark := func(r *http.Request) bool {
			return r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/pods/web-")
		}
		arrived, release := scene.Hold(t, proxy, isMark)
		since := time.Now()
		c.Nodes.SetCondition("back", corev1.NodeReady, corev1.ConditionFalse)
		lab.Eventually(t, "the first pod is being marked", lab.All(arrived, hasTaints(t, node, notReady+":NoSchedule", notReady+":NoExecute")))
		c.Nodes.SetCondition("back", corev1.NodeReady, corev1.ConditionTrue)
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

func TestANewOwnerMakesNoTwinsOfOrphansThatItsCacheShowsOwnedBeyondUpstream(t *testing.T) {
	c := scene.Private(t)
	proxy := c.NewProxy()
	manage(t, c, proxy.Flag())
	ns := c.Namespace(t)
	create := func() scene.Object {
		return scene.Create(t, c, ns, `{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web}, spec: {replicas: 2,
  selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: app}]}}}}`)
	}
	old := create()
	lab.Eventually(t, "it has its pods", old.Shows("{.status.replicas}", "2"))
	resume := scene.Stall(t, proxy, "pods")
	old.Delete(t, scene.Orphan)
	lab.Eventually(t, "it is gone", old.Gone)
	heir := create()
	lab.Stays(t, 2*time.Second, "no pod is added", func() error {
		n := len(scene.ListPods(t, c, ns, "app=web"))
		return lab.Want(n == 2, "%d pods", n)
	})
	resume()
	lab.Eventually(t, "its heir adopts them", heir.Shows("{.status.replicas}", "2"))
}
