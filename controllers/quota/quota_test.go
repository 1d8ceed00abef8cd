package quota

import (
	"strings"
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

const (
	webPod = `{kind: Pod, metadata: {name: web}, spec: {priorityClassName: high, containers: [{name: app, resources: {requests: {cpu: 100m}}}]}}`
	gpu    = `{kind: ResourceClaim, metadata: {name: gpu}, spec: {devices: {requests: [{name: a, exactly: {deviceClassName: gpu, count: 2}}]}}}`
)

var widgets = loop.API{Group: "example.com", Version: "v1", Kind: "Widget", Resource: "widgets", Namespaced: true}

func limiting(names ...string) string {
	return `{kind: ResourceQuota, metadata: {name: q}, spec: {hard: {` + strings.Join(names, `: "9", `) + `: "9"}}}`
}

func uses(figures string) []looptest.Call {
	return []looptest.Call{looptest.UpdateStatus("resourcequota/q").With(`{status: {used: {%s}}}`, figures)}
}

func edit(reference, patch string) func(*looptest.World) {
	return func(w *looptest.World) { w.Edit(reference, patch) }
}

func TestRecounts(t *testing.T) {
	looptest.Run(t, loop.Spec{Setup: Config{SyncPeriod: 5 * time.Minute}.Setup}, []looptest.Row{{
		Name:  "a pod that finishes is refunded",
		Given: []string{limiting("pods", "requests.cpu"), webPod},
		Want:  uses(`pods: "1", requests.cpu: 100m`),
		Then:  []looptest.Step{{Do: edit("pod/web", `{status: {phase: Succeeded}}`), Want: uses(`pods: "0", requests.cpu: "0"`)}},
	}, {
		Name:  "a charge by the API server stands until the full recount",
		Given: []string{limiting("pods")},
		Want:  uses(`pods: "0"`),
		Then: []looptest.Step{
			{Do: edit("resourcequota/q", `{status: {used: {pods: "1"}}}`), For: 4 * time.Minute},
			{For: time.Minute, Want: uses(`pods: "0"`)},
		},
	}, {
		Name: "a pod that the cache shows only after the count is charged, and no charge is undone for it",
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.HoldWatch("pod")
				w.Add(webPod, limiting("pods", "requests.cpu"))
			},
			Want: uses(`pods: "0"`),
		}, {
			Do: func(w *looptest.World) {
				w.Edit("resourcequota/q", `{status: {used: {requests.cpu: "1"}}}`)
				w.ReleaseWatch("pod")
			},
			For: 3 * time.Second, Want: uses(`pods: "1", requests.cpu: "1"`),
		}},
	}, {
		Name:  "a Service is recounted when its type changes",
		Given: []string{limiting("services.nodeports"), `{kind: Service, metadata: {name: web}, spec: {type: LoadBalancer, ports: [{port: 1}]}}`},
		Want:  uses(`services.nodeports: "1"`),
		Then:  []looptest.Step{{Do: edit("service/web", `{spec: {type: ClusterIP}}`), Want: uses(`services.nodeports: "0"`)}},
	}, {
		Name: "a PVC is recounted when it is resized",
		Given: []string{
			limiting("requests.storage"), `{kind: PersistentVolumeClaim, metadata: {name: data}, spec: {resources: {requests: {storage: "1"}}}}`,
		},
		Want: uses(`requests.storage: "1"`),
		Then: []looptest.Step{{
			Do: edit("persistentvolumeclaim/data", `{spec: {resources: {requests: {storage: "2"}}}}`), Want: uses(`requests.storage: "2"`),
		}},
	}, {
		Name:  "scopes leave pods out",
		Given: []string{looptest.With(limiting("pods"), `{spec: {scopes: [NotTerminating, PriorityClass]}}`), webPod, `{kind: Pod, metadata: {name: b}}`},
		Want:  uses(`pods: "1"`),
		Then:  []looptest.Step{{Do: edit("resourcequota/q", `{spec: {scopes: [Terminating]}}`), Want: uses(`pods: "0"`)}},
	}, {
		Name:  "a custom resource is counted once it is served",
		Given: []string{limiting("count/widgets.example.com")},
		Want:  uses(``),
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.Serve(widgets)
				w.Add(`{kind: Widget, metadata: {name: one}}`)
			},
			For: time.Minute, Want: uses(`count/widgets.example.com: "1"`),
		}, {
			Do: func(w *looptest.World) { w.Delete("widget/one") }, Want: uses(`count/widgets.example.com: "0"`),
		}},
	}, {
		Name:  "devices follow their class's extended resource name",
		Given: []string{limiting("requests.example.com/gpu"), gpu},
		Want:  uses(`requests.example.com/gpu: "0"`),
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.Add(`{kind: DeviceClass, metadata: {name: gpu}, spec: {extendedResourceName: example.com/gpu}}`)
			},
			Want: uses(`requests.example.com/gpu: "2"`),
		}},
	}, {
		Name:  "an API that is withdrawn frees nothing, and stops no other count",
		Given: []string{limiting("pods", "count/resourceclaims.resource.k8s.io"), webPod, gpu},
		Want:  uses(`pods: "1", count/resourceclaims.resource.k8s.io: "1"`),
		Then: []looptest.Step{
			{Do: func(w *looptest.World) { w.Withdraw("resourceclaim") }, For: 2 * time.Minute},
			{Do: func(w *looptest.World) { w.Remove("pod/web") }, Want: uses(`pods: "0", count/resourceclaims.resource.k8s.io: "1"`)},
		},
	}})
}
