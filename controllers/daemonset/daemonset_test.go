package daemonset

import (
	"fmt"
	"testing"
	"time"

	"github.com/minikcm/minikcm/controllers/internal/known"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

const (
	agent = `{kind: DaemonSet, metadata: {name: agent, annotations: {deprecated.daemonset.template.generation: "1"}},
		spec: {selector: {matchLabels: {app: agent}}, updateStrategy: {type: RollingUpdate},
		template: {metadata: {labels: {app: agent}}, spec: {containers: [{name: main, image: one}]}}}}`
	owned    = `{metadata: {ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: agent, uid: daemonset-agent, controller: true}]}}`
	imageTwo = `{metadata: {annotations: {deprecated.daemonset.template.generation: "2"}},
		spec: {template: {spec: {containers: [{name: main, image: two}]}}}}`
	nodeA = `{kind: Node, metadata: {name: a}}`
	nodeB = `{kind: Node, metadata: {name: b}}`
)

var (
	revisionOne = looptest.With(`{kind: ControllerRevision, revision: 1,
		metadata: {name: agent-one, labels: {app: agent, controller-revision-hash: one}},
		data: {spec: {template: {metadata: {labels: {app: agent}}, spec: {containers: [{name: main, image: one}]}}}}}`, owned)

	create   = looptest.Create("pod/agent-*")
	created  = looptest.Event("daemonset/agent", "SuccessfulCreate")
	deleted  = looptest.Event("daemonset/agent", "SuccessfulDelete")
	reported = looptest.UpdateStatus("daemonset/agent")
	statuses = reported.AtLeast(1)
)

// podOn is a ready pod of revisionOne.
func podOn(node string, patches ...string) string {
	return looptest.With(fmt.Sprintf(`{kind: Pod, metadata: {name: on-%[1]s, labels: {app: agent, controller-revision-hash: one}},
		spec: {nodeName: %[1]s}, status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}`, node),
		append([]string{owned}, patches...)...)
}

func pinnedTo(node string) string {
	return fmt.Sprintf(`{spec: {nodeName: null, affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {
		nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [%s]}]}]}}}}}`, node)
}

func taint(effect string) func(*looptest.World) {
	return func(w *looptest.World) {
		w.Edit("node/a", fmt.Sprintf(`{spec: {taints: [{key: busy, effect: %s}]}}`, effect))
	}
}

func TestDaemonSet(t *testing.T) {
	looptest.Run(t, loop.Spec{Setup: Setup}, []looptest.Row{{
		Name:  "a strategy that is not known deletes no pod",
		Given: []string{looptest.With(agent, imageTwo, `{spec: {updateStrategy: {type: InPlace}}}`), revisionOne, nodeA, podOn("a")},
		Want:  []looptest.Call{looptest.Create("controllerrevision/agent-*"), looptest.Warning("daemonset/agent", known.Reason), statuses},
	}, {
		Name:   "a node whose pod is refused holds no other back",
		Before: func(w *looptest.World) { w.Refuse(create.With("%s", pinnedTo("a")).AtLeast(1)) },
		Given:  []string{agent, revisionOne, nodeA, nodeB},
		For:    5 * time.Second,
		Want: []looptest.Call{
			create.Failing().AtLeast(1), looptest.Warning("daemonset/agent", "FailedCreate"), create.With("%s", pinnedTo("b")), created, statuses,
		},
	}, {
		Name: "an old revision that is in use counts towards the history limit, and stays",
		Given: []string{
			looptest.With(agent, imageTwo, `{spec: {revisionHistoryLimit: 1, updateStrategy: {type: OnDelete}}}`),
			revisionOne, nodeA, podOn("a"),
			looptest.With(revisionOne, `{revision: 2, metadata: {name: agent-spare, labels: {controller-revision-hash: spare}}}`),
		},
		Want: []looptest.Call{looptest.Create("controllerrevision/agent-*"), looptest.Delete("controllerrevision/agent-spare"), statuses},
	}, {
		Name: "a pod that leaves its node counts against maxUnavailable until it is gone",
		Given: []string{
			looptest.With(agent, imageTwo), revisionOne, nodeA, podOn("a"),
			looptest.With(nodeB, `{spec: {taints: [{key: busy, effect: NoExecute}]}}`), podOn("b"),
		},
		Want: []looptest.Call{looptest.Create("controllerrevision/agent-*"), looptest.Delete("pod/on-b"), deleted, statuses},
		Then: []looptest.Step{{
			Do:   func(w *looptest.World) { w.Remove("pod/on-b") },
			Want: []looptest.Call{looptest.Delete("pod/on-a"), deleted, statuses},
		}},
	}, {
		Name:  "the revision that an earlier DaemonSet has left is no collision, and is made again once it is collected",
		Given: []string{agent},
		Want:  []looptest.Call{looptest.Create("controllerrevision/agent-*"), statuses},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.Remove("daemonset/agent")
				w.Add(agent)
			},
			Want: []looptest.Call{statuses.With(`{status: {collisionCount: null}}`)},
		}, {
			Do:   func(w *looptest.World) { w.Remove("controllerrevision/agent-*") },
			Want: []looptest.Call{looptest.Create("controllerrevision/agent-*")},
		}},
	}, {
		Name: "a revision stays until its last pod is gone, even one that has failed and is terminating",
		Given: []string{
			looptest.With(agent, imageTwo, `{spec: {revisionHistoryLimit: 0}}`), revisionOne, nodeA,
			podOn("a", `{metadata: {deletionTimestamp: "2000-01-01T00:00:00Z", finalizers: [a.example/b]}, status: {phase: Failed}}`),
		},
		Want: []looptest.Call{looptest.Create("controllerrevision/agent-*"), create, created, statuses},
		Then: []looptest.Step{{
			Do:   func(w *looptest.World) { w.Remove("pod/on-a") },
			Want: []looptest.Call{looptest.Delete("controllerrevision/agent-one")},
		}},
	}, {
		Name: "a mended template does not wait for the old one's back-off",
		Given: []string{
			agent, revisionOne, nodeA, podOn("a", `{metadata: {annotations: {minikcm.io/failures-in-a-row: "9"}}, status: {phase: Failed}}`),
		},
		Want: []looptest.Call{statuses},
		Then: []looptest.Step{{Do: func(w *looptest.World) { w.Edit("daemonset/agent", imageTwo) }, Want: []looptest.Call{
			looptest.Create("controllerrevision/agent-*"), looptest.Warning("daemonset/agent", "FailedDaemonPod"),
			looptest.Delete("pod/on-a"), deleted, create, created, statuses,
		}}},
	}, {
		Name: "under maxSurge, a pod that gets no successor stays while another node has none available",
		Given: []string{
			looptest.With(agent, imageTwo, `{spec: {updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}}}`), revisionOne,
			looptest.With(nodeA, `{spec: {taints: [{key: busy, effect: NoSchedule}]}}`), podOn("a"), nodeB,
		},
		Want: []looptest.Call{looptest.Create("controllerrevision/agent-*"), create, created, statuses},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.Edit("pod/agent-*", `{status: {conditions: [{type: Ready, status: "True"}]}}`)
			},
			Want: []looptest.Call{looptest.Delete("pod/on-a"), deleted, statuses},
		}},
	}, {
		Name:  "each node gets a pod that is pinned to it",
		Given: []string{agent, nodeA},
		Want:  []looptest.Call{looptest.Create("controllerrevision/agent-*"), create.With("%s", pinnedTo("a")), created, statuses},
		Then: []looptest.Step{{
			Do:   func(w *looptest.World) { w.Add(nodeB) },
			Want: []looptest.Call{create.With("%s", pinnedTo("b")), created, statuses},
			Check: func(w *looptest.World) {
				w.ExpectFindings("daemonset/agent", "*suit 2 of 2 nodes*", "*not ready: 2 of 2")
			},
		}},
	}, {
		Name:  "NoSchedule lets a pod stay, and NoExecute does not",
		Given: []string{agent, revisionOne, nodeA, podOn("a")},
		Want:  []looptest.Call{reported.With(`{status: {numberAvailable: 1, updatedNumberScheduled: 1}}`)},
		Then: []looptest.Step{
			{Do: taint("NoSchedule"), Want: []looptest.Call{reported.With(`{status: {numberMisscheduled: 1, desiredNumberScheduled: 0}}`)}},
			{Do: taint("NoExecute"), Want: []looptest.Call{looptest.Delete("pod/on-a"), deleted}},
		},
	}, {
		Name:  "an update takes one node at a time",
		Given: []string{looptest.With(agent, imageTwo), revisionOne, nodeA, nodeB, podOn("a"), podOn("b")},
		Want:  []looptest.Call{looptest.Create("controllerrevision/agent-*"), looptest.Delete("pod/on-a"), deleted, reported},
		Then: []looptest.Step{{
			Do:   func(w *looptest.World) { w.Remove("pod/on-a") },
			For:  time.Minute,
			Want: []looptest.Call{create.With(`{spec: {containers: [{image: two}]}}`), created, statuses},
		}},
	}, {
		Name: "a new leader goes on with a failing pod's back-off",
		Given: []string{
			agent, revisionOne, nodeA, podOn("a", `{metadata: {annotations: {minikcm.io/failures-in-a-row: "3"}}, status: {phase: Failed}}`),
		},
		For:  4500 * time.Millisecond,
		Want: []looptest.Call{reported},
		Then: []looptest.Step{{Want: []looptest.Call{
			looptest.Warning("daemonset/agent", "FailedDaemonPod"), looptest.Delete("pod/on-a"), deleted, created, statuses,
			create.With(`{metadata: {annotations: {minikcm.io/failures-in-a-row: "4"}}}`),
		}}},
	}, {
		Name:  "an unscheduled pod is deleted only once the API server lacks its node",
		Given: []string{agent, revisionOne},
		Want:  []looptest.Call{reported},
		Then: []looptest.Step{{Do: func(w *looptest.World) {
			w.HoldWatch("node")
			w.Add(nodeA, podOn("a", pinnedTo("a")))
		}}, {
			Do:   func(w *looptest.World) { w.Remove("node/a") },
			For:  30 * time.Second,
			Want: []looptest.Call{looptest.Delete("pod/on-a"), deleted},
		}},
	}, {
		Name:   "a refused pod is retried, and the status is still written",
		Before: func(w *looptest.World) { w.Refuse(create) },
		Given:  []string{agent, revisionOne, nodeA},
		Want: []looptest.Call{
			create.Failing().AtLeast(2), looptest.Warning("daemonset/agent", "FailedCreate"), reported.With(`{status: {numberUnavailable: 1}}`),
		},
		Check: func(w *looptest.World) { w.ExpectFindings("daemonset/agent", "it lacks a pod*", "*suit 1 of 1 nodes*") },
	}})
}
