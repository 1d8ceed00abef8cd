package workloads

import (
	"fmt"
	"strings"
)

// Manifests. spec and podSpec are extra fields in YAML's flow style.

func template(name, image string, podSpec ...string) string {
	return fmt.Sprintf(`template: {metadata: {labels: {app: %s}}, spec: {containers: [{name: app, image: %q}], %s}}`, name, image, strings.Join(podSpec, ", "))
}

func workload(kind, name, image, spec string, podSpec ...string) string {
	return fmt.Sprintf("---\napiVersion: apps/v1\nkind: %s\nmetadata: {name: %[2]s, labels: {app: %[2]s}}\nspec: {selector: {matchLabels: {app: %[2]s}}, %s, %s}\n",
		kind, name, template(name, image, podSpec...), spec)
}

func deployment(name, image, spec string, podSpec ...string) string {
	return workload("Deployment", name, image, spec, podSpec...)
}

func rolling(replicas int, surge, unavailable string) string {
	return fmt.Sprintf("replicas: %d, strategy: {rollingUpdate: {maxSurge: %s, maxUnavailable: %s}}", replicas, surge, unavailable)
}

func statefulSet(name, image, spec string, podSpec ...string) string {
	return workload("StatefulSet", name, image, "serviceName: peers, "+spec, podSpec...)
}

func daemonSet(name, image, spec string, podSpec ...string) string {
	return workload("DaemonSet", name, image, spec, podSpec...)
}

func job(name, image, spec string) string {
	return fmt.Sprintf("---\napiVersion: batch/v1\nkind: Job\nmetadata: {name: %s}\nspec: {%s, %s}\n", name, template(name, image, "restartPolicy: Never"), spec)
}

func cronJob(name, image, schedule, spec string) string {
	return fmt.Sprintf("---\napiVersion: batch/v1\nkind: CronJob\nmetadata: {name: %[1]s}\n"+
		"spec: {schedule: %[2]q, jobTemplate: {metadata: {labels: {app: %[1]s}, annotations: {team: data}}, spec: {backoffLimit: 0, %[3]s}}, %[4]s}\n",
		name, schedule, template(name, image, "restartPolicy: Never"), spec)
}

// claimTemplate goes with onNode0: nothing binds the claims, so the scheduler would not place the pods.
const (
	claimTemplate = "volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]"
	onNode0       = "nodeName: node-0"
)
