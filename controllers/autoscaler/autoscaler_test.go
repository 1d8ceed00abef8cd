package autoscaler

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	v2 "k8s.io/api/autoscaling/v2"

	"github.com/minikcm/minikcm/controllers/gates"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

const (
	web = `{kind: Deployment, metadata: {name: web}, spec: {replicas: 2, selector: {matchLabels: {app: web}}}, status: {replicas: 2}}`

	cpu       = `{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}`
	container = `{type: ContainerResource, containerResource: {name: cpu, container: app, target: {type: AverageValue, averageValue: 50m}}}`
	perPod    = `{type: Pods, pods: {metric: {name: rate}, target: {type: AverageValue, averageValue: 50m}}}`
	ofService = `{type: Object, object: {describedObject: {apiVersion: v1, kind: Service, name: web}, metric: {name: rate},
		target: {type: Value, value: 50m}}}`
	external = `{type: External, external: {metric: {name: queue, selector: {matchLabels: {a: b}}},
		target: {type: AverageValue, averageValue: 25m}}}`
)

var (
	settings = Config{SyncPeriod: 15 * time.Second, Tolerance: 0.1, DownscaleStabilization: 5 * time.Minute, CPUInitialization: time.Minute}

	setScale = looptest.Update("deployment/web").Subresource("scale")
	status   = looptest.UpdateStatus("horizontalpodautoscaler/web")
)

func autoscaler(metrics ...string) string {
	return `{kind: HorizontalPodAutoscaler, metadata: {name: web}, spec: {minReplicas: 1, maxReplicas: 10,
		scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, metrics: [` + strings.Join(metrics, ", ") + `]}}`
}

// withPods adds the Deployment's two pods, which each request 100m of CPU and have long been ready.
func withPods(objects ...string) []string {
	for _, name := range []string{"a", "b"} {
		objects = append(objects, fmt.Sprintf(`{kind: Pod, metadata: {name: %s, labels: {app: web}},
			spec: {containers: [{name: app, resources: {requests: {cpu: 100m}}}]},
			status: {phase: Running, startTime: %q, conditions: [{type: Ready, status: "True", lastTransitionTime: %[2]q}]}}`,
			name, looptest.At(-time.Hour)))
	}
	return objects
}

// serving makes the metrics APIs give one value for everything. The custom one has only its older version.
func serving(value string) func(*looptest.World) {
	return func(w *looptest.World) {
		answer := func(path string, items ...string) {
			w.Handle("GET /apis/"+path, func(out http.ResponseWriter, _ *http.Request) {
				out.Header().Set("Content-Type", "application/json")
				_, _ = fmt.Fprintf(out, `{"items": [%s]}`, strings.ReplaceAll(strings.Join(items, ","), "VALUE", value))
			})
		}
		const usage = `{"metadata": {"name": %q}, "containers": [{"name": "app", "usage": {"cpu": "VALUE"}}]}`
		const custom = `{"describedObject": {"name": %q}, "value": "VALUE"}`
		answer("metrics.k8s.io/v1beta1/namespaces/default/pods", fmt.Sprintf(usage, "a"), fmt.Sprintf(usage, "b"))
		answer("custom.metrics.k8s.io/v1beta1/namespaces/default/pods/{name}/rate", fmt.Sprintf(custom, "a"), fmt.Sprintf(custom, "b"))
		answer("custom.metrics.k8s.io/v1beta1/namespaces/default/services/web/rate", fmt.Sprintf(custom, "web"))
		answer("external.metrics.k8s.io/v1beta1/namespaces/default/queue", `{"value": "VALUE"}`)
	}
}

func scaledTo(replicas int) []looptest.Call {
	return []looptest.Call{
		setScale.With(`{spec: {replicas: %d}}`, replicas), status.With(`{status: {desiredReplicas: %d}}`, replicas),
		looptest.Event("horizontalpodautoscaler/web", "SuccessfulRescale"),
	}
}

func warned(reason string) looptest.Call {
	return looptest.Warning("horizontalpodautoscaler/web", reason)
}

func hasReason(kind v2.HorizontalPodAutoscalerConditionType, reason string) func(*looptest.World) {
	return func(w *looptest.World) {
		if got := storedCondition(looptest.Object[hpa](w, "horizontalpodautoscaler/web"), kind); got.Reason != reason {
			w.T.Errorf("want the reason %s, got %+v", reason, got)
		}
	}
}

func TestEachTypeOfMetric(t *testing.T) {
	var rows []looptest.Row
	for name, metric := range map[string]string{"resource": cpu, "container": container, "pods": perPod, "object": ofService, "external": external} {
		rows = append(rows, looptest.Row{Name: name, Before: serving("100m"), Given: withPods(web, autoscaler(metric)), Want: scaledTo(4)})
	}
	looptest.Run(t, loop.Spec{Setup: settings.Setup}, rows)
}

func TestScaling(t *testing.T) {
	const unserved = `{type: External, external: {metric: {name: absent}, target: {type: Value, value: "1"}}}`
	toZero := looptest.With(autoscaler(external), `{spec: {minReplicas: 0, behavior: {scaleDown: {stabilizationWindowSeconds: 0}}}}`)
	stopped := looptest.With(web, `{spec: {replicas: 0}}`)

	looptest.Run(t, loop.Spec{Setup: settings.Setup}, []looptest.Row{{
		Name: "within the tolerance, only the status is written, and only once", Before: serving("54m"),
		Given: withPods(web, autoscaler(cpu)),
		For:   time.Minute,
		Want:  []looptest.Call{status.With(`{status: {currentReplicas: 2, desiredReplicas: 2}}`)},
	}, {
		Name: "a status that is refused draws a warning",
		Before: func(w *looptest.World) {
			serving("54m")(w)
			w.Refuse(status)
		},
		Given: withPods(web, autoscaler(cpu)),
		Want:  []looptest.Call{status.Failing().AtLeast(1), warned("FailedUpdateStatus")},
	}, {
		Name: "a scale-down waits out the stabilization window", Before: serving("10m"),
		Given: withPods(web, autoscaler(cpu)),
		For:   299 * time.Second,
		Want:  []looptest.Call{status},
		Check: hasReason(v2.AbleToScale, "ScaleDownStabilized"),
		Then:  []looptest.Step{{For: 5 * time.Second, Want: scaledTo(1)}},
	}, {
		Name: "a failing metric holds back a scale-down", Before: serving("10m"),
		Given: withPods(web, autoscaler(cpu, unserved)),
		For:   10 * time.Minute,
		Want:  []looptest.Call{status, warned("FailedGetExternalMetric"), warned("FailedComputeMetricsReplicas")},
		Check: hasReason(v2.ScalingActive, "FailedGetExternalMetric"),
	}, {
		Name: "and no scale-up", Before: serving("100m"),
		Given: withPods(web, autoscaler(cpu, unserved)),
		Want:  append(scaledTo(4), warned("FailedGetExternalMetric")),
	}, {
		Name:  "the bounds apply without any metric",
		Given: []string{looptest.With(web, `{spec: {replicas: 12}}`), autoscaler(cpu)},
		Want:  scaledTo(10),
	}, {
		Name:  "a target that a person has stopped stays at zero",
		Given: []string{stopped, toZero},
		Want:  []looptest.Call{status},
		Check: func(w *looptest.World) {
			w.ExpectFindings("horizontalpodautoscaler/web",
				"its target has 0 replicas, and it leaves that as it is", "AbleToScale is True*", "ScalingActive is False: ScalingDisabled*")
		},
	}, {
		Name: "going to zero is recorded first", Before: serving("0"),
		Given: []string{web, toZero},
		Want:  append(scaledTo(0), status.With(`{status: {conditions: [{type: ScaledToZero, status: "True"}]}}`)),
	}, {
		Name: "a target that the HPA took to zero is woken", Before: serving("50m"),
		Given: []string{stopped, looptest.With(toZero, `{status: {conditions: [{type: ScaledToZero, status: "True"}]}}`)},
		Want:  scaledTo(2),
		Check: hasReason(v2.ScaledToZero, "NotScaledToZero"),
	}, {
		Name: "without its gates, a target keeps one replica and the status has no generation", Before: serving("0"),
		Loops: []loop.Spec{{Setup: Config{
			SyncPeriod: time.Minute, Gates: gates.Settings{gates.HPAScaleToZero: false, gates.HPAGeneration: false},
		}.Setup}},
		Given: []string{web, toZero},
		Want:  scaledTo(1),
		Check: func(w *looptest.World) {
			hasReason(v2.ScaledToZero, "")(w)
			w.ExpectObject("horizontalpodautoscaler/web", `{status: {observedGeneration: null}}`)
			for _, name := range []string{"reconciliations_total", "metric_computation_duration_seconds"} {
				if got := w.Metric("horizontal_pod_autoscaler_controller_"+name, "action=scale_down", "error=none"); got != 1 {
					w.T.Errorf("%s counts %v, want 1", name, got)
				}
			}
		},
	}, {
		Name:  "a missing target is reported",
		Given: []string{autoscaler(cpu)},
		Want:  []looptest.Call{status, warned("FailedGetScale")},
	}, {
		Name: "two HPAs of the same pods both stand still", Before: serving("50m"),
		Given: withPods(web, autoscaler(cpu)),
		Want:  []looptest.Call{status},
		Then: []looptest.Step{{
			Do:  func(w *looptest.World) { w.Add(looptest.With(autoscaler(cpu), `{metadata: {name: twin}}`)) },
			For: 20 * time.Second,
			Want: []looptest.Call{
				looptest.UpdateStatus("horizontalpodautoscaler/*").Times(2), looptest.Warning("horizontalpodautoscaler/*", "AmbiguousSelector"),
			},
			Check: hasReason(v2.ScalingActive, "AmbiguousSelector"),
		}},
	}, {
		Name: "a refused scale is tried again in the next period, and no sooner",
		Before: func(w *looptest.World) {
			serving("100m")(w)
			w.Refuse(setScale.Times(1))
		},
		Given: withPods(web, autoscaler(cpu)),
		For:   14 * time.Second,
		Want:  []looptest.Call{setScale.Failing(), status, warned("FailedRescale")},
		Check: hasReason(v2.AbleToScale, "FailedUpdateScale"),
		Then:  []looptest.Step{{For: 15 * time.Second, Want: scaledTo(4)}},
	}})
}
