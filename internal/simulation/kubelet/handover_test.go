package kubelet

import (
	"testing"
	"time"

	"github.com/minikcm/minikcm/internal/simulation/nodes"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func TestWhoWritesAPodsStatus(t *testing.T) {
	const (
		pod      = `{kind: Pod, metadata: {name: app}, spec: {nodeName: minikcm, containers: [{name: app, image: app}]}, status: {phase: Pending}}`
		notReady = `{status: {conditions: [{type: Ready, status: "False"}]}}`
		crashes  = `{metadata: {annotations: {simulate.minikcm.io/a: "effect: Exit"}}}`
	)
	node := looptest.YAML(nodes.New(1, looptest.Epoch))
	starts := []looptest.Call{looptest.UpdateStatus("pod/app").Times(2)}
	edit := func(reference, patch string, want ...looptest.Call) looptest.Step {
		return looptest.Step{Do: func(w *looptest.World) { w.Edit(reference, patch) }, For: time.Minute, Want: want}
	}
	looptest.Run(t, loop.Spec{Setup: Setup}, []looptest.Row{
		{
			Name:  "a pod of another node is left alone",
			Given: []string{node, `{kind: Node, metadata: {name: real}}`, looptest.With(pod, `{spec: {nodeName: real}}`)},
			Then:  []looptest.Step{{Do: func(w *looptest.World) { w.Delete("pod/app") }}},
		},
		{Name: "a status that a test gave before the start stays", Given: []string{node, looptest.With(pod, `{status: {phase: Running}}`)}},
		{
			Name: "a status that a test gives later stays, and the pod can still be deleted", Given: []string{node, pod}, Want: starts,
			Then: []looptest.Step{edit("pod/app", notReady), edit("pod/app", crashes), {
				Do:   func(w *looptest.World) { w.Delete("pod/app") },
				Want: []looptest.Call{looptest.UpdateStatus("pod/app").With(`{status: {phase: Failed}}`), looptest.Delete("pod/app")},
			}},
		},
		{
			Name: "a node that comes back makes its pods ready again", Given: []string{node, pod}, Want: starts,
			Then: []looptest.Step{
				edit("node/minikcm", `{metadata: {annotations: {simulate.minikcm.io/a: "effect: Silent"}}}`),
				edit("pod/app", notReady),
				edit("node/minikcm", `{metadata: {annotations: null}}`, looptest.UpdateStatus("pod/app")),
			},
		},
		{
			Name: "a later simulation takes the pod on", Given: []string{node, looptest.With(pod, `{spec: {restartPolicy: Never}}`)}, Want: starts,
			Then: []looptest.Step{
				{Do: func(w *looptest.World) { w.Restart() }},
				{
					Do: func(w *looptest.World) { w.Edit("pod/app", crashes) }, Want: []looptest.Call{looptest.UpdateStatus("pod/app").AtLeast(1)},
					Check: func(w *looptest.World) { w.ExpectObject("pod/app", `{status: {phase: Succeeded}}`) },
				},
			},
		},
		{
			Name: "a write whose reply was lost is not taken for a test's", Given: []string{node, pod}, For: time.Minute, Want: starts,
			Before: func(w *looptest.World) { w.LoseReply(looptest.UpdateStatus("pod/app").Times(1)) },
			Check:  func(w *looptest.World) { w.ExpectObject("pod/app", `{status: {phase: Running}}`) },
		},
	})
}
