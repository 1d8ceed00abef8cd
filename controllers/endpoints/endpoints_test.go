package endpoints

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

func says(texts ...string) func(*looptest.World) {
	return func(w *looptest.World) { w.ExpectFindings("service/web", texts...) }
}

func TestEndpoints(t *testing.T) {
	create, update := looptest.Create("endpoints/web"), looptest.Update("endpoints/web")

	looptest.Run(t, loop.Spec{Setup: Config{}.Setup}, []looptest.Row{{
		Name:  "explain misses a LoadBalancer's address until it has one",
		Given: []string{looptest.With(service, `{spec: {type: LoadBalancer}}`), webPod("a", 1)},
		Want:  []looptest.Call{create},
		Check: says("*nothing has given it an address", "*1 take traffic"),
		Then: []looptest.Step{{
			Do: edit("service/web", `{status: {loadBalancer: {ingress: [{hostname: web.example}]}}}`), Check: says("*1 take traffic"),
		}},
	}, {
		Name:  "they follow a pod, and go with their Service",
		Given: []string{service, webPod("a", 1)},
		Want:  []looptest.Call{create.With(`{subsets: [{addresses: [{ip: 10.0.0.1}], ports: [{port: 8080}]}]}`)},
		Then: []looptest.Step{{
			Do:    edit("pod/a", unready),
			Want:  []looptest.Call{update.With(`{subsets: [{addresses: null, notReadyAddresses: [{ip: 10.0.0.1}]}]}`)},
			Check: says("*matches 1 pods, of which 0 take traffic", "some pods are not ready*"),
		}, {
			Do: edit("pod/a", `{status: {phase: Failed}}`), For: 2 * time.Second, Want: []looptest.Call{update.With(`{subsets: []}`)},
		}, {
			Do: func(w *looptest.World) { w.Delete("service/web") }, Want: []looptest.Call{looptest.Delete("endpoints/web")},
		}},
	}, {
		Name:  "a selector that nearly matches is explained",
		Given: []string{looptest.With(service, `{spec: {selector: {app: wbe}}}`), webPod("a", 1)},
		Want:  []looptest.Call{create.With(`{subsets: []}`)},
		Check: says("its selector app=wbe matches no pod", "the pod a nearly matches: it has app=web, not wbe"),
	}, {
		Name:  "so is a port name that no pod has",
		Given: []string{looptest.With(service, `{spec: {ports: [{port: 80, targetPort: http}]}}`), webPod("a", 1)},
		Want:  []looptest.Call{create.With(`{subsets: []}`)},
		Check: says("*of which 0 take traffic", `no pod has a TCP port named "http"*`),
	}, {
		Name:  "a Service without a selector gets none",
		Given: []string{looptest.With(service, `{spec: {selector: null}}`), webPod("a", 1)},
		Check: says("it has no selector*"),
	}, {
		Name:   "a refused create is reported and retried",
		Before: func(w *looptest.World) { w.Refuse(create.Times(1)) },
		Given:  []string{service},
		For:    5 * time.Second,
		Want:   []looptest.Call{create.Failing(), looptest.Warning("endpoints/web", "FailedToCreateEndpoint"), create},
	}, {
		Name:   "what a webhook has changed is left alone",
		Before: func(w *looptest.World) { w.Mutate(create, `{metadata: {labels: {added: by-webhook}}}`) },
		Given:  []string{service, webPod("a", 1)},
		For:    time.Minute,
		Want:   []looptest.Call{create},
	}})
}

func TestEndpointsWithoutAService(t *testing.T) {
	const handMade = `{kind: Endpoints, metadata: {name: web}}`

	looptest.Run(t, loop.Spec{Setup: Config{}.Setup}, []looptest.Row{{
		Name:  "those that a new leader finds go when they are 30 seconds old",
		Given: []string{handMade},
		For:   29 * time.Second,
		Then:  []looptest.Step{{Want: []looptest.Call{looptest.Delete("endpoints/web")}}},
	}, {
		Name: "those that are made later may wait for ever",
		Then: []looptest.Step{{Do: func(w *looptest.World) { w.Add(handMade) }, For: time.Hour}},
	}, {
		Name:  "a leader election's lock stays",
		Given: []string{looptest.With(handMade, `{metadata: {annotations: {control-plane.alpha.kubernetes.io/leader: "{}"}}}`)},
		For:   time.Hour,
	}, {
		Name:  "a Service that the cache has not seen yet keeps them",
		Given: []string{handMade},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.HoldWatch("service")
				w.Add(looptest.With(service, `{spec: {selector: null}}`))
			},
			For: 2 * time.Minute,
		}},
	}})
}
