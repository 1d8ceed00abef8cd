package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/minikcm/minikcm"
	"github.com/minikcm/minikcm/examples/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m, main) }

func TestFromInstallationToRemoval(t *testing.T) {
	const crd, rules = "customresourcedefinitions.apiextensions.k8s.io//routingrules.mesh.example.com", "routingrules.mesh.example.com/default/"
	c := testbed.Start(t)
	c.Manage(t, minikcm.Loops("replicationcontroller", "endpoint"), minikcm.SimulatedNode())
	testbed.Run(t, c.Kubectl("apply", "--filename=deploy"))
	c.Await(t, "services/mesh/rules", "{.spec.type}", "NodePort")
	c.Await(t, "endpoints/mesh/rules", "{.subsets[*].addresses[*].targetRef.kind} {.subsets[*].ports[*].port}", "Pod Pod 8080")

	pods, first, second := c.AwaitPods(t, "mesh", 2), testbed.Address(t), testbed.Address(t)
	stopFirst := c.RunPod(t, pods[0], "RULES_ADDRESS="+first)
	c.Await(t, crd, `{.status.conditions[?(@.type=="Established")].status}`, "True")
	stopSecond := c.RunPod(t, pods[1], "RULES_ADDRESS="+second)

	testbed.Run(t, c.Kubectl("apply", "--filename=sample.yaml"))
	const manifest = `
apiVersion: mesh.example.com/v1
kind: RoutingRule
metadata: {name: %s}
spec: {destination: reviews, priority: %d, backends: [{version: v1, weight: %d}]}
---`
	c.Apply(t, fmt.Sprintf(manifest, "base", 0, 100)+fmt.Sprintf(manifest, "rival", 10, 100)+fmt.Sprintf(manifest, "light", 20, 60))
	const outcome = "{.status.verdict}: {.status.problems[*]}"
	c.Await(t, rules+"canary", outcome, "Valid: ")
	c.Await(t, rules+"rival", outcome, "Conflict: priority: the rule canary has 10 for this destination")
	c.Await(t, rules+"light", outcome, "Invalid: backends: the weights add up to 60, not 100")
	awaitRoutes(t, first, "default", "canary", "base")
	awaitRoutes(t, second, "default", "canary", "base")
	awaitRoutes(t, second, "other")

	// The standby takes over, and finds the CRD in place.
	stopFirst()
	testbed.Run(t, c.Kubectl("delete", "--filename=sample.yaml"))
	c.Apply(t, fmt.Sprintf(manifest, "light", 20, 100))
	c.Await(t, rules+"rival", outcome, "Valid: ")
	c.Await(t, rules+"light", "{.status.verdict} {.status.observedGeneration}", "Valid 2")
	awaitRoutes(t, second, "default", "light", "rival", "base")

	stopSecond()
	testbed.Run(t, c.Kubectl("delete", "--filename=deploy", "--ignore-not-found", "--wait=false"))
	c.Await(t, "namespaces//mesh", "", testbed.Gone)
	c.Await(t, crd, "{.spec.names.kind}{.metadata.deletionTimestamp}", "RoutingRule")
	c.Await(t, rules+"base", outcome, "Valid: ")
}

func awaitRoutes(t *testing.T, address, namespace string, want ...string) {
	t.Helper()
	testbed.Eventually(t, func() error {
		body, err := testbed.Fetch("http://" + address + "/v1/rules/" + namespace)
		if err != nil {
			return err
		}
		var got []route
		testbed.Must(t, json.Unmarshal([]byte(body), &got))
		if !slices.EqualFunc(got, want, func(r route, name string) bool { return r.Name == name && len(r.Backends) > 0 }) {
			return fmt.Errorf("a sidecar got %s, want %v", body, want)
		}
		return nil
	})
}
