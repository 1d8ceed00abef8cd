package networking

import (
	"testing"

	"github.com/minikcm/minikcm/test/scene"
)

func TestMirroringCopiesHandWrittenEndpoints(t *testing.T) {
	s := scene.Shared(t)
	s.Create("svc/db", "spec: {ports: [{name: sql, port: 5432}]}")
	s.Create("endpoints/db", `metadata: {labels: {team: blue}}, subsets: [{ports: [{name: sql, port: 6432}],
		addresses: [{ip: 10.1.0.1, hostname: primary, nodeName: node-1}, {ip: "fd00:1::1"}], notReadyAddresses: [{ip: 10.1.0.2}]}]`)
	const fields = "{.slice.addressType} {.addresses[*]} {.conditions.ready} {.hostname} {.nodeName} {.slice.ports[*].name}:{.slice.ports[*].port}"
	s.AwaitMirrored("db", fields, "IPv4 10.1.0.1 true primary node-1 sql:6432", "IPv4 10.1.0.2 false sql:6432", "IPv6 fd00:1::1 true sql:6432")
	owned := "Endpoints db " + s.Read("endpoints/db", scene.UID) + " true true"
	s.AwaitEach("slice", "team=blue", scene.Owners, owned, owned)

	s.Patch("endpoints/db", "subsets: [{ports: [{name: sql, port: 7432}], addresses: [{ip: 10.1.0.2}]}]")
	s.AwaitMirrored("db", fields, "IPv4 10.1.0.2 true sql:7432")
	s.Delete("endpoints/db")
	s.AwaitEach("slice", "", "{.metadata.name}")
}

func TestMirroringStopsWhenToldToSkipOrGivenASelector(t *testing.T) {
	s := scene.Shared(t)
	s.AddPod("a", scene.PodBody{})
	s.Create("svc/web", "spec: {ports: [{port: 80}]}")
	s.Create("endpoints/web", "subsets: [{ports: [{port: 80}], addresses: [{ip: 10.1.0.1}]}]")
	s.AwaitMirrored("web", "{.addresses[*]}", "10.1.0.1")
	s.Patch("endpoints/web", `metadata: {labels: {endpointslice.kubernetes.io/skip-mirror: "true"}}`)
	s.AwaitMirrored("web", "{.addresses[*]}")
	s.Patch("endpoints/web", "metadata: {labels: null}")
	s.AwaitMirrored("web", "{.addresses[*]}", "10.1.0.1")
	s.Patch("svc/web", "spec: {selector: {app: web}}")
	s.AwaitEach("slice", "", scene.Label(scene.ManagedBy)+" {.endpoints[*].targetRef.name}", scene.FromPods+" a")
}
