package aggregation

import (
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func TestAggregation(t *testing.T) {
	const (
		sum    = `{kind: ClusterRole, metadata: {name: sum, labels: {part: a}}, aggregationRule: {clusterRoleSelectors: [{matchLabels: {part: a}}]}}`
		reader = `{kind: ClusterRole, metadata: {name: reader, labels: {part: a}}, rules: [{verbs: [get]}]}`
		writer = `{kind: ClusterRole, metadata: {name: writer, labels: {part: a}}, rules: [{verbs: [get]}, {verbs: [create]}]}`
	)
	looptest.Run(t, loop.Spec{Setup: Setup}, []looptest.Row{{
		Name:  "each rule is there once, and goes with the last role that gives it",
		Given: []string{sum, reader, writer},
		Want:  []looptest.Call{looptest.Patch("clusterrole/sum").With(`{rules: [{verbs: [get]}, {verbs: [create]}]}`)},
		Then: []looptest.Step{{
			Do:   func(w *looptest.World) { w.Edit("clusterrole/writer", `{metadata: {labels: null}}`) },
			Want: []looptest.Call{looptest.Patch("clusterrole/sum").With(`{rules: [{verbs: [get]}]}`)},
		}},
	}, {
		Name:  "a role with a bad selector keeps its rules, and is told",
		Given: []string{looptest.With(sum, `{rules: [{verbs: [get]}], aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: '!'}}]}}`)},
		For:   time.Minute,
		Want:  []looptest.Call{looptest.Warning("clusterrole/sum", "FailedReconcile")},
	}})
}
