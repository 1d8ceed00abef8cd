package tainteviction

import (
	"fmt"
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

const (
	grace     = 50 * time.Second
	plainNode = `{kind: Node, metadata: {name: worker}}`
	drain     = `{spec: {taints: [{key: drain, effect: NoExecute}]}}`
	untainted = `{spec: {taints: null}}`
	web       = `{kind: Pod, metadata: {name: web}, spec: {nodeName: worker}}`
)

var spec = loop.Spec{Setup: Config{NodeGracePeriod: grace}.Setup}

func tolerating(seconds string) string {
	return `{spec: {tolerations: [{operator: Exists, tolerationSeconds: ` + seconds + `}]}}`
}

func editNode(patch string) func(*looptest.World) {
	return func(w *looptest.World) { w.Edit("node/worker", patch) }
}

func TestTaintEviction(t *testing.T) {
	mark := looptest.PatchStatus("pod/web").With(`{status: {conditions: [{type: DisruptionTarget, reason: DeletionByTaintManager}]}}`)
	event, deletion := looptest.Event("pod/web", "TaintManagerEviction"), looptest.Delete("pod/web")
	eviction := []looptest.Call{mark, event, deletion}
	drained := looptest.With(plainNode, drain)
	unreachable := looptest.With(plainNode,
		fmt.Sprintf(`{spec: {taints: [{key: node.kubernetes.io/unreachable, effect: NoExecute, timeAdded: %q}]}}`, looptest.At(-time.Hour)))

	looptest.Run(t, spec, []looptest.Row{{
		Name:  "a pod without a toleration goes when the taint comes",
		Given: []string{plainNode, web},
		Then:  []looptest.Step{{Do: editNode(drain), Want: eviction}},
	}, {
		Name:  "a pod that is terminating already is marked, once",
		Given: []string{plainNode, web},
		Then: []looptest.Step{
			{Do: func(w *looptest.World) { w.Delete("pod/web") }},
			{Do: editNode(drain), Want: []looptest.Call{mark, event}},
			{Do: (*looptest.World).Restart, For: time.Minute},
		},
	}, {
		Name:  "a pod that comes to a tainted node goes",
		Given: []string{drained},
		Then:  []looptest.Step{{Do: func(w *looptest.World) { w.Add(web) }, Want: eviction}},
	}, {
		Name:  "a toleration without seconds holds for ever",
		Given: []string{drained, looptest.With(web, tolerating("null"))},
		For:   time.Hour,
	}, {
		Name:  "a pod goes when its toleration ends, and not before",
		Given: []string{drained, looptest.With(web, tolerating("60"))},
		For:   time.Minute,
		Check: func(w *looptest.World) {
			w.ExpectFindings("pod/web", "the taints of its node worker will evict it, at the latest")
			w.ExpectFindings("node/worker", "its taints will evict the pod default/web, at the latest")
		},
		Then: []looptest.Step{{For: 2 * time.Second, Want: eviction}},
	}, {
		Name:  "explain foresees the eviction from a node that waits for its taint",
		Given: []string{looptest.With(plainNode, `{status: {conditions: [{type: Ready, status: Unknown}]}}`), looptest.With(web, tolerating("60"))},
		Check: func(w *looptest.World) {
			w.ExpectFindings("pod/web", "if its unhealthy node worker is tainted*at the earliest")
		},
	}, {
		Name:  "a longer toleration postpones the eviction",
		Given: []string{drained, looptest.With(web, tolerating("10"))},
		Then: []looptest.Step{
			{Do: func(w *looptest.World) { w.Edit("pod/web", tolerating("600")) }, For: 599 * time.Second},
			{For: 2 * time.Second, Want: eviction},
		},
	}, {
		Name:  "a pod that arrives after the taint counts from its arrival",
		Given: []string{drained},
		For:   time.Minute,
		Then: []looptest.Step{
			{Do: func(w *looptest.World) { w.Add(looptest.With(web, tolerating("10"))) }, For: 10 * time.Second},
			{For: 2 * time.Second, Want: eviction},
		},
	}, {
		Name: "the time of a taint without timeAdded outlasts a swap from not-ready to unreachable",
		Given: []string{plainNode, looptest.With(web, `{spec: {tolerations: [
			{key: node.kubernetes.io/not-ready, operator: Exists}, {key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 25}]}}`)},
		Then: []looptest.Step{
			{Do: editNode(`{spec: {taints: [{key: node.kubernetes.io/not-ready, effect: NoExecute}]}}`), For: 30 * time.Second},
			{Do: editNode(`{spec: {taints: [{key: node.kubernetes.io/unreachable, effect: NoExecute}]}}`), Want: eviction},
		},
	}, {
		Name: "lifting one taint cancels the eviction while a tolerated one stays",
		Given: []string{
			looptest.With(plainNode, `{spec: {taints: [{key: drain, effect: NoExecute}, {key: gpu, effect: NoExecute}]}}`),
			looptest.With(web, `{spec: {tolerations: [{key: gpu, operator: Exists}, {key: drain, operator: Exists, tolerationSeconds: 10}]}}`),
		},
		Then: []looptest.Step{{Do: editNode(`{spec: {taints: [{key: gpu, effect: NoExecute}]}}`), For: time.Minute, Want: []looptest.Call{event}}},
	}, {
		Name:  "lifting the taint cancels the eviction",
		Given: []string{drained, looptest.With(web, tolerating("60"))},
		Then: []looptest.Step{{
			Do: editNode(untainted), For: time.Hour, Want: []looptest.Call{event.With(`{message: "Cancelling*"}`)},
		}},
	}, {
		Name:  "a restart does not reset the time of a taint that has a timeAdded",
		Given: []string{plainNode, looptest.With(web, tolerating("60"))},
		Then: []looptest.Step{
			{Do: editNode(fmt.Sprintf(`{spec: {taints: [{key: drain, effect: NoExecute, timeAdded: %q}]}}`, looptest.At(0))), For: 50 * time.Second},
			{Do: (*looptest.World).Restart, For: 11 * time.Second, Want: eviction},
		},
	}, {
		Name:  "an unreachable taint from before the leader waits for a grace period, which a plan does not",
		Given: []string{unreachable, web},
		For:   grace - time.Second,
		Check: func(w *looptest.World) { w.ExpectPlan(looptest.PatchStatus("pod/web"), deletion) },
		Then:  []looptest.Step{{For: 2 * time.Second, Want: eviction}},
	}, {
		Name:  "a taint that only the cache still shows evicts nothing",
		Given: []string{drained, looptest.With(web, tolerating("10"))},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.HoldWatch("node")
				w.Edit("node/worker", untainted)
			},
			For: time.Minute,
		}, {Do: editNode(drain), For: 6 * time.Second, Want: eviction}},
	}, {
		Name:  "a toleration that the cache has not seen saves the pod",
		Given: []string{drained, looptest.With(web, tolerating("10"))},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.HoldWatch("pod")
				w.Edit("pod/web", tolerating("null"))
			},
			For:  15 * time.Second,
			Want: []looptest.Call{looptest.PatchStatus("pod/web").Failing().AtLeast(1)},
		}},
	}, {
		Name:   "a refused eviction is retried, and marks its pod once",
		Before: func(w *looptest.World) { w.Refuse(deletion) },
		Given:  []string{drained, web},
		For:    time.Minute,
		Want:   []looptest.Call{mark, event, deletion.Failing().Between(2, 12), looptest.Warning("pod/web", "FailedReconcile")},
		Then:   []looptest.Step{{Do: (*looptest.World).Heal, For: time.Minute, Want: []looptest.Call{deletion}}},
	}})
}

func TestHangingWritesDelayNoOtherTenantsEviction(t *testing.T) {
	looptest.Test(t, func(w *looptest.World) {
		w.Add(plainNode, web)
		for i := range 50 {
			w.Add(fmt.Sprintf(`{kind: Pod, metadata: {namespace: slow-%d, name: pod-%d}, spec: {nodeName: worker}}`, i%5, i))
		}
		w.Hang(looptest.Write("pod -n slow-*"))
		w.Start(spec)
		w.Advance(time.Second)
		w.Edit("node/worker", drain)
		w.Advance(2 * time.Second)
		w.ExpectObject("pod/web", `{metadata: {deletionTimestamp: "*"}}`)
	})
}
