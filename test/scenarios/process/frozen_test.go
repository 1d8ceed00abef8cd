package process

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// frozenFor is how long each loop's requests are counted, from its first one.
const frozenFor = time.Minute

// busyAccounts are the accounts of the loops for which fillWithWork leaves something to write. The token loop uses the manager's own.
var busyAccounts = []string{
	"cronjob-controller", "daemon-set-controller", "deployment-controller", "disruption-controller", "endpoint-controller",
	"endpointslice-controller", "endpointslicemirroring-controller", "ephemeral-volume-controller", "generic-garbage-collector",
	"horizontal-pod-autoscaler", "job-controller", "kube-controller-manager", "namespace-controller", "persistent-volume-binder",
	"pod-garbage-collector", "pvc-protection-controller", "replicaset-controller", "replication-controller", "resourcequota-controller",
	"root-ca-cert-publisher", "service-account-controller", "statefulset-controller", "ttl-after-finished-controller",
}

// Since no write succeeds, neither manager changes what the other sees. So both run at once, on the same objects and under the same load.
func TestNoLoopAsksMoreOfAFrozenNamespace(t *testing.T) {
	lab.Slow(t)
	lab.BeyondUpstream(t)
	lab.NeedsUpstream(t)
	c := group(t)
	c.Nodes.Add("node-0", nil)
	ns, doomed := c.BareNamespace(t), c.BareNamespace(t)
	fillWithWork(t, c, ns)
	scene.ConfigMap(t, c, doomed, "content")
	scene.Lookup(t, c, "", "namespaces", doomed).Delete(t, scene.Background)
	c.Admit(&lab.Webhook{
		Namespaces: []string{ns, doomed}, Operation: registrationv1.OperationAll, Resource: "*/*", TimeoutSeconds: 30, Review: lab.Deny,
	})
	c.Manage(t)
	c.ManageWith(t, lab.Upstream())

	var ours, theirs map[string]*spell
	lab.Within(t, lab.Startup+frozenFor, "each loop has been refused for a minute", func() error {
		ours, theirs = spells(c, ns, doomed)
		for _, account := range busyAccounts {
			if !ours[account].over() || !theirs[account].over() {
				return fmt.Errorf("saw of %s %v from minikcm, and %v from upstream", account, ours[account], theirs[account])
			}
		}
		return nil
	})
	for _, account := range slices.Sorted(maps.Keys(ours)) {
		report := t.Logf
		if ours[account].total() > theirs[account].total() {
			report = t.Errorf
		}
		report("%s: minikcm sent %v, and upstream %v", account, ours[account], theirs[account])
	}
}

// A spell is what one account has asked in the first frozenFor of its requests.
type spell struct {
	began   time.Time
	refused bool
	counts  map[string]int // by verb and resource
}

func spells(c *lab.Cluster, ns, doomed string) (ours, theirs map[string]*spell) {
	ours, theirs = map[string]*spell{}, map[string]*spell{}
	for _, r := range c.Requests(time.Time{}) {
		if r.ObjectRef.Namespace != ns && r.ObjectRef.Namespace != doomed {
			continue
		}
		byAccount := theirs
		if strings.Contains(r.UserAgent, "minikcm/") {
			byAccount = ours
		}
		account := r.User.Username[strings.LastIndex(r.User.Username, ":")+1:]
		if r.ObjectRef.Namespace == doomed && account == "kube-controller-manager" {
			account = "namespace-controller" // minikcm's namespace loop lists under the manager's own identity.
		}
		if byAccount[account] == nil {
			byAccount[account] = &spell{began: r.StageTimestamp, counts: map[string]int{}}
		}
		if s := byAccount[account]; r.StageTimestamp.Sub(s.began) < frozenFor {
			s.counts[strings.TrimSuffix(r.Verb+" "+r.ObjectRef.Resource+"/"+r.ObjectRef.Subresource, "/")]++
			s.refused = s.refused || r.ResponseStatus.Code == http.StatusForbidden
		}
	}
	return ours, theirs
}

func (s *spell) over() bool { return s != nil && s.refused && time.Since(s.began) > frozenFor }

func (s *spell) total() (n int) {
	if s != nil {
		for _, count := range s.counts {
			n += count
		}
	}
	return n
}

func (s *spell) String() string {
	if s == nil {
		return "no request"
	}
	return fmt.Sprintf("%d requests %s", s.total(), strings.TrimPrefix(fmt.Sprint(s.counts), "map"))
}

// fillWithWork gives each loop something to write in a namespace that no manager has seen yet.
func fillWithWork(t *testing.T, c *lab.Cluster, ns string) {
	add := func(format string, args ...any) scene.Object { return scene.Create(t, c, ns, format, args...) }
	const account = "serviceAccountName: app"
	template := func(app, spec string) string {
		return fmt.Sprintf("{metadata: {labels: {app: %s}}, spec: {containers: [{name: app, image: app}], %s, %s}}", app, account, spec)
	}
	const claimSpec = "{accessModes: [ReadWriteOnce], storageClassName: %s, resources: {requests: {storage: 1Gi}}}"
	once := template("batch", "restartPolicy: Never")

	scene.Named(t, c, ns, "v1", "ServiceAccount", "app")
	add("{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, metadata: {name: token, annotations: {%s: app}}}",
		corev1.ServiceAccountNameKey)
	scene.ConfigMap(t, c, ns, "garbage", scene.OwnedBy("{apiVersion: v1, kind: ConfigMap, name: absent, uid: absent}"))

	for _, kind := range []string{"Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"} {
		name := strings.ToLower(kind)
		add("{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {selector: {matchLabels: {app: %[2]s}}, template: %s}}",
			kind, name, template(name, ""))
	}
	add("{apiVersion: v1, kind: ReplicationController, metadata: {name: old}, spec: {template: %s}}", template("old", ""))
	add("{apiVersion: batch/v1, kind: Job, metadata: {name: batch}, spec: {template: %s}}", once)
	finished := add("{apiVersion: batch/v1, kind: Job, metadata: {name: finished}, spec: {ttlSecondsAfterFinished: 0, template: %s}}", once)
	scene.Edit(t, finished, func(job *batchv1.Job) {
		now := metav1.Now()
		job.Status = batchv1.JobStatus{StartTime: &now, CompletionTime: &now, Succeeded: 1}
		for _, kind := range []batchv1.JobConditionType{batchv1.JobSuccessCriteriaMet, batchv1.JobComplete} {
			job.Status.Conditions = append(job.Status.Conditions, batchv1.JobCondition{Type: kind, Status: "True", LastTransitionTime: now})
		}
	}, "status")
	// Its last run lies more than a year back, so one run is due at once, and no other falls due meanwhile.
	yearly := add(`{apiVersion: batch/v1, kind: CronJob, metadata: {name: yearly},
		spec: {schedule: "@yearly", jobTemplate: {spec: {template: %s}}}}`, once)
	scene.Edit(t, yearly, func(cron *batchv1.CronJob) {
		cron.Status.LastScheduleTime = ptr.To(metav1.NewTime(time.Now().AddDate(-1, 0, -1)))
	}, "status")

	scene.NewPod(t, c, ns, "web", "app", "labels: {app: web}", "nodeName: node-0, "+account)
	scene.NewPod(t, c, ns, "unbound", "app", scene.Pinned, account).Delete(t, scene.Background)
	add("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}")
	add("{apiVersion: v1, kind: Service, metadata: {name: outside}, spec: {ports: [{port: 80}]}}")
	lab.OK(c.Client.CoreV1().Endpoints(ns).Create(t.Context(), &corev1.Endpoints{
		ObjectMeta: metav1.ObjectMeta{Name: "outside"},
		Subsets:    []corev1.EndpointSubset{{Addresses: []corev1.EndpointAddress{{IP: "192.0.2.1"}}, Ports: []corev1.EndpointPort{{Port: 80}}}},
	}, create))(t)
	add("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}")
	add(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
		spec: {minReplicas: 2, maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: deployment}}}`)
	add(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: ingresses}, spec: {hard: {count/ingresses.networking.k8s.io: "1"}}}`)

	scene.Create(t, c, "", `{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk},
		spec: {accessModes: [ReadWriteOnce], storageClassName: local, capacity: {storage: 1Gi}, hostPath: {path: /disk}}}`)
	add("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: fits}, spec: "+claimSpec+"}", "local")
	add("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: unused}, spec: "+claimSpec+"}", "none").Delete(t, scene.Background)
	scene.NewPod(t, c, ns, "scratch", "app", "",
		fmt.Sprintf("volumes: [{name: scratch, ephemeral: {volumeClaimTemplate: {spec: "+claimSpec+"}}}], %s", "none", account))
}
