package autoscaler

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func TestUnusualInput(t *testing.T) {
	const backlog = `{type: External, external: {metric: {name: queue}, target: {type: Value, value: 100m}}}`
	answer := func(w *looptest.World, pattern, body string, before func()) {
		w.Handle("GET /apis/"+pattern, func(out http.ResponseWriter, _ *http.Request) {
			before()
			fmt.Fprint(out, body)
		})
	}
	looptest.Run(t, loop.Spec{Setup: settings.Setup}, []looptest.Row{{
		Name: "a kind in lower case, and a metric's name in upper case", Before: serving("100m"),
		Given: withPods(web, looptest.With(autoscaler(strings.Replace(external, "queue", "QUEUE", 1)), `{spec: {scaleTargetRef: {kind: deployment}}}`)),
		Want:  scaledTo(4),
	}, {
		Name: "a target that changes during every reading",
		Before: func(w *looptest.World) {
			touches := 0
			answer(w, "external.metrics.k8s.io/", `{"items": [{"value": "100m"}]}`, func() {
				touches++
				w.Edit("deployment/web", fmt.Sprintf(`{metadata: {labels: {touched: "%d"}}}`, touches))
			})
		},
		Given: withPods(web, autoscaler(external)),
		Want:  append(scaledTo(4), setScale.Failing()),
	}, {
		Name: "no ready pod, and a metric over its target", Before: serving("300m"),
		Given: []string{
			web, `{kind: Pod, metadata: {name: a, labels: {app: web}}}`,
			looptest.With(autoscaler(backlog), `{spec: {behavior: {scaleDown: {stabilizationWindowSeconds: 0}}}}`),
		},
		Want: []looptest.Call{status.With(`{status: {desiredReplicas: 2}}`)},
	}, {
		Name: "custom metrics in the version that discovery prefers",
		Before: func(w *looptest.World) {
			serving("100m")(w)
			answer(w, "custom.metrics.k8s.io", `{"preferredVersion": {"version": "v1beta1"}}`, func() {})
			answer(w, "custom.metrics.k8s.io/v1beta2/", `{}`, func() { w.T.Error("v1beta2 was asked") })
		},
		Given: withPods(web, autoscaler(perPod)),
		Want:  scaledTo(4),
	}, {
		Name: "memory in binary units",
		Before: func(w *looptest.World) {
			answer(w, "metrics.k8s.io/", `{"items": [{"metadata": {"name": "a"}, "containers": [{"usage": {"memory": "104857600"}}]}]}`, func() {})
		},
		Given: withPods(web, autoscaler(`{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 100Mi}}}`)),
		Want:  []looptest.Call{status.With(`{status: {currentMetrics: [{resource: {current: {averageValue: 100Mi}}}]}}`)},
	}})
}
