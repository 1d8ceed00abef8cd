package operator

import (
	"strings"
	"testing"

	"github.com/minikcm/minikcm"
	"github.com/minikcm/minikcm/examples/testbed"
)

// TestFailures runs its tests at once in one simulation, since a rule holds only in its namespace.
func TestFailures(t *testing.T) {
	cluster := testbed.Start(t)
	manager := simulate(t, cluster)
	for name, test := range map[string]func(space){
		"a rollout to a bad image stalls":       badImage,
		"a status that is set by hand stays":    handWrittenStatus,
		"a StatefulSet gets its volumes":        statefulSetWithClaims,
		"a volume cannot be provisioned":        noVolume,
		"a pod waits for its Secret":            missingSecret,
		"a pod waits for its readiness gate":    readinessGate,
		"a pod has the status of a real one":    wholeStatus,
		"a pod that fits nowhere waits":         unschedulable,
		"one index of a Job is killed":          oneIndexIsKilled,
		"a load balancer gets an address":       loadBalancer,
		"a malformed rule draws a warning":      malformedRule,
		"explain says why a wait has timed out": explain,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newSpace(t, cluster, manager))
		})
	}
	if _, err := minikcm.Start(t.Context(), cluster.Config, minikcm.Loops("deployment")); err == nil || !strings.Contains(err.Error(), "replicaset") {
		t.Errorf("naming a loop without the one that it needs gives: %v", err)
	}
}

func badImage(s space) {
	s.rule(`{image: "shop:2", effect: CannotPull}`)
	s.apply(deployment("shop:1", 2, 0))
	s.await("deployments/web", "{.status.availableReplicas}", "2")
	s.apply(deployment("shop:2", 2, 0))
	s.awaitOutput("ImagePullBackOff", "get", "pods")
	s.await("deployments/web", "{.status.replicas} {.status.updatedReplicas} {.status.availableReplicas}", "3 1 2")
	s.rule("")
	s.await("deployments/web", "{.status.replicas} {.status.updatedReplicas} {.status.availableReplicas}", "2 2 2")
}

func handWrittenStatus(s space) {
	s.apply(pod(`containers: [{name: app, image: app}]`))
	s.await("pods/app", "{.status.phase}", "Running")
	s.kubectl("patch", "pod/app", "--subresource=status", "--type=merge", "--patch", `{"status": {"phase": "Pending", "containerStatuses": [
		{"name": "app", "image": "app", "state": {"waiting": {"reason": "ImagePullBackOff"}}}]}}`)
	s.skip(0) // That waits until the loops have nothing left to do.
	s.expect("pods/app", "{.status.containerStatuses[0].state.waiting.reason}", "ImagePullBackOff")
}

const database = `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {replicas: 2, selector: {matchLabels: {app: db}},
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: db}]}},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: late, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: late},
 provisioner: disks.example.com, volumeBindingMode: WaitForFirstConsumer, allowVolumeExpansion: true}`

func statefulSetWithClaims(s space) {
	s.apply(database)
	s.await("statefulsets/db", "{.status.readyReplicas}", "2")
	s.kubectl("patch", "pvc/data-db-1", "--patch", `{"spec": {"resources": {"requests": {"storage": "5Gi"}}}}`)
	s.await("persistentvolumeclaims/data-db-1", "{.status.phase} {.status.capacity.storage}", "Bound 5Gi")
	volume := s.kubectl("get", "pvc/data-db-1", "--output=jsonpath={.spec.volumeName}")
	s.kubectl("delete", "statefulset/db", "pvc/data-db-1")
	s.cluster.Await(s.t, "persistentvolumes//"+volume, "", testbed.Gone)
}

func noVolume(s space) {
	s.rule(`{index: 1, effect: CannotProvision}`)
	s.apply(database)
	s.awaitOutput("data-db-1", "get", "events", "--field-selector=reason=ProvisioningFailed")
	s.expect("pods/db-1", "{.status.phase}", "Pending")
	s.rule("")
	s.await("statefulsets/db", "{.status.readyReplicas}", "2")
}

func missingSecret(s space) {
	s.apply(pod(`containers: [{name: app, image: app, envFrom: [{secretRef: {name: password}}]}]`))
	s.await("pods/app", "{.status.containerStatuses[0].state.waiting.message}", `secret "password" not found`)
	s.kubectl("create", "secret", "generic", "password")
	s.await("pods/app", condition("Ready", "status"), "True")
}

func readinessGate(s space) {
	s.apply(pod(`readinessGates: [{conditionType: example.com/routed}], containers: [{name: app, image: app}]`))
	s.await("pods/app", condition("Ready", "reason"), "ReadinessGatesNotReady")
	s.kubectl("patch", "pod/app", "--subresource=status", "--patch", `{"status": {"conditions": [{"type": "example.com/routed", "status": "True"}]}}`)
	s.await("pods/app", condition("Ready", "status"), "True")
}

func wholeStatus(s space) {
	s.apply(pod(`nodeSelector: {topology.kubernetes.io/zone: zone-b}, containers: [{name: app, image: "app:1"}],
  initContainers: [{name: migrate, image: migrate}, {name: proxy, image: proxy, restartPolicy: Always}]`))
	s.await("pods/app", "{.status.initContainerStatuses[*].started} {.status.phase} {.status.hostIP}", "false true Running 192.0.2.2")
	s.cluster.Await(s.t, "nodes//minikcm-2", "{.status.addresses[0].address} {.status.allocatable.cpu}", "192.0.2.2 32")
	s.kubectl("set", "image", "pod/app", "app=app:2")
	s.await("pods/app", "{.status.containerStatuses[0].image} {.status.containerStatuses[0].restartCount}", "app:2 1")
}

func unschedulable(s space) {
	s.apply(pod(`containers: [{name: app, image: app, resources: {requests: {cpu: 100}}}]`))
	s.await("pods/app", condition("PodScheduled", "message"), "0/3 nodes are available: 3 Insufficient cpu.")
}

func oneIndexIsKilled(s space) {
	s.rule(`{effect: Exit, exitCode: 0}`)
	s.kubectl("annotate", "namespace", s.name, `simulate.minikcm.io/first={index: 1, effect: OOMKill}`)
	s.apply(job("completionMode: Indexed, completions: 3, parallelism: 3, backoffLimitPerIndex: 0,"))
	s.await("jobs/work", "{.status.completedIndexes} {.status.failedIndexes}", "0,2 1")
	s.awaitOutput("OOMKilled", "get", "pods")
}

func loadBalancer(s space) {
	s.kubectl("create", "service", "loadbalancer", "web", "--tcp=80")
	s.await("services/web", "{.status.loadBalancer.ingress[*].ipMode}", "VIP")
}

func malformedRule(s space) {
	s.apply(`{apiVersion: v1, kind: Pod, spec: {containers: [{name: app, image: app}]},
  metadata: {name: app, annotations: {simulate.minikcm.io/fail: "{effect: Exit, after: soon}"}}}`)
	s.awaitOutput(`after: "soon" is not a duration`, "get", "events", "--field-selector=reason=InvalidSimulationRule")
	s.await("pods/app", condition("Ready", "status"), "True")
}

func explain(s space) {
	s.rule(`{effect: NeverReady}`)
	s.apply(deployment("shop:1", 1, 0))
	s.skip(0)
	if why := s.manager.Explain(s.t.Context(), s.name, "deployment/web"); !strings.Contains(why, "the container app runs but is not ready") {
		s.t.Errorf("explain says:\n%s", why)
	}
}
