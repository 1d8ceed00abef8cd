package disruption

import (
	"testing"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func TestAPodThatTwoPDBsSelectIsWarned(t *testing.T) {
	budget := func(name string) string {
		return `{kind: PodDisruptionBudget, metadata: {name: ` + name + `}, spec: {minAvailable: 1, selector: {}}}`
	}
	statuses := looptest.UpdateStatus("poddisruptionbudget").AtLeast(0)
	warned := func(name string) []looptest.Call {
		return []looptest.Call{looptest.Warning("pod/"+name, "MultiplePodDisruptionBudgets"), statuses}
	}
	looptest.Run(t, loop.Spec{Setup: Setup}, []looptest.Row{{
		Name:  "when the second PDB comes, and when a pod does",
		Given: []string{budget("first"), `{kind: Pod, metadata: {name: a}}`},
		Want:  []looptest.Call{statuses},
		Then: []looptest.Step{
			{Do: func(w *looptest.World) { w.Add(budget("second")) }, Want: warned("a")},
			{Do: func(w *looptest.World) { w.Add(`{kind: Pod, metadata: {name: b}}`) }, Want: warned("b")},
		},
	}})
}
