package nodelifecycle

import (
	"fmt"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/tainteviction"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

const (
	grace       = 50 * time.Second
	noSchedule  = `{spec: {taints: [{key: node.kubernetes.io/%s, effect: NoSchedule}]}}`
	bothEffects = `{spec: {taints: [{key: node.kubernetes.io/%[1]s, effect: NoSchedule}, {key: node.kubernetes.io/%[1]s, effect: NoExecute}]}}`
)

var spec = loop.Spec{Setup: Config{
	MonitorPeriod: 5 * time.Second, GracePeriod: grace, StartupGracePeriod: time.Minute,
	EvictionRate: 0.1, LargeClusterSize: 50, UnhealthyZoneThreshold: 0.55,
}.Setup}

func readiness(status string) string {
	return fmt.Sprintf(`{status: {conditions: [{type: Ready, status: %q, lastHeartbeatTime: %q}]}}`, status, looptest.At(0))
}

func nodeThatIs(name, status string) string {
	return looptest.With(`{kind: Node, metadata: {name: `+name+`}}`, readiness(status))
}

// notReady is a node that already has its NoSchedule taint.
func notReady(name string) string {
	return looptest.With(nodeThatIs(name, "False"), fmt.Sprintf(noSchedule, "not-ready"))
}

func readyPod(namespace, name, nodeName string) string {
	return looptest.With(fmt.Sprintf(`{kind: Pod, metadata: {namespace: %s, name: %s}, spec: {nodeName: %s}}`, namespace, name, nodeName),
		`{status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}`)
}

// livingNode adds the node "living", whose kubelet renews its Lease every two seconds.
func livingNode(w *looptest.World) {
	w.Add(nodeThatIs("living", "True"), `{kind: Lease, metadata: {namespace: kube-node-lease, name: living}}`)
	go func() {
		for ctx := w.T.Context(); ; {
			timing.Sleep(ctx, 2*time.Second+time.Microsecond)
			if ctx.Err() != nil {
				return
			}
			w.Edit("lease/living -n kube-node-lease", fmt.Sprintf(`{spec: {renewTime: %q}}`, time.Now().UTC().Format(metav1.RFC3339Micro)))
		}
	}()
}

func setReady(name, status string) func(*looptest.World) {
	return func(w *looptest.World) { w.Edit("node/"+name, readiness(status)) }
}

func evicting(name string) looptest.Call {
	return looptest.Patch("node/"+name).With(bothEffects, "not-ready")
}

func markedUnready(reference string) []looptest.Call {
	return []looptest.Call{
		looptest.PatchStatus(reference).With(`{status: {conditions: [{type: Ready, status: "False"}]}}`), looptest.Warning(reference, "NodeNotReady"),
	}
}

func becomesReadyAt(at time.Duration) func(*looptest.World) {
	return func(w *looptest.World) {
		w.Edit("pod/web", fmt.Sprintf(`{status: {conditions: [{type: Ready, status: "True", lastTransitionTime: %q}]}}`, looptest.At(at)))
	}
}

func TestHealth(t *testing.T) {
	unknown := func(reason string) looptest.Call {
		const format = `{status: {conditions: [{type: Ready, status: Unknown, reason: %s}, {status: Unknown}, {status: Unknown}, {status: Unknown}]}}`
		return looptest.PatchStatus("node/dead").With(format, reason)
	}
	unreachable := looptest.Patch("node/dead").With(noSchedule, "unreachable")
	event := looptest.Event("node/dead", "NodeNotReady")

	looptest.Run(t, spec, []looptest.Row{{
		Name:   "a silent node becomes Unknown and is tainted, until it reports again",
		Before: livingNode,
		Given:  []string{nodeThatIs("dead", "True"), readyPod("default", "web", "dead")},
		For:    grace - time.Second,
		Then: []looptest.Step{{
			For: 2 * time.Second,
			Want: append(markedUnready("pod/web"),
				unknown("NodeStatusUnknown"), event, unreachable, looptest.Patch("node/dead").With(bothEffects, "unreachable")),
			Check: func(w *looptest.World) {
				if got := w.Metric("node_collector_evictions_total"); got != 1 {
					w.T.Errorf("%v evictions are counted", got)
				}
			},
		}, {
			// The kubelet is back, and its pod's status arrives before its node's. The pod stays ready.
			Do: func(w *looptest.World) { w.Edit("pod/web", `{status: {conditions: [{type: Ready, status: "True"}]}}`) },
		}, {
			Do:   setReady("dead", "True"),
			Want: []looptest.Call{looptest.Patch("node/dead").With(`{spec: {taints: []}}`)},
		}},
	}, {
		Name:  "the pods of a NotReady node are its kubelet's business, until that falls silent",
		Given: []string{notReady("dead"), readyPod("default", "web", "dead")},
		For:   grace - time.Second,
		Then:  []looptest.Step{{For: 2 * time.Second, Want: append(markedUnready("pod/web"), unknown("NodeStatusUnknown"), unreachable)}},
	}, {
		Name:  "a pod that its kubelet makes ready again stays ready",
		Given: []string{notReady("dead"), readyPod("default", "web", "dead")},
		For:   grace + time.Second,
		Want:  append(markedUnready("pod/web"), unknown("NodeStatusUnknown"), unreachable),
		Then:  []looptest.Step{{Do: becomesReadyAt(grace + time.Second), For: time.Minute}},
	}, {
		Name:  "but not one whose readiness is older than the silence, and is only seen late",
		Given: []string{notReady("dead"), looptest.With(readyPod("default", "web", "dead"), `{status: {conditions: null}}`)},
		For:   grace + time.Second,
		Want:  []looptest.Call{unknown("NodeStatusUnknown"), unreachable},
		Then:  []looptest.Step{{Do: becomesReadyAt(0), Want: markedUnready("pod/web")}},
	}, {
		Name:  "a node that has never reported gets the startup grace period",
		Given: []string{`{kind: Node, metadata: {name: dead}}`},
		For:   59 * time.Second,
		Check: func(w *looptest.World) { w.ExpectFindings("node/dead", "its kubelet has never reported", "*1 of 1*") },
		Then:  []looptest.Step{{For: 2 * time.Second, Want: []looptest.Call{unknown("NodeStatusNeverUpdated"), unreachable}}},
	}, {
		Name:  "a new leader starts the grace period again",
		Given: []string{nodeThatIs("dead", "True")},
		For:   grace - time.Second,
		Then: []looptest.Step{
			{Do: (*looptest.World).Restart, For: grace - time.Second},
			{For: 2 * time.Second, Want: []looptest.Call{unknown("NodeStatusUnknown"), event, unreachable}},
		},
	}, {
		Name:   "a node whose renewals the cache misses is not taken for dead",
		Before: livingNode,
		Then:   []looptest.Step{{Do: func(w *looptest.World) { w.HoldWatch("lease") }, For: 3 * grace}},
	}, {
		Name:  "a node is not taken for dead while its Lease cannot be read",
		Given: []string{nodeThatIs("dead", "True")},
		Then:  []looptest.Step{{Do: func(w *looptest.World) { w.LoseRequest(looptest.List("lease -n kube-node-lease")) }, For: 2 * grace}},
	}, {
		Name: "nodes that join and leave are reported, and get the beta labels",
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.Add(looptest.With(nodeThatIs("new", "True"), `{metadata: {labels: {kubernetes.io/os: linux}}}`))
			},
			Want: []looptest.Call{
				looptest.Event("node/new", "RegisteredNode"), looptest.Patch("node/new").With(`{metadata: {labels: {beta.kubernetes.io/os: linux}}}`),
			},
		}, {
			Do:   func(w *looptest.World) { w.Delete("node/new") },
			Want: []looptest.Call{looptest.Event("node/new", "RemovingNode")},
			Check: func(w *looptest.World) {
				if got := w.Metric("node_collector_zone_size"); got != 0 {
					w.T.Errorf("the zone still has the size %v", got)
				}
			},
		}},
	}})
}

func TestEvictionLimits(t *testing.T) {
	looptest.Run(t, spec, []looptest.Row{{
		Name:   "nodes are tainted one at a time, also across a restart",
		Before: livingNode,
		Given:  []string{notReady("a"), notReady("b")},
		Check: func(w *looptest.World) {
			w.ExpectFindings("node/b", "*last heartbeat*", "*2 of 3 nodes are unhealthy. It is one of 2 that wait*one every 10 s",
				"it will be tainted for eviction*")
			if turn := w.Findings("node/b")[1].Due; time.Until(turn).Round(time.Second) != 10*time.Second {
				w.T.Errorf("the second node's turn is at %v, want it in 10 s", turn)
			}
			w.ExpectPlan(evicting("a"))
		},
		Then: []looptest.Step{
			{For: 5 * time.Second, Want: []looptest.Call{evicting("a")}},
			{Do: (*looptest.World).Restart, For: 9 * time.Second},
			{For: 2 * time.Second, Want: []looptest.Call{evicting("b")}},
		},
	}, {
		Name:   "three nodes of seven are tainted ten seconds apart",
		Before: livingNode,
		Given:  []string{notReady("a"), notReady("b"), notReady("c"), nodeThatIs("d", "True"), nodeThatIs("e", "True"), nodeThatIs("f", "True")},
		Then: []looptest.Step{
			{Do: func(w *looptest.World) {
				w.Edit("node/*", `{status: {conditions: [{type: Ready, lastHeartbeatTime: null}]}}`)
			}, For: 5 * time.Second,
				Want: []looptest.Call{evicting("a")}},
			{For: 8 * time.Second},
			{For: 2 * time.Second, Want: []looptest.Call{evicting("b")}},
			{For: 8 * time.Second},
			{For: 2 * time.Second, Want: []looptest.Call{evicting("c")}},
		},
	}, {
		Name:   "a small zone that is mostly down is not evicted",
		Before: livingNode,
		Given:  []string{notReady("a"), notReady("b"), notReady("c")},
		For:    grace - time.Second,
		Check: func(w *looptest.World) {
			w.ExpectFindings("node/a", "*last heartbeat*", "*too many for a zone so small*")
		},
	}, {
		Name:   "the brake removes the taints while no node is Ready",
		Before: livingNode,
		Given:  []string{notReady("a")},
		For:    6 * time.Second,
		Want:   []looptest.Call{evicting("a")},
		Then: []looptest.Step{{
			Do:  setReady("living", "False"),
			For: 20 * time.Second,
			Want: []looptest.Call{
				looptest.Event("node/living", "NodeNotReady"), looptest.Patch("node/*").With(noSchedule, "not-ready").Times(2),
			},
			Check: func(w *looptest.World) {
				w.ExpectFindings("node/a", "*last heartbeat*", "*No node in the cluster is healthy*")
			},
		}, {
			Do:   setReady("living", "True"),
			Want: []looptest.Call{looptest.Patch("node/living").With(`{spec: {taints: []}}`), evicting("a")},
		}},
	}, {
		Name: "a refused taint is retried",
		Before: func(w *looptest.World) {
			livingNode(w)
			w.Refuse(looptest.Patch("node/a").Times(1))
		},
		Given: []string{notReady("a")},
		For:   7 * time.Second,
		Want:  []looptest.Call{looptest.Patch("node/a").Failing(), evicting("a")},
	}})
}

func TestNodesThatFallSilentTogetherGetNoNoExecuteTaint(t *testing.T) {
	looptest.Test(t, func(w *looptest.World) {
		w.Start(spec)
		for _, name := range []string{"a", "b", "c"} {
			w.Advance(3 * time.Second)
			w.Add(nodeThatIs(name, "True"))
		}
		w.Advance(time.Hour)
		w.ExpectObject("node/*", fmt.Sprintf(noSchedule, "unreachable"))
		if got := w.Metric("node_collector_evictions_total"); got != 0 {
			t.Errorf("%v nodes were tainted for a while", got)
		}
		setReady("c", "True")(w)
		w.Advance(time.Second)
		w.ExpectObject("node/a", fmt.Sprintf(bothEffects, "unreachable"))
	})
}

func TestPodsOfARecoveredNodeStayReadyDespiteAStaleCache(t *testing.T) {
	looptest.Test(t, func(w *looptest.World) {
		w.Add(looptest.With(nodeThatIs("a", "Unknown"), fmt.Sprintf(noSchedule, "unreachable")))
		w.Start(spec)
		w.Advance(time.Second)
		w.HoldWatch("node")
		setReady("a", "True")(w)
		w.Add(readyPod("default", "web", "a"))
		w.Advance(40 * time.Second)
		w.Expect()
	})
}

func TestHangingWritesKeepNoOtherPodReady(t *testing.T) {
	looptest.Test(t, func(w *looptest.World) {
		const unready = `{status: {conditions: [{type: Ready, status: "False"}]}}`
		w.Add(nodeThatIs("dead", "True"), readyPod("bystander", "web", "dead"),
			looptest.With(readyPod("slow-0", "exempt", "dead"),
				`{metadata: {ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: other, uid: other, controller: true}]}}`))
		for i := range 50 {
			w.Add(readyPod(fmt.Sprint("slow-", i%5), fmt.Sprint("pod-", i), "dead"))
		}
		w.Hang(looptest.Write("pod/pod-* -n slow-*"))
		w.Start(spec)
		w.Advance(grace + 2*time.Second)
		w.ExpectObject("pod/web -n bystander", unready)
		w.ExpectObject("pod/exempt -n slow-0", unready)
		w.Heal()
		w.Advance(time.Minute)
		w.ExpectObject("pod/* -n slow-*", unready)
		if failed := w.Metric("minikcm_loop_passes_total", "result=error"); failed > 0 {
			t.Errorf("%v passes count as failures of the loop, which would fire its alarm", failed)
		}
	})
}

// A grace period starts again after a break in contact, so watches that merely reconnect must not count as one.
func TestADeadNodeIsEmptiedBehindAProxyThatEndsWatches(t *testing.T) {
	for name, throttles := range map[string]bool{"resets": false, "resets and throttles": true} {
		t.Run(name, func(t *testing.T) {
			looptest.Test(t, func(w *looptest.World) {
				const tolerant = `{spec: {tolerations: [{operator: Exists, tolerationSeconds: 30}]}}`
				livingNode(w)
				w.Add(nodeThatIs("dead", "True"), looptest.With(readyPod("default", "web", "dead"), tolerant))
				w.Start(spec, loop.Spec{Setup: tainteviction.Config{NodeGracePeriod: grace}.Setup})
				for round := range 5 {
					w.Advance(16 * time.Second)
					w.ExpectObject("node/living", readiness("True"))
					if deletes, due := w.Count(looptest.Delete("pod/web")), round == 4; (deletes > 0) != due {
						t.Fatalf("there were %d deletes after %v", deletes, time.Since(looptest.Epoch))
					}
					if throttles {
						w.Fail(looptest.Watch("*"), apierrors.NewTooManyRequests("later", 5))
					}
					w.BreakWatches()
					w.Advance(4 * time.Second)
					w.Heal()
				}
				if watches := w.Count(looptest.Watch("node")); watches < 5 {
					t.Errorf("Nodes were watched only %d times", watches)
				}
			})
		})
	}
}
