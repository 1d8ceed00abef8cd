package core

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

// A kind's list fails as the outage begins and once as it ends. Those two failures are not ten seconds of that kind failing.
func TestGarbageCollectorGivesUpOnNoKindOverAnOutageBeyondUpstream(t *testing.T) {
	c := scene.Private(t)
	proxy := c.NewProxy()
	c.Manage(t, proxy.Flag(), "--controllers=garbagecollector")
	const ns = metav1.NamespaceDefault
	collectorAtWork(t, c, ns)
	owner := scene.Named(t, c, ns, "v1", "Secret", "owner")
	dependent := scene.ConfigMap(t, c, ns, "dependent", scene.OwnedBy(owner.Ref()))

	var began, over atomic.Bool
	var laterLists atomic.Int32
	scene.Intercept(t, proxy, func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
		census := strings.HasSuffix(r.URL.Path, ns+"/configmaps")
		if census {
			began.Store(true)
		}
		if began.Load() && (!over.Load() || census && laterLists.Add(1) == 1) {
			scene.Refuse(w, http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable)
			return
		}
		forward(w)
	})
	owner.Delete(t, scene.Orphan)
	lab.Eventually(t, "the outage has begun", func() error { return lab.Want(began.Load(), "no list of ConfigMaps") })
	lab.Stays(t, 11*time.Second, "the owner waits", owner.Terminating)
	over.Store(true)
	lab.Eventually(t, "the owner is gone", owner.Gone)
	lab.Must(t, lab.Want(laterLists.Load() > 1, "the owner go without a list of ConfigMaps"))
	lab.Must(t, lab.All(dependent.Intact, scene.HasOwners(t, dependent))())
}

// Node lifecycle is off, so that the taints stay as they are set here.
func TestTaintEvictionFollowsANodesHealthBeyondUpstream(t *testing.T) {
	c := scene.Private(t)
	_, ns := manage(t, c, "--controllers=taint-eviction-controller,serviceaccount", "--node-monitor-grace-period=1s")
	only := func(t *testing.T, node scene.Object, key string, added *metav1.Time) {
		scene.Edit(t, node, func(n *corev1.Node) {
			n.Spec.Taints = []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoExecute, TimeAdded: added}}
		})
	}

	t.Run("a stale taint spares a ready node's pods until the node relapses", func(t *testing.T) {
		node := addNode(t, c, "relapsing", "a")
		pod := podOn(t, c, ns, "hasty", node, tolerate(unreachable, 0))
		only(t, node, unreachable, new(metav1.NewTime(time.Now().Add(-time.Hour))))
		lab.Stays(t, lab.Quiet, "the pod remains", pod.Intact)
		c.Nodes.SetCondition("relapsing", corev1.NodeReady, corev1.ConditionUnknown)
		lab.Eventually(t, "the pod is evicted", pod.Evicted)
	})

	t.Run("the countdown of a taint without a time outlasts a swap from not-ready to unreachable", func(t *testing.T) {
		const patience = 25
		node := addNode(t, c, "swapped", "a")
		control := podOn(t, c, ns, "control", node, tolerate(notReady, 0))
		pod := podOn(t, c, ns, "patient", node, tolerate(notReady, forever), tolerate(unreachable, patience))
		only(t, node, notReady, nil)
		lab.Eventually(t, "the taint is noticed", control.Evicted)
		lab.Stays(t, patience*time.Second, "the pod remains", pod.Intact)
		only(t, node, unreachable, nil)
		lab.Within(t, (patience-1)*time.Second, "the pod is evicted before a new countdown would end", pod.Evicted)
	})
}

func TestANodeThatRegistersCountsAsHeardBeyondUpstream(t *testing.T) {
	c := scene.Private(t)
	sick := addNode(t, c, "sick", "a")
	c.Nodes.SetCondition("sick", corev1.NodeReady, corev1.ConditionFalse)
	c.Nodes.SetCondition("sick", corev1.NodeDiskPressure, corev1.ConditionTrue)
	c.Manage(t, "--controllers=nodelifecycle", "--node-monitor-period=1s", "--node-monitor-grace-period=1h")
	spared := []string{notReady + ":NoSchedule", corev1.TaintNodeDiskPressure + ":NoSchedule"}
	lab.Within(t, lab.Startup, "the only node is spared", hasTaints(t, sick, spared...))

	// It has no Lease, and never reports again.
	newcomer := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "newcomer"}, Status: lab.NodeStatus("newcomer")}
	lab.OK(c.Client.CoreV1().Nodes().Create(t.Context(), newcomer, metav1.CreateOptions{}))(t)
	lab.Eventually(t, "the sick node is condemned", hasTaints(t, sick, append(spared, notReady+":NoExecute")...))
}

func TestEndpointsThatAreALockAreNoLeftovers(t *testing.T) {
	c := scene.Private(t)
	const ns = metav1.NamespaceDefault
	lock := scene.Named(t, c, ns, "v1", "Endpoints", "lock", `annotations: {control-plane.alpha.kubernetes.io/leader: ""}`)
	leftover := scene.Named(t, c, ns, "v1", "Endpoints", "leftover")
	c.Manage(t, "--controllers=endpoint")
	young := time.Until(leftover.GetCreationTimestamp().Add(20 * time.Second))
	lab.Stays(t, young, "new Endpoints may be ahead of their Service", leftover.Intact)
	lab.Within(t, lab.Startup, "the leftover is gone", leftover.Gone)
	lab.Stays(t, lab.Quiet, "the lock remains", lock.Intact)
}
