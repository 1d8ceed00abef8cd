package storageversiongc

import (
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func identity(server string) string {
	return `{kind: Lease, metadata: {namespace: kube-system, name: ` + server + `, labels: {apiserver.kubernetes.io/identity: kube-apiserver}}}`
}

func TestCollector(t *testing.T) {
	const (
		ref         = "storageversion/apps.deployments"
		empty       = `{kind: StorageVersion, metadata: {name: apps.deployments}}`
		disagreeing = `{status: {storageVersions: [{apiServerID: a, encodingVersion: v1}, {apiServerID: b, encodingVersion: v2},
			{apiServerID: c, encodingVersion: v2}]}}`
	)
	stops := func(server string) func(*looptest.World) {
		return func(w *looptest.World) { w.Remove("lease/" + server + " -n kube-system") }
	}
	status := func(fields string) []looptest.Call {
		return []looptest.Call{looptest.UpdateStatus(ref).With(`{status: %s}`, fields)}
	}

	looptest.Run(t, loop.Spec{Setup: Setup}, []looptest.Row{{
		Name:  "entries go with their Leases, and the object goes with the last",
		Given: []string{looptest.With(empty, disagreeing), identity("a"), identity("b"), identity("c"), identity("new")},
		Check: func(w *looptest.World) { w.ExpectFindings(ref, "*a stores v1*", "*b stores v2*", "*c stores v2*") },
		Then: []looptest.Step{
			{Do: stops("c"), For: 15 * time.Second, Want: status(`{commonEncodingVersion: null, conditions: [{status: "False"}]}`)},
			{Do: stops("a"), For: 15 * time.Second, Want: status(`{commonEncodingVersion: v2, conditions: [{status: "True"}]}`)},
			{Do: stops("b"), For: 15 * time.Second, Want: []looptest.Call{looptest.Delete(ref)}},
		},
	}, {
		Name: "without any identity Lease, nothing is dropped", Given: []string{looptest.With(empty, disagreeing)}, For: time.Minute,
	}, {
		Name: "an object that has no entry yet stays", Given: []string{empty, identity("a")}, For: time.Minute,
	}})
}
