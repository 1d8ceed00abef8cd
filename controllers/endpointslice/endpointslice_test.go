package endpointslice

import (
	"fmt"
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func webPod(name string, ip int) string {
	return fmt.Sprintf(`{kind: Pod, metadata: {name: %s, labels: {app: web}}, spec: {nodeName: node-%[1]s},
		status: {phase: Running, podIP: 10.0.0.%d, podIPs: [{ip: 10.0.0.%[2]d}], conditions: [{type: Ready, status: "True"}]}}`, name, ip)
}

const (
	service = `{kind: Service, metadata: {name: web},
		spec: {selector: {app: web}, ipFamilies: [IPv4], ports: [{port: 80, targetPort: 8080, protocol: TCP}]}}`
	unready = `{status: {conditions: [{type: Ready, status: "False"}]}}`
)

func edit(reference, patch string) func(*looptest.World) {
	return func(w *looptest.World) { w.Edit(reference, patch) }
}

func nodeIn(name, zone string) string {
	return fmt.Sprintf(`{kind: Node, metadata: {name: node-%s, labels: {topology.kubernetes.io/zone: %s}},
		status: {allocatable: {cpu: "4"}, conditions: [{type: Ready, status: "True"}]}}`, name, zone)
}

func TestSlices(t *testing.T) {
	const slice = "endpointslice/web-*"
	create, update := looptest.Create(slice), looptest.Update(slice)
	onePod := func(service string) []string { return []string{service, nodeIn("a", "east"), webPod("a", 1)} }
	twoZones := func(service string) []string { return append(onePod(service), nodeIn("b", "west"), webPod("b", 2)) }
	auto := looptest.With(service, `{metadata: {annotations: {service.kubernetes.io/topology-mode: Auto}}}`)
	disabled := looptest.Warning("service/web", "TopologyAwareHintsDisabled")

	looptest.Run(t, loop.Spec{Setup: Config{MaxEndpoints: 100}.Setup}, []looptest.Row{{
		Name:  "a slice follows its pod and that one's zone, and is made again if it is deleted",
		Given: onePod(service),
		Want:  []looptest.Call{create.With(`{ports: [{port: 8080}], endpoints: [{addresses: [10.0.0.1], zone: east, conditions: {ready: true}}]}`)},
		Then: []looptest.Step{
			{Do: edit("pod/a", unready), Want: []looptest.Call{update.With(`{endpoints: [{conditions: {ready: false}}]}`)}},
			{
				Do:   edit("node/node-a", `{metadata: {labels: {topology.kubernetes.io/zone: west}}}`),
				Want: []looptest.Call{update.With(`{endpoints: [{zone: west}]}`)},
			},
			{Do: func(w *looptest.World) { w.Delete(slice) }, For: 2 * time.Second, Want: []looptest.Call{create}},
		},
	}, {
		Name:  "a pod is listed once its Node exists",
		Given: []string{service, webPod("a", 1)},
		Want:  []looptest.Call{create.With(`{endpoints: []}`)},
		Then: []looptest.Step{{
			Do:    func(w *looptest.World) { w.Add(nodeIn("a", "east")) },
			Want:  []looptest.Call{looptest.Write(slice).Between(1, 2)},
			Check: func(w *looptest.World) { w.ExpectObject(slice, `{endpoints: [{addresses: [10.0.0.1]}]}`) },
		}},
	}, {
		Name:  "a full slice gets a second",
		Loops: []loop.Spec{{Setup: Config{MaxEndpoints: 1}.Setup}},
		Given: twoZones(service),
		Want:  []looptest.Call{create.Times(2)},
	}, {
		Name:  "PreferSameNode hints at the node and the zone",
		Given: onePod(looptest.With(service, `{spec: {trafficDistribution: PreferSameNode}}`)),
		Want:  []looptest.Call{create.With(`{endpoints: [{hints: {forNodes: [{name: node-a}], forZones: [{name: east}]}}]}`)},
	}, {
		Name:  "the topology mode Auto shares endpoints out, until it is turned off",
		Given: twoZones(auto),
		Want: []looptest.Call{
			create.With(`{endpoints: [{hints: {forZones: [{name: east}]}}, {hints: {forZones: [{name: west}]}}]}`),
			looptest.Event("service/web", "TopologyAwareHintsEnabled"),
		},
		Then: []looptest.Step{{
			Do:   edit("service/web", `{metadata: {annotations: null}}`),
			Want: []looptest.Call{update.With(`{endpoints: [{hints: null}, {hints: null}]}`), disabled},
		}},
	}, {
		Name:  "in one zone it gives no hints, and says why",
		Given: onePod(auto),
		Want:  []looptest.Call{create.With(`{endpoints: [{hints: null}]}`), disabled},
	}, {
		Name:   "a refused create is reported and retried",
		Before: func(w *looptest.World) { w.Refuse(create.Times(1)) },
		Given:  onePod(service),
		For:    5 * time.Second,
		Want:   []looptest.Call{create.Failing(), looptest.Warning("service/web", "FailedToUpdateEndpointSlices"), create},
	}, {
		Name:   "what a webhook has changed is left alone",
		Before: func(w *looptest.World) { w.Mutate(create, `{metadata: {labels: {added: by-webhook}}}`) },
		Given:  onePod(service),
		For:    time.Minute,
		Want:   []looptest.Call{create},
	}})
}
