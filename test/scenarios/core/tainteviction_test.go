package core

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestTaintEviction(t *testing.T) {
	c := scene.Private(t)
	proxy := c.NewProxy()
	manager, ns := manage(t, c, proxy.Flag())

	t.Run("gives each pod the time that it tolerates", func(t *testing.T) {
		node := addNode(t, c, "timed", "a")
		intolerant := scene.NewPod(t, c, ns, "intolerant", "web", scene.SlowToStop, "nodeName: timed, tolerations: [{key: drain, value: other, effect: NoExecute}]")
		brief := podOn(t, c, ns, "brief", node, tolerate("drain", 6))
		endless, anything := podOn(t, c, ns, "endless", node, tolerate("drain", forever)), podOn(t, c, ns, "anything", node, "{operator: Exists}")
		evictedAfter(t, brief, taint(t, node, "drain").Add(6*time.Second))
		lab.Eventually(t, "the pod with no matching toleration is stopping, and says why", lab.All(intolerant.Terminating, func() error {
			c := scene.PodCondition(scene.Read[corev1.Pod](t, intolerant), corev1.DisruptionTarget)
			return lab.Want(c.Status == corev1.ConditionTrue && c.Reason == "DeletionByTaintManager", "%+v", c)
		}))
		arrival := time.Now()
		late := scene.NewPod(t, c, ns, "late", "web", "", "nodeName: timed, tolerations: ["+tolerate("drain", 5)+"]")
		evictedAfter(t, late, arrival.Add(5*time.Second))
		lab.Stays(t, time.Second, "pods that tolerate the taint for good remain", lab.All(endless.Intact, anything.Intact))
	})

	t.Run("is called off when the taint is removed", func(t *testing.T) {
		node := addNode(t, c, "reprieved", "a")
		control, pod := podOn(t, c, ns, "control", node, tolerate("keep", forever)), podOn(t, c, ns, "reprieved", node, tolerate("keep", forever), tolerate("drain", 10))
		taint(t, node, "keep")
		added := taint(t, node, "drain")
		lab.Eventually(t, "the taint is noticed", control.Evicted)
		untaint(t, node, "drain")
		lab.Stays(t, time.Until(added)+14*time.Second, "the pod remains", pod.Intact)
	})

	// The deadline is worked out afresh whenever the pod changes.
	t.Run("BeyondUpstream: is postponed when the toleration is lengthened", func(t *testing.T) {
		node := addNode(t, c, "extended", "a")
		control, pod := podOn(t, c, ns, "first", node, tolerate("drain", 1)), podOn(t, c, ns, "extended", node, tolerate("drain", 10))
		added := taint(t, node, "drain")
		lab.Eventually(t, "the taint is noticed", control.Evicted)
		scene.Edit(t, pod, func(p *corev1.Pod) { p.Spec.Tolerations[0].TolerationSeconds = ptr.To[int64](600) })
		lab.Stays(t, time.Until(added)+14*time.Second, "the pod remains", pod.Intact)
	})

	// Only the end of the pod or of the taint ends the attempts.
	t.Run("BeyondUpstream: is retried until it works", func(t *testing.T) {
		node := addNode(t, c, "refused", "a")
		pod := podOn(t, c, ns, "refused", node)
		var refused atomic.Bool
		scene.Intercept(t, proxy, func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
			if r.Method == http.MethodDelete && writesTo(r, pod) {
				refused.Store(true)
				http.Error(w, "not now", http.StatusForbidden)
				return
			}
			forward(w)
		})
		taint(t, node, "drain")
		lab.Eventually(t, "an eviction is refused", func() error { return lab.Want(refused.Load(), "no attempt") })
		lab.Stays(t, 6*time.Second, "the pod remains", pod.Intact)
		proxy.Intercept(nil)
		lab.Eventually(t, "the pod is evicted", pod.Evicted)
	})

	// The delete names the pod's UID as a precondition.
	t.Run("BeyondUpstream: spares a replacement of the same name", func(t *testing.T) {
		node, safe := addNode(t, c, "drained", "a"), addNode(t, c, "safe", "a")
		pod := podOn(t, c, ns, "web-0", node)
		arrived, release := scene.Hold(t, proxy, func(r *http.Request) bool { return r.Method == http.MethodDelete && writesTo(r, pod) })
		taint(t, node, "drain")
		lab.Eventually(t, "the eviction is on its way", arrived)
		pod.ForceDelete(t)
		replacement := podOn(t, c, ns, "web-0", safe)
		release()
		lab.Stays(t, 4*time.Second, "the replacement remains", replacement.Intact)
	})

	// The countdown runs from the taint's timeAdded, or from the pod's arrival if that is later.
	t.Run("BeyondUpstream: does not start counting again after a restart", func(t *testing.T) {
		node := addNode(t, c, "overdue", "a")
		overdue, long := podOn(t, c, ns, "overdue", node, tolerate("drain", 25)), podOn(t, c, ns, "long", node, tolerate("drain", 600))
		added := taint(t, node, "drain")
		lab.Stays(t, 2*time.Second, "the pod has time left", overdue.Intact)
		manager.Kill()
		lab.Stays(t, time.Until(added)+25*time.Second, "nobody else evicts the pod", overdue.Intact)
		manage(t, c)
		lab.Within(t, 15*time.Second, "the pod whose time is up is evicted", lab.All(overdue.Evicted, long.Intact))
	})
}

// writesTo tells whether a request changes a pod or its status.
func writesTo(r *http.Request, pod scene.Object) bool {
	path := strings.TrimSuffix(r.URL.Path, "/status")
	return r.Method != http.MethodGet && path == "/api/v1/namespaces/"+pod.GetNamespace()+"/pods/"+pod.GetName()
}
