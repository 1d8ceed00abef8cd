package statefulset

import (
	"testing"
	"time"

	"github.com/minikcm/minikcm/controllers/gates"
	"github.com/minikcm/minikcm/controllers/internal/known"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func TestStrategies(t *testing.T) {
	updatedBy := func(strategy string) []string {
		set := looptest.With(db, imageTwo, `{spec: {replicas: 2, updateStrategy: {$patch: replace, `+strategy+`}}}`)
		return []string{set, revisionOne, member("db-0"), member("db-1")}
	}
	without := func(gate gates.Gate) []loop.Spec {
		return []loop.Spec{{Setup: Config{Gates: gates.Settings{gate: false}}.Setup}}
	}
	progress := func(reason string) func(*looptest.World) {
		return func(w *looptest.World) {
			w.ExpectObject("statefulset/db", `{status: {conditions: [{type: Progressing, reason: `+reason+`}]}}`)
		}
	}
	becomesReady := func(name string) func(*looptest.World) {
		return func(w *looptest.World) {
			w.Edit("pod/"+name, `{status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}`)
		}
	}
	revision, unknown := looptest.Create("controllerrevision/db-*"), looptest.Warning("statefulset/db", known.Reason)

	looptest.Run(t, loop.Spec{Setup: Config{}.Setup}, []looptest.Row{{
		Name:  "Recreate creates no pod until the last outdated one is gone",
		Given: updatedBy("type: Recreate"),
		Want:  []looptest.Call{revision, looptest.Delete("pod/db-*").Times(2), deleted, statuses},
		Check: progress(reasonRecreating),
		Then: []looptest.Step{
			{Do: remove("pod/db-0"), For: time.Minute, Want: []looptest.Call{statuses}},
			{Do: remove("pod/db-1"), Want: []looptest.Call{looptest.Create("pod/db-0").With(`{spec: {containers: [{image: two}]}}`), created, statuses}},
			{Do: becomesReady("db-0"), Want: []looptest.Call{looptest.Create("pod/db-1"), created, statuses}, Check: progress(reasonRecreating)},
			{Do: becomesReady("db-1"), Want: []looptest.Call{statuses}, Check: progress(reasonRecreated)},
		},
	}, {
		Name: "Recreate deletes nothing if its gate is turned off", Loops: without(gates.StatefulSetRecreateStrategy),
		Given: updatedBy("type: Recreate"),
		Want:  []looptest.Call{revision, unknown, statuses},
	}, {
		Name:  "a strategy that is not known deletes nothing",
		Given: updatedBy("type: InPlace"),
		Want:  []looptest.Call{revision, unknown.With(`{message: '*"InPlace"*'}`), statuses},
	}, {
		Name: "maxUnavailable is ignored if its gate is turned off", Loops: without(gates.MaxUnavailableStatefulSet),
		Given: updatedBy("type: RollingUpdate, rollingUpdate: {maxUnavailable: 2}"),
		Want:  []looptest.Call{revision, looptest.Delete("pod/db-1"), deleted, statuses},
	}})
}
