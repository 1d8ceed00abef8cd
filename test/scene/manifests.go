package scene

import (
	"fmt"
	"strings"
)

func podTemplate(name, image string, podSpec ...string) string {
	return fmt.Sprintf(`template: {metadata: {labels: {app: %s}}, spec: {containers: [{name: app, image: %q}], %s}}`, name, image, strings.Join(podSpec, ", "))
}

// Workload is a manifest of a kind in apps/v1, which labels itself and its pods app=name. Spec and podSpec are further fields in YAML.
func Workload(kind, name, image, spec string, podSpec ...string) string {
	return fmt.Sprintf("---\napiVersion: apps/v1\nkind: %s\nmetadata: {name: %[2]s, labels: {app: %[2]s}}\nspec: {selector: {matchLabels: {app: %[2]s}}, %s, %s}\n",
		kind, name, podTemplate(name, image, podSpec...), spec)
}

// Deployment is a Workload of that kind.
func Deployment(name, image, spec string, podSpec ...string) string {
	return Workload("Deployment", name, image, spec, podSpec...)
}

// Rolling is the spec of a Deployment with limits on its rolling update.
func Rolling(replicas int, surge, unavailable string) string {
	return fmt.Sprintf("replicas: %d, strategy: {rollingUpdate: {maxSurge: %s, maxUnavailable: %s}}", replicas, surge, unavailable)
}

// StatefulSet is a Workload of that kind, with the Service name "peers".
func StatefulSet(name, image, spec string, podSpec ...string) string {
	return Workload("StatefulSet", name, image, "serviceName: peers, "+spec, podSpec...)
}

// DaemonSet is a Workload of that kind.
func DaemonSet(name, image, spec string, podSpec ...string) string {
	return Workload("DaemonSet", name, image, spec, podSpec...)
}

// Job is a manifest of a Job whose pods are labelled app=name and never restart.
func Job(name, image, spec string) string {
	return fmt.Sprintf("---\napiVersion: batch/v1\nkind: Job\nmetadata: {name: %s}\nspec: {%s, %s}\n", name,
		podTemplate(name, image, "restartPolicy: Never"), spec)
}

// CronJob is a manifest of a CronJob whose Jobs and pods are labelled app=name.
func CronJob(name, image, schedule, spec string) string {
	return fmt.Sprintf("---\napiVersion: batch/v1\nkind: CronJob\nmetadata: {name: %[1]s}\n"+
		"spec: {schedule: %[2]q, jobTemplate: {metadata: {labels: {app: %[1]s}, annotations: {team: data}}, spec: {backoffLimit: 0, %[3]s}}, %[4]s}\n",
		name, schedule, podTemplate(name, image, "restartPolicy: Never"), spec)
}

const (
	// ClaimTemplate gives a StatefulSet's pods a PVC. It goes with OnNode0: nothing binds the PVCs, so the scheduler would not place the pods.
	ClaimTemplate = "volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]"
	// OnNode0 is the field of a pod's spec that spares it the scheduler.
	OnNode0 = "nodeName: node-0"
)

// ReplicaSet is a Workload of that kind, with some number of replicas.
func ReplicaSet(name string, replicas int, image string) string {
	return Workload("ReplicaSet", name, image, fmt.Sprint("replicas: ", replicas))
}
