package inspect

import (
	"crypto/x509/pkix"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

const pinned, blocking = "finalizers: [example.com/pin]", "blockOwnerDeletion: true"

func TestExplainNamesTheCause(t *testing.T) {
	lab.BeyondUpstream(t)
	c := scene.Private(t)
	c.StartScheduler()
	c.Nodes.AddThree()
	manager := c.Manage(t, "--leader-elect=true", "--leader-elect-lease-duration=120s", "--leader-elect-renew-deadline=100s")
	r := newReader(t, c)
	in := func(name string, scenario func(t *testing.T, ns string)) {
		t.Run(name, func(t *testing.T) { scenario(t, c.Namespace(t)) })
	}
	create := func(t *testing.T, ns, yaml string) scene.Object { return scene.Create(t, c, ns, "%s", yaml) }

	in("a namespace", func(t *testing.T, ns string) {
		scene.ConfigMap(t, c, ns, "held", pinned)
		scene.Lookup(t, c, "", "namespaces", ns).Delete(t, scene.Background)
		r.explains(t, "default", "ns/"+ns, "configmaps", "configmap/held", "example.com/pin")
		lab.Must(t, r.says("status --manager "+manager.URL+" --insecure-skip-tls-verify", 0,
			" leads", "minikcm explain namespace/"+ns, "LAST PASS", "namespace-controller")())
	})

	in("an owner, its many dependents and a cycle", func(t *testing.T, ns string) {
		owner := scene.ConfigMap(t, c, ns, "owner")
		for i := range 40 {
			scene.ConfigMap(t, c, ns, fmt.Sprint("child-", i), pinned, scene.OwnedBy(owner.Ref(blocking)))
		}
		child := scene.Lookup(t, c, ns, "configmaps", "child-0")
		owner.Patch(t, "metadata: {%s}", scene.OwnedBy(child.Ref(blocking)))
		owner.Delete(t, scene.Foreground)
		r.explains(t, ns, "cm/owner", "foreground", "configmap/child-1", "example.com/pin", "more")
		if output, _ := r.run("explain", "configmap", "owner", "-n", ns); strings.Count(output, "\n") > 30 {
			t.Errorf("the answer is long:\n%s", output)
		}
	})

	in("workloads under a quota", func(t *testing.T, ns string) {
		create(t, ns, `{apiVersion: v1, kind: ResourceQuota, metadata: {name: tight}, spec: {hard: {pods: "0"}}}`)
		lab.Eventually(t, "the quota is counted", func() error {
			return lab.Want(strings.Contains(c.Do(t, ns, "get", "quota", "tight"), "0/0"), "no usage")
		})
		for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet", "Job"} {
			create(t, ns, workload(kind, strings.ToLower(kind), "web", "", ""))
		}
		for _, kind := range []string{"deployment", "statefulset", "daemonset", "job"} {
			r.explains(t, ns, kind+"/"+kind, "exceeded quota: tight")
		}
	})

	in("workloads whose pods do not come up", func(t *testing.T, ns string) {
		create(t, ns, workload("Deployment", "unready", lab.ImageNeverReady, "", ""))
		create(t, ns, workload("StatefulSet", "unplaced", "web", "", "schedulerName: nobody"))
		create(t, ns, workload("Deployment", "paused", "web", "paused: true", ""))
		create(t, ns, workload("Job", "failing", "lab/exit:1", "", ""))
		create(t, ns, workload("Job", "held", "web", "suspend: true", ""))
		r.explains(t, ns, "deploy/unready", "replicaset/unready-", "pod/unready-", "not ready")
		r.explains(t, ns, "sts/unplaced", "pod/unplaced-0", "scheduler nobody")
		r.explains(t, ns, "deployments.apps/paused", "paused", "rollout resume")
		r.explains(t, ns, "job/failing", "backing off", "pod/failing-", "failed")
		r.explains(t, ns, "job/held", "suspended")
	})

	in("Services", func(t *testing.T, ns string) {
		scene.NewPod(t, c, ns, "web", "web", "labels: {app: web, tier: front}", "nodeName: node-0")
		scene.NewPod(t, c, ns, "db", lab.ImageNeverReady, "labels: {app: db}", "nodeName: node-0")
		for name, spec := range map[string]string{
			"typo": "selector: {app: web, tier: frnt}, ports: [{port: 80}]", "unready": "selector: {app: db}, ports: [{port: 80}]",
			"port": "selector: {app: web}, ports: [{port: 80, targetPort: http}]",
		} {
			scene.Create(t, c, ns, "{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {%s}}", name, spec)
		}
		r.explains(t, ns, "svc/typo", "app=web,tier=frnt", "web nearly matches", "tier=front")
		r.explains(t, ns, "svc/unready", "pod/db", "not ready")
		r.explains(t, ns, "svc/port", `port named "http"`)
	})

	in("a node", func(t *testing.T, ns string) {
		c.Nodes.Add("ill", nil)
		scene.NewPod(t, c, ns, "tenant", "web", "", "nodeName: ill")
		c.Nodes.SetCondition("ill", corev1.NodeReady, corev1.ConditionFalse)
		r.explains(t, ns, "no/ill", "last heartbeat", "nodes are unhealthy", "evict the pod "+ns+"/tenant in ")
		lab.Eventually(t, "the plan has the eviction",
			r.says("plan -n "+ns+" --controllers=taint-eviction-controller", 0, "Due later", "pod/tenant"))
	})

	in("a claim, a budget, an autoscaler and a CronJob", func(t *testing.T, ns string) {
		create(t, "", `{apiVersion: v1, kind: PersistentVolume, metadata: {name: small},
  spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], csi: {driver: example.com, volumeHandle: small}}}`)
		create(t, ns, `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: big}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}}`)
		create(t, ns, workload("Deployment", "web", lab.ImageNeverReady, "", ""))
		create(t, ns, `{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}`)
		create(t, ns, `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
  spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`)
		create(t, ns, `{apiVersion: batch/v1, kind: CronJob, metadata: {name: yearly}, spec: {schedule: "0 0 1 1 *", timeZone: UTC,
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: web}]}}}}}}`)
		r.explains(t, ns, "pvc/big", "small", "1Gi")
		r.explains(t, ns, "pdb/web", "allows no", "pod/web-")
		r.explains(t, ns, "hpa/web", "FailedGetResourceMetric")
		r.explains(t, ns, "cj/yearly", "next run", "-01-01T00:00:00Z")
	})

	in("certificate requests", func(t *testing.T, ns string) {
		usages, person := scene.ClientUsages, pkix.Name{CommonName: "builder"}
		pending := scene.Ask(scene.ClientSigner, person, usages).Submit(t, c, c.Client)
		foreign := scene.Ask("example.com/signer", person, usages).Approved(t, c)
		r.explains(t, ns, "csr/"+pending.GetName(), "never approved automatically", "kubectl certificate approve")
		r.explains(t, ns, "csr/"+foreign.GetName(), "example.com/signer is not built in")
	})

	in("bad input", func(t *testing.T, ns string) {
		create(t, ns, workload("Deployment", "shop", lab.ImageManual, "", ""))
		lab.Eventually(t, "there is a pod", func() error { return lab.Want(len(scene.ListPods(t, c, ns, "")) == 1, "none") })
		scene.Edit(t, scene.Lookup(t, c, ns, "pods", scene.ListPods(t, c, ns, "")[0].Name), func(p *corev1.Pod) {
			p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse, Message: "\x1b[2J\a\u009b"}}
		}, "status")
		r.explains(t, ns, "deploy/shop", `\x1b[2J`)
		stranger := reader{c, c.Kubeconfig("stranger.conf", c.Addr(), "stranger")}
		c.Do(t, ns, "create", "rolebinding", "stranger", "--clusterrole=view", "--user=stranger")
		lab.Eventually(t, "each gets its answer", lab.All(
			r.says("explain deploy/shop -o json -n "+ns, 0, `"reasons"`, `\u009b`),
			r.says("explain deploymnet/shop", 1, "did you mean deployment?"),
			r.says("explain deploy/shopp -n "+ns, 1, "did you mean shop?"),
			r.says("__complete explain -n "+ns+" deploy/", 0, "deploy/shop"),
			r.says(fmt.Sprint("status --master=https://127.0.0.1:", lab.FreePort()), 1, "cannot reach the API server"),
			stranger.says("explain deploy/shop -n "+ns, 0, "pod/shop-", "may not list", "nodes"),
			stranger.says("plan", 1, "may not list"),
		))
	})

	in("a namespace behind an API that is down", func(t *testing.T, ns string) {
		create(t, "", `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.broken.example.com},
  spec: {group: broken.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 100, service: {namespace: default, name: missing}}}`)
		scene.Lookup(t, c, "", "namespaces", ns).Delete(t, scene.Background)
		r.explains(t, ns, "namespace/"+ns, "broken.example.com/v1 does not answer")
	})
}
