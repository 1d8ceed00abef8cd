package cluster

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// A cache that has to list again never shows what came and went in the meantime, and a stalled watch stands for that here.
// Each loop is held back by something that only the API server knows of, which then goes with no event to wake the loop.
func TestLoopsAskAgainAboutWhatNoCacheShowsBeyondUpstreamSince134(t *testing.T) {
	s := private(t)
	proxy := s.NewProxy()
	s.Manage(t, proxy.Flag(), "--node-monitor-grace-period=1h",
		"--controllers=serviceaccount,job,cronjob,daemonset,nodelifecycle,resourceclaim-controller,service-cidr-controller")
	s = s.in(s.Namespace(t))
	const unscheduled = "schedulerName: nobody, "
	const jobSpec = "{suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}"

	s.Nodes.Add("flapping", nil)
	s.Nodes.SetCondition("flapping", corev1.NodeReady, corev1.ConditionUnknown)
	s.await("node/flapping", `{.spec.taints[?(@.effect=="NoSchedule")].key}`, corev1.TaintNodeUnreachable)
	s.create("servicecidr/extra", `spec: {cidrs: ["fd00:97::/120"]}`)
	s.await("servicecidr/extra", finalizers, "networking.k8s.io/service-cidr-finalizer")
	scene.Create(t, s.Cluster, s.ns, `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent},
		spec: {selector: {matchLabels: {app: agent}}, template: {%s}}}`, pod{app: "agent", node: "-", spec: "nodeSelector: {suits: none}"})
	s.create("cronjob/nightly", `spec: {schedule: "@daily", suspend: true, jobTemplate: {spec: `+jobSpec+"}}")
	s.pod("gpu", pod{node: "-", spec: unscheduled + "resourceClaims: [{name: card, resourceClaimTemplateName: gpu}]"})
	s.create("job/control", "spec: "+jobSpec)
	s.await("job/control", condition("Suspended"), "True JobSuspended")
	s.awaitStorageEvent("gpu", "FailedResourceClaimCreation")

	for _, resource := range []string{"nodes", "jobs", "resourceclaims", "ipaddresses"} {
		scene.Stall(t, proxy, resource)
	}
	since := time.Now()
	controlledBy := func(apiVersion, kind, name, ref string) string {
		return scene.OwnedBy("{apiVersion: " + apiVersion + ", kind: " + kind + ", name: " + name + ", controller: true, uid: " + s.read(ref, uid) + "}")
	}
	s.Nodes.SetCondition("flapping", corev1.NodeReady, corev1.ConditionTrue)
	s.pod("ready", pod{node: "flapping", image: lab.ImageManual})
	s.running("ready", true)
	s.create("node/brief", "spec: {}")
	s.pod("pinned", pod{app: "agent", node: "-", spec: unscheduled + `affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
		{nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [brief]}]}]}}}`})
	s.create("job/brief", "spec: "+jobSpec)
	s.pod("tracked", pod{meta: "finalizers: [batch.kubernetes.io/job-tracking], " + controlledBy("batch/v1", "Job", "brief", "job/brief")})
	s.create("job/run", "spec: "+jobSpec)
	s.patch("cronjob/nightly", "status: {active: [{name: run, uid: "+s.read("job/run", uid)+"}]}", "status")
	s.create("claim/brief", "metadata: {"+controlledBy("v1", "Pod", "gpu", "pod/gpu")+"}, spec: {"+oneDevice+"}")
	s.patch("pod/gpu", "status: {resourceClaimStatuses: [{name: card, resourceClaimName: brief}]}", "status")
	for _, object := range []string{"nodes/flapping", "nodes/brief", "jobs/brief", "jobs/run", "resourceclaims/brief"} {
		lab.Eventually(t, "the manager asks about "+object, func() error {
			return lab.Want(slices.ContainsFunc(s.Requests(since), func(r lab.Request) bool {
				return !r.IsWrite() && r.ObjectRef.Resource+"/"+r.ObjectRef.Name == object
			}), "no such request")
		})
	}
	s.create("claimtemplate/gpu", "spec: {metadata: {labels: {made: anew}}, spec: {"+oneDevice+"}}")
	lab.Eventually(t, "a Service can take an address from the range", func() error {
		return s.tryCreate("svc/brief", `spec: {clusterIP: "fd00:97::10", ipFamilies: [IPv6], ports: [{port: 80}]}`)
	})
	s.remove("servicecidr/extra")
	s.await("servicecidr/extra", condition("Ready"), "False Terminating")

	const podReady = `{.status.conditions[?(@.type=="Ready")].status}`
	state := func(ready, pinned, tracked, active, held string, claims int) func() error {
		return lab.All(
			s.is("pod/ready", podReady, ready), s.is("pod/pinned", "{.kind}", pinned), s.is("pod/tracked", finalizers, tracked),
			s.is("cronjob/nightly", "{.status.active[*].name}", active), s.is("servicecidr/extra", "{.kind}", held),
			func() error {
				return lab.Want(len(s.list("claim", "made=anew")) == claims, "another number of new claims")
			})
	}
	lab.Stays(t, lab.Quiet, "the loops hold back", state("True", "Pod", "batch.kubernetes.io/job-tracking", "run", "ServiceCIDR", 0))

	s.Nodes.SetCondition("flapping", corev1.NodeReady, corev1.ConditionUnknown)
	for _, ref := range []string{"node/brief", "claim/brief", "svc/brief"} {
		s.remove(ref)
	}
	s.Do(t, s.ns, "delete", "job/brief", "job/run") // kubectl leaves them no orphan finalizer
	lab.Within(t, 2*lab.Patience, "the loops go on", state("False", "absent", "", "", "absent", 1))
}
