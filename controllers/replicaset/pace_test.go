package replicaset

import (
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func TestOnlyInterimStatusesWaitForABusyServer(t *testing.T) {
	const set = `{kind: ReplicaSet, metadata: {name: web}, spec: {replicas: 5, selector: {matchLabels: {app: web}},
		template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app}]}}}}`
	looptest.Test(t, func(w *looptest.World) {
		w.Add(set)
		w.Delay(looptest.UpdateStatus("replicaset/web"), 200*time.Millisecond)
		w.Start(loop.Spec{Setup: Config{}.Setup})
		w.Advance(time.Second)
		pods := w.Names("pod/*")
		report := func(pod int, ready string) {
			w.Edit("pod/"+pods[pod], `{status: {phase: Running, conditions: [{type: Ready, status: "`+ready+`"}]}}`)
			w.Advance(500 * time.Millisecond)
		}
		expectReady := func(count string) { w.ExpectObject("replicaset/web", `{status: {readyReplicas: `+count+`}}`) }

		report(0, "True")
		report(1, "True")
		expectReady("0")
		w.Advance(3 * time.Second)
		expectReady("2")
		report(1, "False") // Bad news does not wait.
		expectReady("1")
		for pod := 1; pod < len(pods); pod++ {
			report(pod, "True")
		}
		expectReady("5") // Nor does the last pod.
	})
}
