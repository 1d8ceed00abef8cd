package main

import (
	"crypto/x509/pkix"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// round is one namespace's life. Its name is also that of its node, zone, API group and cluster-wide objects.
type round struct {
	*testing.T
	c    *lab.Cluster
	name string
	// outside holds what does not go with the namespace.
	outside []scene.Object
}

// churn checks each thing that it asks for, since a manager that has stopped working would be flat too.
func churn(t *testing.T, c *lab.Cluster, name string) {
	r := &round{T: t, c: c, name: name}
	space := scene.Named(t, c, "", "v1", "Namespace", name)
	lab.Eventually(t, "the namespace has its account", func() error {
		return c.Client.CoreV1().RESTClient().Get().Namespace(name).Resource("serviceaccounts").Name("default").Do(t.Context()).Error()
	})
	for _, part := range []func(){r.node, r.rollout, r.storage, r.jobs, r.failures, r.customKind, r.identities} {
		part()
	}
	space.Delete(t, scene.Background)
	lab.Within(t, lab.Startup, "the namespace is gone", space.Gone)
	// The pod is left for the pod garbage collector, once its node has gone.
	scene.NewPod(t, c, "default", name, name, "", "nodeName: "+name)
	c.Nodes.Silence(name)
	for _, o := range r.outside {
		o.Delete(t, scene.Background)
		lab.Eventually(t, "what lay outside the namespace is gone", o.Gone)
	}
}

// create takes YAML in which $ stands for the round's name.
func (r *round) create(format string, args ...any) scene.Object {
	r.Helper()
	return scene.Create(r.T, r.c, r.name, strings.ReplaceAll(format, "$", r.name), args...)
}

func (r *round) createOutside(format string, args ...any) scene.Object {
	r.Helper()
	o := scene.Create(r.T, r.c, "", strings.ReplaceAll(format, "$", r.name), args...)
	r.outside = append(r.outside, o)
	return o
}

func (r *round) await(o scene.Object, template, want string) {
	r.Helper()
	lab.Eventually(r.T, "the manager has done its part", o.Shows(template, want))
}

// workload takes further fields of its own spec and of its pods'.
func (r *round) workload(kind, name, spec, podSpec string) scene.Object {
	r.Helper()
	return r.create(`{apiVersion: apps/v1, kind: %s, metadata: {name: %s-$}, spec: {selector: {matchLabels: {app: %[2]s-$}},
  template: {metadata: {labels: {app: %[2]s-$}}, spec: {containers: [{name: app, image: $}], %[4]s}}, %[3]s}}`, kind, name, spec, podSpec)
}

func (r *round) node() {
	r.c.Nodes.Add(r.name, map[string]string{corev1.LabelTopologyZone: r.name})
	node := scene.Lookup(r.T, r.c, "", "nodes", r.name)
	node.Patch(r.T, `metadata: {annotations: {volumes.kubernetes.io/controller-managed-attach-detach: "true"}}`)
	r.outside = append(r.outside, node)
	r.await(r.workload("DaemonSet", "agent", "", ""), "{.status.numberReady}", "2")
}

func (r *round) rollout() {
	r.create(`{apiVersion: v1, kind: Service, metadata: {name: web-$, annotations: {service.kubernetes.io/topology-mode: Auto}},
  spec: {selector: {app: web-$}, ports: [{port: 80}]}}`)
	r.create(`{apiVersion: v1, kind: Service, metadata: {name: manual-$}, spec: {ports: [{port: 80}]}}`)
	r.create(`{apiVersion: v1, kind: Endpoints, metadata: {name: manual-$}, subsets: [{addresses: [{ip: 192.0.2.7}], ports: [{port: 80}]}]}`)
	budget := r.create(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: $}, spec: {maxUnavailable: 1, selector: {matchLabels: {app: web-$}}}}`)
	web := r.workload("Deployment", "web", "replicas: 2", "")
	r.await(web, "{.status.availableReplicas}", "2")
	web.Patch(r.T, "spec: {template: {metadata: {labels: {release: %s}}}}", r.name)
	r.await(web, "{.status.observedGeneration} {.status.replicas} {.status.updatedReplicas}", "2 2 2")
	r.await(budget, "{.status.disruptionsAllowed}", "1")
	web.Delete(r.T, scene.Foreground)
	lab.Eventually(r.T, "the Deployment is gone", web.Gone)
}

func (r *round) storage() {
	const claim = "accessModes: [ReadWriteOnce], storageClassName: $"
	r.createOutside(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $},
  spec: {` + claim + `, capacity: {storage: 1Gi}, csi: {driver: $.example.com, volumeHandle: $}}}`)
	db := r.workload("StatefulSet", "db", "volumeClaimTemplates: [{metadata: {name: data}, spec: {"+
		strings.ReplaceAll(claim, "$", r.name)+", resources: {requests: {storage: 1Gi}}}}]", "nodeName: "+r.name)
	r.await(db, "{.status.readyReplicas}", "1")
	r.await(scene.Lookup(r.T, r.c, r.name, "persistentvolumeclaims", "data-db-"+r.name+"-0"), "{.status.phase}", "Bound")
	db.Delete(r.T, scene.Orphan)
	lab.Eventually(r.T, "the StatefulSet is gone", db.Gone)
}

func (r *round) jobs() {
	const pods = `template: {spec: {restartPolicy: Never, containers: [{name: app, image: "lab/exit:%d"}]}}`
	r.create(`{apiVersion: batch/v1, kind: CronJob, metadata: {name: $}, spec: {schedule: "* * * * *", jobTemplate: {spec: {`+pods+`}}}}`, 0)
	failing := r.create(`{apiVersion: batch/v1, kind: Job, metadata: {name: failing-$}, spec: {`+pods+`}}`, 1)
	brief := r.create(`{apiVersion: batch/v1, kind: Job, metadata: {name: brief-$},
  spec: {completions: 2, parallelism: 2, completionMode: Indexed, ttlSecondsAfterFinished: 0, `+pods+`}}`, 0)
	r.await(failing, "{.status.failed}", "1")
	lab.Eventually(r.T, "the finished Job is removed", brief.Gone)
}

// failures makes objects that are still failing, and being retried, when their namespace goes.
func (r *round) failures() {
	refused := r.workload("ReplicaSet", "refused", "", "serviceAccountName: missing")
	r.create(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: $},
  spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: ReplicaSet, name: refused-$}}}`)
	r.create(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: unscalable-$}, spec: {maxUnavailable: 1, selector: {matchLabels: {app: agent-$}}}}`)
	r.create(`{apiVersion: v1, kind: ConfigMap, metadata: {name: unknown-$, ownerReferences: [{apiVersion: no.$/v1, kind: Missing, name: $, uid: $}]}}`)
	scene.NewPod(r.T, r.c, r.name, "unbound-"+r.name, r.name, "", `volumes: [{name: scratch, ephemeral: {volumeClaimTemplate: {
  spec: {accessModes: [ReadWriteOnce], storageClassName: missing, resources: {requests: {storage: 1Gi}}}}}}]`)
	r.await(refused, "{.status.conditions[*].reason}", "FailedCreate")
}

func (r *round) customKind() {
	r.outside = append(r.outside, scene.NewCRD(r.T, r.c, r.name+".example.com", "Widget"))
	owner := scene.ConfigMap(r.T, r.c, r.name, "owner-"+r.name)
	widget := scene.Named(r.T, r.c, r.name, r.name+".example.com/v1", "Widget", "owned", scene.OwnedBy(owner.Ref()))
	scene.Named(r.T, r.c, r.name, r.name+".example.com/v1", "Widget", "kept")
	quota := r.create(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: $}, spec: {hard: {pods: 50, count/widgets.$.example.com: 5}}}`)
	owner.Delete(r.T, scene.Background)
	lab.Eventually(r.T, "the custom object is collected", widget.Gone)
	r.await(quota, fmt.Sprintf(`{.status.used.count/widgets\.%s\.example\.com}`, r.name), "1")
}

func (r *round) identities() {
	request := scene.Ask(scene.ClientSigner, pkix.Name{CommonName: r.name}, scene.ClientUsages).Approved(r.T, r.c)
	request.Issued(r.T, r.c.CA.Cert)
	r.outside = append(r.outside, request.Object)
	r.create(`{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, metadata: {name: $, annotations: {kubernetes.io/service-account.name: default}}}`)
	const role = "apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole"
	r.createOutside(`{` + role + `, metadata: {name: part-$, labels: {part-of: $}}, rules: [{apiGroups: [$.example.com], resources: [widgets], verbs: [get]}]}`)
	whole := r.createOutside(`{` + role + `, metadata: {name: $}, aggregationRule: {clusterRoleSelectors: [{matchLabels: {part-of: $}}]}}`)
	r.await(whole, "{.rules[*].resources[*]}", "widgets")
}
