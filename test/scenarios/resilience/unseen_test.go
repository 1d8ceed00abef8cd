package resilience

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
func TestLoopsAskAgainAboutWhatNoCacheShows(t *testing.T) {
	lab.BeyondUpstream(t)
	lab.Since(t, 34)
	s := scene.PrivateWithNode(t)
	proxy := s.NewProxy()
	s.Manage(t, proxy.Flag(), "--node-monitor-grace-period=1h",
		"--controllers=serviceaccount,job,cronjob,daemonset,nodelifecycle,resourceclaim-controller,service-cidr-controller")
	s = s.In(s.Namespace(t))
	const unscheduled = "schedulerName: nobody, "
	const jobSpec = "{suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}"

	s.Nodes.Add("flapping", nil)
	s.Nodes.SetCondition("flapping", corev1.NodeReady, corev1.ConditionUnknown)
	s.Await("node/flapping", `{.spec.taints[?(@.effect=="NoSchedule")].key}`, corev1.TaintNodeUnreachable)
	s.Create("servicecidr/extra", `spec: {cidrs: ["fd00:97::/120"]}`)
	s.Await("servicecidr/extra", scene.Finalizers, "networking.k8s.io/service-cidr-finalizer")
	scene.Create(t, s.Cluster, s.NS, `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent},
		spec: {selector: {matchLabels: {app: agent}}, template: {%s}}}`, scene.PodBody{App: "agent", Node: "-", Spec: "nodeSelector: {suits: none}"})
	s.Create("cronjob/nightly", `spec: {schedule: "@daily", suspend: true, jobTemplate: {spec: `+jobSpec+"}}")
	s.AddPod("gpu", scene.PodBody{Node: "-", Spec: unscheduled + "resourceClaims: [{name: card, resourceClaimTemplateName: gpu}]"})
	s.Create("job/control", "spec: "+jobSpec)
	s.Await("job/control", scene.Condition("Suspended"), "True JobSuspended")
	s.AwaitEvent("gpu", "FailedResourceClaimCreation")

	for _, resource := range []string{"nodes", "jobs", "resourceclaims", "ipaddresses"} {
		scene.Stall(t, proxy, resource)
	}
	since := time.Now()
	controlledBy := func(apiVersion, kind, name, ref string) string {
		return scene.OwnedBy("{apiVersion: " + apiVersion + ", kind: " + kind + ", name: " + name + ", controller: true, uid: " + s.Read(ref, scene.UID) + "}")
	}
	s.Nodes.SetCondition("flapping", corev1.NodeReady, corev1.ConditionTrue)
	s.AddPod("ready", scene.PodBody{Node: "flapping", Image: lab.ImageManual})
	s.Report("ready", true)
	s.Create("node/brief", "spec: {}")
	s.AddPod("pinned", scene.PodBody{App: "agent", Node: "-", Spec: unscheduled + `affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
		{nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [brief]}]}]}}}`})
	s.Create("job/brief", "spec: "+jobSpec)
	s.AddPod("tracked", scene.PodBody{Meta: "finalizers: [batch.kubernetes.io/job-tracking], " + controlledBy("batch/v1", "Job", "brief",
		"job/brief")})
	s.Create("job/run", "spec: "+jobSpec)
	s.Patch("cronjob/nightly", "status: {active: [{name: run, uid: "+s.Read("job/run", scene.UID)+"}]}", "status")
	s.Create("claim/brief", "metadata: {"+controlledBy("v1", "Pod", "gpu", "pod/gpu")+"}, spec: {"+scene.OneDevice+"}")
	s.Patch("pod/gpu", "status: {resourceClaimStatuses: [{name: card, resourceClaimName: brief}]}", "status")
	for _, object := range []string{"nodes/flapping", "nodes/brief", "jobs/brief", "jobs/run", "resourceclaims/brief"} {
		lab.Eventually(t, "the manager asks about "+object, func() error {
			return lab.Want(slices.ContainsFunc(s.Requests(since), func(r lab.Request) bool {
				return !r.IsWrite() && r.ObjectRef.Resource+"/"+r.ObjectRef.Name == object
			}), "no such request")
		})
	}
	s.Create("claimtemplate/gpu", "spec: {metadata: {labels: {made: anew}}, spec: {"+scene.OneDevice+"}}")
	lab.Eventually(t, "a Service can take an address from the range", func() error {
		return s.TryCreate("svc/brief", `spec: {clusterIP: "fd00:97::10", ipFamilies: [IPv6], ports: [{port: 80}]}`)
	})
	s.Delete("servicecidr/extra")
	s.Await("servicecidr/extra", scene.Condition("Ready"), "False Terminating")

	const podReady = `{.status.conditions[?(@.type=="Ready")].status}`
	state := func(ready, pinned, tracked, active, held string, claims int) func() error {
		return lab.All(
			s.Shows("pod/ready", podReady, ready), s.Shows("pod/pinned", "{.kind}", pinned), s.Shows("pod/tracked", scene.Finalizers, tracked),
			s.Shows("cronjob/nightly", "{.status.active[*].name}", active), s.Shows("servicecidr/extra", "{.kind}", held),
			func() error {
				return lab.Want(len(s.List("claim", "made=anew")) == claims, "another number of new claims")
			})
	}
	lab.Stays(t, lab.Quiet, "the loops hold back", state("True", "Pod", "batch.kubernetes.io/job-tracking", "run", "ServiceCIDR", 0))

	s.Nodes.SetCondition("flapping", corev1.NodeReady, corev1.ConditionUnknown)
	for _, ref := range []string{"node/brief", "claim/brief", "svc/brief"} {
		s.Delete(ref)
	}
	s.Do("delete", "job/brief", "job/run") // kubectl leaves them no orphan finalizer
	lab.Within(t, 2*lab.Patience, "the loops go on", state("False", "absent", "", "", "absent", 1))
}
