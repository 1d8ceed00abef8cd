package cluster

import (
	"testing"
)

func TestNetworkMirroringCopiesHandWrittenEndpoints(t *testing.T) {
	s := shared(t)
	s.create("svc/db", "spec: {ports: [{name: sql, port: 5432}]}")
	s.create("endpoints/db", `metadata: {labels: {team: blue}}, subsets: [{ports: [{name: sql, port: 6432}],
		addresses: [{ip: 10.1.0.1, hostname: primary, nodeName: node-1}, {ip: "fd00:1::1"}], notReadyAddresses: [{ip: 10.1.0.2}]}]`)
	const fields = "{.slice.addressType} {.addresses[*]} {.conditions.ready} {.hostname} {.nodeName} {.slice.ports[*].name}:{.slice.ports[*].port}"
	s.awaitMirrored("db", fields, "IPv4 10.1.0.1 true primary node-1 sql:6432", "IPv4 10.1.0.2 false sql:6432", "IPv6 fd00:1::1 true sql:6432")
	owned := "Endpoints db " + s.read("endpoints/db", uid) + " true true"
	s.awaitEach("slice", "team=blue", owner, owned, owned)

	s.patch("endpoints/db", "subsets: [{ports: [{name: sql, port: 7432}], addresses: [{ip: 10.1.0.2}]}]")
	s.awaitMirrored("db", fields, "IPv4 10.1.0.2 true sql:7432")
	s.remove("endpoints/db")
	s.awaitEach("slice", "", "{.metadata.name}")
}

func TestNetworkMirroringStopsWhenToldToSkipOrGivenASelector(t *testing.T) {
	s := shared(t)
	s.pod("a", pod{})
	s.create("svc/web", "spec: {ports: [{port: 80}]}")
	s.create("endpoints/web", "subsets: [{ports: [{port: 80}], addresses: [{ip: 10.1.0.1}]}]")
	s.awaitMirrored("web", "{.addresses[*]}", "10.1.0.1")
	s.patch("endpoints/web", `metadata: {labels: {endpointslice.kubernetes.io/skip-mirror: "true"}}`)
	s.awaitMirrored("web", "{.addresses[*]}")
	s.patch("endpoints/web", "metadata: {labels: null}")
	s.awaitMirrored("web", "{.addresses[*]}", "10.1.0.1")
	s.patch("svc/web", "spec: {selector: {app: web}}")
	s.awaitEach("slice", "", label(managedBy)+" {.endpoints[*].targetRef.name}", fromPods+" a")
}
