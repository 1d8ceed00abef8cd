package mirroring

import (
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func TestMirroring(t *testing.T) {
	const (
		service   = `{kind: Service, metadata: {name: db}}`
		endpoints = `{kind: Endpoints, metadata: {name: db}, subsets: [{addresses: [{ip: 10.0.0.1}], ports: [{port: 5432, protocol: TCP}]}]}`
		slice     = "endpointslice/db-*"
	)
	created := looptest.Create(slice).With(`{endpoints: [{addresses: [10.0.0.1]}], ports: [{port: 5432}]}`)
	addresses := func(list string) string {
		return `{subsets: [{addresses: [` + list + `], ports: [{port: 5432, protocol: TCP}]}]}`
	}

	looptest.Run(t, loop.Spec{Setup: Config{MaxEndpoints: 1}.Setup}, []looptest.Row{{
		Name:  "Endpoints are mirrored until their Service gets a selector",
		Given: []string{service, endpoints},
		Want:  []looptest.Call{created},
		Then: []looptest.Step{{
			Do:   func(w *looptest.World) { w.Edit("endpoints/db", addresses(`{ip: 10.0.0.2}`)) },
			Want: []looptest.Call{looptest.Update(slice).With(`{endpoints: [{addresses: [10.0.0.2]}]}`)},
		}, {
			Do:   func(w *looptest.World) { w.Edit("service/db", `{spec: {selector: {app: db}}}`) },
			Want: []looptest.Call{looptest.Delete(slice)},
		}},
	}, {
		Name:  "a Service that is back before its deletion is acted on keeps the slice",
		Given: []string{service, endpoints},
		Want:  []looptest.Call{created},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.Delete("service/db")
				w.Add(service)
			},
			For: time.Minute,
		}},
	}, {
		Name:  "the label skip-mirror is honoured",
		Given: []string{service, looptest.With(endpoints, `{metadata: {labels: {endpointslice.kubernetes.io/skip-mirror: "true"}}}`)},
	}, {
		Name:  "addresses that are invalid or too many draw warnings",
		Given: []string{service, looptest.With(endpoints, addresses(`{ip: 10.0.0.1}, {ip: 10.0.0.2}, {ip: nonsense}`))},
		Want: []looptest.Call{
			created, looptest.Warning("endpoints/db", "InvalidIPAddress"), looptest.Warning("endpoints/db", "TooManyAddressesToMirror"),
		},
	}, {
		Name:   "a refused create is reported and retried",
		Before: func(w *looptest.World) { w.Refuse(looptest.Create(slice).Times(1)) },
		Given:  []string{service, endpoints},
		For:    5 * time.Second,
		Want:   []looptest.Call{created.Failing(), looptest.Warning("endpoints/db", "FailedToUpdateEndpointSlices"), created},
	}})
}
