package main

import (
	"fmt"
	"testing"

	"github.com/minikcm/minikcm"
	"github.com/minikcm/minikcm/examples/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m, main) }

func TestPodsFollowTheirConfigMap(t *testing.T) {
	c := testbed.Start(t)
	c.Manage(t, minikcm.Loops("deployment", "replicaset"), minikcm.SimulatedNode())
	testbed.Run(t, c.Kubectl("apply", "--filename=deploy"))
	c.RunPod(t, c.AwaitPods(t, "reloader", 2)[0])

	const settings = `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, labels: {team: %s}}, data: {colour: %s}}`
	const deployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: %s, annotations: {reloader.example.com/configmap: %s}}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: web, image: web}]}}`
	const rollout = `{.metadata.annotations.deployment\.kubernetes\.io/revision} {.status.updatedReplicas}/{.status.replicas}`

	c.Apply(t, fmt.Sprintf(deployment, "bystander", "missing"))
	c.Apply(t, fmt.Sprintf(deployment, "web", "settings"))
	c.Await(t, "deployments.apps/default/web", rollout, "1 1/1")
	c.Apply(t, fmt.Sprintf(settings, "a", "red"))
	c.Await(t, "deployments.apps/default/web", rollout, "2 1/1")

	// A label is no reason to roll. A newcomer's stamp shows that the loop has had its chance to.
	c.Apply(t, fmt.Sprintf(settings, "b", "red"))
	c.Apply(t, fmt.Sprintf(deployment, "newcomer", "settings"))
	const stamp = "{.spec.template.metadata.annotations}"
	red, err := c.Read(t.Context(), "deployments.apps/default/web", stamp)
	testbed.Must(t, err)
	c.Await(t, "deployments.apps/default/newcomer", stamp, red)

	c.Apply(t, fmt.Sprintf(settings, "b", "green"))
	c.Await(t, "deployments.apps/default/web", rollout, "3 1/1")
	c.Await(t, "deployments.apps/default/bystander", rollout, "1 1/1")
}
