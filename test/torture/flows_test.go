package torture

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	certv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
	"github.com/minikcm/minikcm/test/torture/witness"
)

var flows = []flow{
	{name: "rollout", prepare: rollout},
	{name: "recreate", prepare: recreate},
	{name: "statefulset", prepare: statefulSetUpdate},
	{name: "second-thoughts", prepare: secondThoughts, racy: true, pivot: 1},
	{name: "daemonset", prepare: daemonSetUpdate},
	{name: "job", prepare: jobAccounting},
	{name: "indexed-job", prepare: indexedJob},
	{name: "foreground", prepare: foregroundDeletion},
	{name: "orphan", prepare: orphanDeletion},
	{name: "young-owner", prepare: youngOwner},
	{name: "namesake", prepare: namesake, racy: true},
	{name: "late-stray", prepare: lateStray, racy: true},
	{name: "namespace", prepare: namespaceDeletion, racy: true},
	{name: "binding", prepare: binding},
	{name: "provisioning", prepare: provisioning},
	{name: "protection", prepare: protection},
	{name: "attachment", prepare: attachment},
	{name: "late-mount", prepare: lateMount},
	{name: "ranges", prepare: rangeAllocation},
	{name: "eviction", prepare: eviction},
	{name: "node-failure", prepare: nodeFailure, patient: true},
	{name: "signing", prepare: signing},
}

func rollout(tr *trial) func() {
	web := tr.workload("Deployment", "web", template("web", "v1", sharedNode, ""), "replicas: 3, strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 1}}")
	tr.service("web", "web")
	tr.awaitPods(3)
	tr.require(func(v view) error {
		return lab.Want(len(pods(v, serving)) >= 2, "only %d pods serve", len(pods(v, serving)))
	})
	return func() {
		setImage(tr.t, web, "v2")
		tr.awaitPods(3, of("v2"))
	}
}

func recreate(tr *trial) func() {
	web := tr.workload("Deployment", "web", template("web", "v1", sharedNode, ""), "replicas: 2, revisionHistoryLimit: 0, strategy: {type: Recreate}")
	tr.awaitPods(2)
	tr.require(func(v view) error {
		return lab.Want(len(pods(v, of("v1"), witness.Running)) == 0 || len(pods(v, of("v2"))) == 0, "both versions at once")
	})
	return func() {
		setImage(tr.t, web, "v2")
		tr.awaitPods(2, of("v2"))
	}
}

const claimTemplate = "volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], storageClassName: none, resources: {requests: {storage: 1Gi}}}}]"

func statefulSetUpdate(tr *trial) func() {
	db := tr.workload("StatefulSet", "db", template("db", "v1", sharedNode, ""), "replicas: 3, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}, "+claimTemplate)
	tr.awaitPods(3)
	return func() {
		lift := tr.require(func(v view) error { return lab.Want(len(pods(v, serving)) >= 2, "two pods down at once") })
		setImage(tr.t, db, "v2")
		tr.awaitPods(3, of("v2"))
		lift()
		db.Patch(tr.t, "spec: {replicas: 2}")
		tr.awaitPods(2)
		tr.await("the third claim is gone", func(v view) bool { return len(witness.All[*corev1.PersistentVolumeClaim](v)) == 2 })
	}
}

// A manager that knows nothing of the pod it has just made takes the first pod for the last, and deletes it out of turn.
func secondThoughts(tr *trial) func() {
	db := tr.workload("StatefulSet", "db", template("db", "v1", sharedNode, ""), "replicas: 1")
	tr.awaitPods(1)
	return func() {
		db.Patch(tr.t, "spec: {replicas: 2}")
		tr.awaitPods(2)
		second := witness.Find[*corev1.Pod](tr.view(), "db-1").UID
		tr.require(func(v view) error {
			left := pods(v, func(p *corev1.Pod) bool { return p.UID == second })
			return lab.Want(len(left) == 0 || len(pods(v, living, func(p *corev1.Pod) bool { return p.Name == "db-0" })) == 1, "db-0 deleted before db-1 had gone")
		})
		db.Patch(tr.t, "spec: {replicas: 0}")
		tr.awaitPods(0)
	}
}

func daemonSetUpdate(tr *trial) func() {
	tr.addNode("a")
	tr.addNode("b")
	agent := tr.workload("DaemonSet", "agent", template("agent", "v1", "", "nodeSelector: {topology.kubernetes.io/zone: $T}"), "")
	tr.awaitPods(2)
	tr.require(func(v view) error { return lab.Want(len(pods(v, serving)) >= 1, "both pods down at once") })
	return func() {
		setImage(tr.t, agent, "v2")
		tr.awaitPods(2, of("v2"))
	}
}

func (tr *trial) job(name, image, spec string) scene.Object {
	return tr.create("{apiVersion: batch/v1, kind: Job, metadata: {name: %s}, spec: {template: %s, %s}}", name, template(name, image, sharedNode, "restartPolicy: Never"), spec)
}

func ended(v view, name string) bool {
	job := witness.Find[*batchv1.Job](v, name)
	return job != nil && slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed
	})
}

// Each pod is deleted as soon as it has succeeded, so nothing but the Job's own books says that it ran.
func jobAccounting(tr *trial) func() {
	return func() {
		tr.job("sum", "lab/exit:0", "completions: 4, parallelism: 2")
		tr.await("the Job is complete, and its pods are gone", func(v view) bool {
			if !tr.script.quiet(0) { // A create that lands after its namesake has come and gone is one of the known limits.
				return false
			}
			for _, pod := range pods(v, living, func(p *corev1.Pod) bool { return p.Status.Phase == corev1.PodSucceeded }) {
				_ = tr.Client.CoreV1().Pods(tr.name).Delete(tr.t.Context(), pod.Name, metav1.DeleteOptions{})
			}
			return ended(v, "sum") && len(pods(v)) == 0
		})
	}
}

func indexedJob(tr *trial) func() {
	return func() {
		tr.job("doomed", "lab/exit:1", "completionMode: Indexed, completions: 3, parallelism: 2, backoffLimitPerIndex: 0")
		tr.await("the Job has failed", func(v view) bool { return ended(v, "doomed") })
	}
}

func foregroundDeletion(tr *trial) func() {
	web := tr.workload("Deployment", "web", template("web", "v1", sharedNode, ""), "replicas: 2")
	other := scene.ConfigMap(tr.t, tr.Cluster, tr.name, "other")
	tr.awaitPods(2)
	return func() {
		scene.ConfigMap(tr.t, tr.Cluster, tr.name, "shared", scene.OwnedBy(web.Ref(scene.Blocking), other.Ref()))
		scene.Named(tr.t, tr.Cluster, tr.name, "v1", "Secret", "newest", scene.OwnedBy(web.Ref(scene.Blocking)))
		web.Delete(tr.t, scene.Foreground)
		tr.await("the Deployment is gone", func(v view) bool { return witness.Find[*appsv1.Deployment](v, "web") == nil })
	}
}

// The orphans are then adopted by a new owner.
func orphanDeletion(tr *trial) func() {
	create := func() scene.Object {
		return tr.workload("ReplicaSet", "web", template("web", "v1", sharedNode, ""), "replicas: 2")
	}
	web := create()
	tr.awaitPods(2)
	for _, pod := range pods(tr.view()) {
		tr.require(func(v view) error {
			return lab.Want(len(pods(v, living, func(p *corev1.Pod) bool { return p.UID == pod.UID })) == 1, "the orphan %s deleted", pod.Name)
		})
	}
	return func() {
		scene.ConfigMap(tr.t, tr.Cluster, tr.name, "newest", scene.OwnedBy(web.Ref()))
		web.Delete(tr.t, scene.Orphan)
		tr.await("the ReplicaSet is gone", func(v view) bool { return witness.Find[*appsv1.ReplicaSet](v, "web") == nil })
		create()
		tr.awaitPods(2, func(p *corev1.Pod) bool { return len(p.OwnerReferences) == 1 })
	}
}

// A cache that lags has the dependents and not their owners, of which only one then goes.
func youngOwner(tr *trial) func() {
	return func() {
		stays, goes := scene.ConfigMap(tr.t, tr.Cluster, tr.name, "stays"), scene.ConfigMap(tr.t, tr.Cluster, tr.name, "goes")
		kept := scene.Named(tr.t, tr.Cluster, tr.name, "v1", "Secret", "kept", scene.OwnedBy(stays.Ref()))
		lost := scene.Named(tr.t, tr.Cluster, tr.name, "v1", "Secret", "lost", scene.OwnedBy(goes.Ref()))
		scene.Named(tr.t, tr.Cluster, tr.name, "v1", "ServiceAccount", "both", scene.OwnedBy(kept.Ref(), lost.Ref()))
		goes.Delete(tr.t, scene.Background)
		tr.await("one Secret is left", func(v view) bool { return len(witness.All[*corev1.Secret](v)) == 1 })
	}
}

// A cache that lags takes the user's new pod for the one that the ReplicaSet must delete.
func namesake(tr *trial) func() {
	old := scene.NewPod(tr.t, tr.Cluster, tr.name, "twin", "v1", "labels: {app: web}", "nodeName: "+sharedNode)
	web := tr.workload("ReplicaSet", "web", template("web", "v1", sharedNode, ""), "replicas: 1")
	tr.awaitPods(1, func(p *corev1.Pod) bool { return len(p.OwnerReferences) == 1 })
	return func() {
		old.ForceDelete(tr.t)
		scene.NewPod(tr.t, tr.Cluster, tr.name, "twin", "users", "", "nodeName: "+sharedNode)
		tr.require(usersPodLives)
		web.Patch(tr.t, "spec: {replicas: 0}")
		tr.awaitPods(1, of("users"))
	}
}

// A cache that lags has a ReplicaSet that has gone. If it adopted the user's pod, that would be collected.
func lateStray(tr *trial) func() {
	web := tr.workload("ReplicaSet", "web", template("web", "v1", sharedNode, ""), "replicas: 1")
	tr.awaitPods(1)
	return func() {
		web.Delete(tr.t, scene.Background)
		scene.NewPod(tr.t, tr.Cluster, tr.name, "stray", "users", "labels: {app: web}", "nodeName: "+sharedNode)
		tr.require(usersPodLives)
		tr.awaitPods(1, of("users"))
	}
}

func usersPodLives(v view) error {
	return lab.Want(len(pods(v, living, of("users"))) == 1, "the user's pod deleted")
}

func namespaceDeletion(tr *trial) func() {
	tr.workload("StatefulSet", "db", template("db", "v1", sharedNode, ""), "replicas: 1, "+claimTemplate)
	tr.service("db", "db")
	tr.awaitPods(1)
	return func() {
		scene.Named(tr.t, tr.Cluster, tr.name, "v1", "Secret", "newest")
		scene.Lookup(tr.t, tr.Cluster, "", "namespaces", tr.name).Delete(tr.t, scene.Background)
		tr.await("nothing is left", func(v view) bool { return len(v) == 0 })
	}
}

func rangeAllocation(tr *trial) func() {
	served := func(n int) {
		tr.await("each node has a range", func(v view) bool {
			return len(witness.All(v, func(n *corev1.Node) bool { return n.Spec.PodCIDR != "" && len(n.Spec.Taints) == 0 })) == n
		})
	}
	first := tr.addNode("a")
	served(1)
	return func() {
		tr.addNode("b")
		tr.Nodes.Silence(first.GetName())
		first.Delete(tr.t, scene.Background)
		tr.addNode("c")
		served(2)
	}
}

// onTwoNodes starts a ReplicaSet's two pods on the node a, and then adds b.
func onTwoNodes(tr *trial, spec string) (a, b scene.Object) {
	a = tr.addNode("a")
	tr.workload("ReplicaSet", "web", template("web", "v1", "", "nodeSelector: {topology.kubernetes.io/zone: $T}, "+spec), "replicas: 2")
	tr.awaitPods(2)
	b = tr.addNode("b")
	tr.await("both nodes are untainted", func(v view) bool {
		return len(witness.All(v, func(n *corev1.Node) bool { return len(n.Spec.Taints) == 0 })) == 2
	})
	return a, b
}

func eviction(tr *trial) func() {
	a, b := onTwoNodes(tr, "")
	scene.NewPod(tr.t, tr.Cluster, tr.name, "tolerant", "v1", "", "tolerations: [{operator: Exists}], nodeName: "+a.GetName())
	tr.awaitPods(3)
	return func() {
		a.Patch(tr.t, "spec: {taints: [{key: repair, effect: NoExecute}]}")
		tr.await("only the tolerant pod is left on the node", func(v view) bool {
			return len(pods(v, on(a.GetName()))) == 1 && len(pods(v, serving, on(b.GetName()))) == 2
		})
	}
}

const impatient = `tolerations: [{key: node.kubernetes.io/not-ready, effect: NoExecute, tolerationSeconds: 1},
	{key: node.kubernetes.io/unreachable, effect: NoExecute, tolerationSeconds: 1}]`

// The node's kubelet reports it unready and dies. Its pods are evicted, and removed once it is declared out of service.
func nodeFailure(tr *trial) func() {
	a, b := onTwoNodes(tr, impatient)
	return func() {
		tr.Nodes.Silence(a.GetName())
		tr.Nodes.SetCondition(a.GetName(), corev1.NodeReady, corev1.ConditionFalse)
		tr.await("the pods are replaced", func(v view) bool { return len(pods(v, serving, on(b.GetName()))) == 2 })
		scene.Edit(tr.t, a, func(n *corev1.Node) {
			n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeOutOfService, Effect: corev1.TaintEffectNoExecute})
		})
		tr.awaitPods(2, on(b.GetName()))
		a.Delete(tr.t, scene.Background)
	}
}

func signing(tr *trial) func() {
	tr.createGlobal(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: $T}, subjects: [{kind: User, name: "system:node:$T"}],
		roleRef: {kind: ClusterRole, name: "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient"}}`)
	config := rest.CopyConfig(tr.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: "system:node:" + tr.name, Groups: []string{"system:nodes"}}
	kubelet := lab.OK(kubernetes.NewForConfig(config))(tr.t)
	return func() {
		scene.Ask(scene.KubeletSigner, scene.NodeSubject(tr.name), scene.ClientUsages).Submit(tr.t, tr.Cluster, kubelet)
		tr.await("the request is signed", func(v view) bool {
			return len(witness.All(v, func(r *certv1.CertificateSigningRequest) bool { return len(r.Status.Certificate) > 0 })) == 1
		})
	}
}
