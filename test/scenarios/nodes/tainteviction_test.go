package nodes

import (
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

// Node lifecycle is off, so that the taints stay as they are set here.
func TestTaintEvictionFollowsANodesHealth(t *testing.T) {
	lab.BeyondUpstream(t)
	c := scene.Private(t)
	_, ns := scene.Manage(t, c, "--controllers=taint-eviction-controller,serviceaccount", "--node-monitor-grace-period=1s")
	only := func(t *testing.T, node scene.Object, key string, added *metav1.Time) {
		scene.Edit(t, node, func(n *corev1.Node) {
			n.Spec.Taints = []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoExecute, TimeAdded: added}}
		})
	}

	t.Run("a stale taint spares a ready node's pods until the node relapses", func(t *testing.T) {
		node := scene.AddNode(t, c, "relapsing", "a")
		pod := podOn(t, c, ns, "hasty", node, tolerate(unreachable, 0))
		only(t, node, unreachable, new(metav1.NewTime(time.Now().Add(-time.Hour))))
		lab.Stays(t, lab.Quiet, "the pod remains", pod.Intact)
		c.Nodes.SetCondition("relapsing", corev1.NodeReady, corev1.ConditionUnknown)
		lab.Eventually(t, "the pod is evicted", pod.Evicted)
	})
}

func TestTaintEviction(t *testing.T) {
	c := scene.Private(t)
	proxy := c.NewProxy()
	_, ns := scene.Manage(t, c, proxy.Flag())

	t.Run("gives each pod the time that it tolerates", func(t *testing.T) {
		node := scene.AddNode(t, c, "timed", "a")
		intolerant := scene.NewPod(t, c, ns, "intolerant", "web", scene.SlowToStop,
			"nodeName: timed, tolerations: [{key: drain, value: other, effect: NoExecute}]")
		brief := podOn(t, c, ns, "brief", node, tolerate("drain", 3))
		endless, anything := podOn(t, c, ns, "endless", node, tolerate("drain", forever)), podOn(t, c, ns, "anything", node,
			"{operator: Exists}")
		evictedAfter(t, brief, taint(t, node, "drain").Add(3*time.Second))
		lab.Eventually(t, "the pod with no matching toleration is stopping, and says why", lab.All(intolerant.Terminating, func() error {
			c := scene.PodCondition(scene.Read[corev1.Pod](t, intolerant), corev1.DisruptionTarget)
			return lab.Want(c.Status == corev1.ConditionTrue && c.Reason == "DeletionByTaintManager", "%+v", c)
		}))
		arrival := time.Now()
		late := scene.NewPod(t, c, ns, "late", "web", "", "nodeName: timed, tolerations: ["+tolerate("drain", 3)+"]")
		evictedAfter(t, late, arrival.Add(3*time.Second))
		lab.Stays(t, time.Second, "pods that tolerate the taint for good remain", lab.All(endless.Intact, anything.Intact))
	})

	// Only the end of the pod or of the taint ends the attempts.
	t.Run("is retried until it works", func(t *testing.T) {
		lab.BeyondUpstream(t)
		node := scene.AddNode(t, c, "refused", "a")
		pod := podOn(t, c, ns, "refused", node)
		var refusals atomic.Int32
		scene.Intercept(t, proxy, func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
			if r.Method == http.MethodDelete && writesTo(r, pod) {
				refusals.Add(1)
				http.Error(w, "not now", http.StatusForbidden)
				return
			}
			forward(w)
		})
		taint(t, node, "drain")
		lab.Eventually(t, "the eviction is tried again and again",
			func() error { return lab.Want(refusals.Load() >= 3, "%d tries", refusals.Load()) })
		lab.Must(t, pod.Intact())
		proxy.Intercept(nil)
		lab.Eventually(t, "the pod is evicted", pod.Evicted)
	})

	// The delete names the pod's UID as a precondition.
	t.Run("spares a replacement of the same name", func(t *testing.T) {
		lab.BeyondUpstream(t)
		node, safe := scene.AddNode(t, c, "drained", "a"), scene.AddNode(t, c, "safe", "a")
		pod := podOn(t, c, ns, "web-0", node)
		arrived, release := scene.Hold(t, proxy, func(r *http.Request) bool { return r.Method == http.MethodDelete && writesTo(r, pod) })
		taint(t, node, "drain")
		lab.Eventually(t, "the eviction is on its way", arrived)
		pod.ForceDelete(t)
		replacement := podOn(t, c, ns, "web-0", safe)
		release()
		lab.Stays(t, lab.Quiet, "the replacement remains", replacement.Intact)
	})
}

// writesTo tells whether a request changes a pod or its status.
func writesTo(r *http.Request, pod scene.Object) bool {
	path := strings.TrimSuffix(r.URL.Path, "/status")
	return r.Method != http.MethodGet && path == "/api/v1/namespaces/"+pod.GetNamespace()+"/pods/"+pod.GetName()
}
