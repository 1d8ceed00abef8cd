package main

import (
	"fmt"
	"math"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// counts asks each loop for as many pods as the trial's size, behind a quota that admits three.
func counts(x *trial) {
	var checks []func() error
	x.manage(func() {
		for _, ask := range []func(ns string) func() error{
			x.hugeReplicaSet, x.hugeController, x.hugeRollout, x.hugeAutoscaler,
			x.hugeStatefulSet("OrderedReady"), x.hugeStatefulSet("Parallel"), x.hugeJob("NonIndexed", x.size), x.hugeJob("Indexed", 100_000),
		} {
			ns := x.c.Namespace(x.T)
			quota := scene.Create(x.T, x.c, ns, "{apiVersion: v1, kind: ResourceQuota, metadata: {name: few}, spec: {hard: {count/pods: 3}}}")
			x.await("the quota is in force", quota.Shows("{.status.used.count/pods}", "0"))
			checks = append(checks, ask(ns))
		}
	}, func() {
		lab.Eventually(x.T, "each has the pods that fit, and says so", lab.All(checks...))
		lab.Stays(x.T, lab.Quiet, "each has the pods that fit, and says so", lab.All(checks...))
	})
}

const refused = "{.status.replicas} {.status.conditions[*].reason}"

func (x *trial) hugeReplicaSet(ns string) func() error {
	return x.workload(ns, "ReplicaSet", "huge", fmt.Sprint("replicas: ", x.size), "").Shows(refused, "3 FailedCreate")
}

func (x *trial) hugeController(ns string) func() error {
	return scene.Create(x.T, x.c, ns, `{apiVersion: v1, kind: ReplicationController, metadata: {name: huge},
  spec: {replicas: %d, template: {metadata: {labels: {app: huge}}, spec: {containers: [{name: app, image: app}]}}}}`, x.size).Shows(refused, "3 FailedCreate")
}

// hugeRollout scales up in the middle of a rollout, under a budget, and with the largest surge that the API takes.
func (x *trial) hugeRollout(ns string) func() error {
	d := x.workload(ns, "Deployment", "huge", fmt.Sprintf("replicas: %d, strategy: {rollingUpdate: {maxSurge: %d%%, maxUnavailable: 50%%}}", x.size/2, math.MaxInt64), "")
	budget := scene.Create(x.T, x.c, ns, `{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: huge},
  spec: {maxUnavailable: 50%%, selector: {matchLabels: {app: huge}}}}`)
	lab.Eventually(x.T, "the Deployment has its pods", d.Shows("{.status.availableReplicas}", "3"))
	d.Patch(x.T, "spec: {template: {metadata: {labels: {release: next}}}}")
	lab.Eventually(x.T, "the rollout has begun", d.Shows("{.status.observedGeneration}", "2"))
	d.Patch(x.T, "spec: {replicas: %d}", x.size)
	return lab.All(d.Shows("{.status.observedGeneration} {.status.availableReplicas} {.status.updatedReplicas}", "3 3"),
		budget.Shows("{.status.expectedPods} {.status.desiredHealthy} {.status.disruptionsAllowed}", fmt.Sprint(x.size, x.size/2, 0)))
}

func (x *trial) hugeAutoscaler(ns string) func() error {
	d := x.workload(ns, "Deployment", "huge", "", "")
	scene.Create(x.T, x.c, ns, `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: huge},
  spec: {minReplicas: %d, maxReplicas: %[1]d, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: huge}}}`, x.size)
	return d.Shows("{.spec.replicas} {.status.availableReplicas} {.status.unavailableReplicas}", fmt.Sprint(x.size, 3, x.size-3))
}

func (x *trial) hugeStatefulSet(policy string) func(string) func() error {
	return func(ns string) func() error {
		set := x.workload(ns, "StatefulSet", "huge", fmt.Sprintf("replicas: %d, ordinals: {start: %[1]d}, podManagementPolicy: %s", x.size, policy), "")
		return lab.All(set.Shows("{.status.readyReplicas}", "3"), scene.HasEvent(x.T, x.c, set, "FailedCreate"), func() error {
			last := scene.ListPods(x.T, x.c, ns, fmt.Sprint("apps.kubernetes.io/pod-index=", x.size+2))
			return lab.Want(len(last) == 1, "no pod with the ordinal %d", x.size+2)
		})
	}
}

// The API server takes no Indexed Job with a parallelism above 100,000.
func (x *trial) hugeJob(mode string, parallelism int) func(string) func() error {
	return func(ns string) func() error {
		job := scene.Create(x.T, x.c, ns, `{apiVersion: batch/v1, kind: Job, metadata: {name: huge}, spec: {
  completions: %d, backoffLimit: %[1]d, parallelism: %d, completionMode: %s,
  template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}}`, x.size, parallelism, mode)
		return lab.All(job.Shows("{.status.ready} {.status.conditions}", "3"), scene.HasEvent(x.T, x.c, job, "FailedCreate"))
	}
}
