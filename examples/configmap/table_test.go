package main

import (
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

// TestReloader needs no API server, and runs in milliseconds. Any write or Event that a row does not want fails it.
func TestReloader(t *testing.T) {
	const (
		settings = `{kind: ConfigMap, metadata: {name: settings}, data: {colour: red}}`
		web      = `{kind: Deployment, metadata: {name: web, annotations: {reloader.example.com/configmap: settings}}}`
	)
	stamp := looptest.Patch("deployment/web").With(`{spec: {template: {metadata: {annotations: {reloader.example.com/digest: "*"}}}}}`)
	rollout := []looptest.Call{stamp, looptest.Event("deployment/web", "Reloading")}

	looptest.Run(t, loop.Spec{Setup: setup}, []looptest.Row{{
		Name:  "new data rolls the pods, and a new label does not",
		Given: []string{settings, web},
		Want:  rollout,
		Then: []looptest.Step{
			{Do: func(w *looptest.World) { w.Edit("configmap/settings", `{metadata: {labels: {team: a}}}`) }},
			// An Event that repeats is written a little later.
			{Do: func(w *looptest.World) { w.Edit("configmap/settings", `{data: {colour: green}}`) }, For: 5 * time.Second, Want: rollout},
		},
	}, {
		Name:  "a Deployment whose ConfigMap is missing is left alone",
		Given: []string{web},
	}, {
		Name:   "a refused patch is tried again",
		Before: func(w *looptest.World) { w.Refuse(looptest.Patch("deployment/web").Times(1)) },
		Given:  []string{settings, web},
		For:    10 * time.Second,
		Want:   append([]looptest.Call{stamp.Failing()}, rollout...),
	}})
}
