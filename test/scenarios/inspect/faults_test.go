package inspect

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// A stage is a scene whose faults are put to explain.
type stage struct {
	scene.Scene
	reader
	manager *lab.Manager
}

// names checks that explaining an object gives some phrases in their order.
func (s stage) names(object string, phrases ...string) {
	s.T.Helper()
	s.explains(s.T, s.NS, object, phrases...)
}

// omits checks that a command's output has none of some phrases.
func (s stage) omits(command string, phrases ...string) {
	s.T.Helper()
	output, _ := s.run(strings.Fields(command + " -n " + s.NS)...)
	for _, phrase := range phrases {
		lab.Must(s.T, lab.Want(!strings.Contains(output, phrase), "minikcm %s says %q:\n%s", command, phrase, output))
	}
}

func (s stage) add(yaml string) scene.Object { return scene.Create(s.T, s.Cluster, s.NS, "%s", yaml) }

// The kubelets are simulated, so the statuses and Events that a real one would report are written by the test.
func TestExplainNamesTheCommonFaults(t *testing.T) {
	lab.BeyondUpstream(t)
	c := scene.PrivateWithScheduler(t)
	manager := c.Manage(t, "--pod-eviction-timeout=100h",
		"--leader-elect=true", "--leader-elect-lease-duration=120s", "--leader-elect-renew-deadline=100s")
	r := newReader(t, c)
	// The last few harm the whole cluster.
	for _, fault := range []struct {
		name  string
		stage func(stage)
	}{
		{"an image cannot be pulled", badImage},
		{"a container keeps crashing", crashLoop},
		{"a container runs out of memory", outOfMemory},
		{"a volume cannot be mounted", failedMount},
		{"a readiness probe fails", failedProbe},
		{"no node has room", noRoom},
		{"a PVC names a class that does not exist", missingClass},
		{"a quota is used up", exceededQuota},
		{"pod security refuses the pods", refusedPods},
		{"a Job has failed", failedJob},
		{"every run of a CronJob fails", failingCronJob},
		{"a CronJob's schedule was edited", editedSchedule},
		{"a Service's selector has a typo", selectorTypo},
		{"a LoadBalancer has no address", noAddress},
		{"an autoscaler has no metrics", noMetrics},
		{"a StatefulSet is rolled back behind a broken pod", stuckRollback},
		{"a StatefulSet cannot adopt its revision", refusedAdoption},
		{"admission refuses to empty a namespace", refusedDeletion},
		{"a budget blocks a drain", blockedDrain},
		{"a zone is lost", lostZone},
		{"the reader lacks rights", missingRights},
		{"an APIService is dead", deadAPI},
		{"nobody leads", noLeader},
	} {
		t.Run(fault.name, func(t *testing.T) { fault.stage(stage{scene.Fresh(t, c), r, manager}) })
	}
}

// reports makes a Deployment whose one pod has the container state and the warnings, each a reason and a message, that are given.
func (s stage) reports(status corev1.ContainerStatus, warnings ...[2]string) {
	s.Apply(scene.Deployment("web", lab.ImageManual, "replicas: 1", "nodeName: node-0"))
	pod := s.AwaitActive("web", 1)[0]
	status.Name = pod.Spec.Containers[0].Name
	scene.Edit(s.T, scene.Lookup(s.T, s.Cluster, s.NS, "pods", pod.Name), func(p *corev1.Pod) {
		p.Status.ContainerStatuses = []corev1.ContainerStatus{status}
	}, "status")
	for i, warning := range warnings {
		s.add(fmt.Sprintf(`{apiVersion: v1, kind: Event, metadata: {name: warning-%d}, type: Warning, reason: %s, message: %q,
  involvedObject: {apiVersion: v1, kind: Pod, namespace: %s, name: %s, uid: %q}}`, i, warning[0], warning[1], s.NS, pod.Name, pod.UID))
	}
}

func waiting(reason string) corev1.ContainerStatus {
	return corev1.ContainerStatus{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}}
}

func restarting(reason string, code int32) corev1.ContainerStatus {
	status := waiting("CrashLoopBackOff")
	status.RestartCount = 3
	status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{Reason: reason, ExitCode: code, Message: "password=swordfish"}
	return status
}

func badImage(s stage) {
	s.reports(waiting("ImagePullBackOff"), [2]string{"Failed", "the registry has no tag v9"}, [2]string{"Failed", "Error: ImagePullBackOff"})
	s.names("deploy/web", "pod/web-", "ImagePullBackOff", "the registry has no tag v9")
}

func crashLoop(s stage) {
	s.reports(restarting("Error", 3))
	s.names("deploy/web", "pod/web-", "keeps ending", "exited with the code 3", "--previous")
	s.omits("explain deploy/web", "swordfish")
}

func outOfMemory(s stage) {
	s.reports(restarting("OOMKilled", 137))
	s.names("deploy/web", "pod/web-", "ran out of memory", "give it more memory")
}

func failedMount(s stage) {
	s.reports(waiting("ContainerCreating"), [2]string{"FailedMount", `secret "tls" not found`})
	s.names("deploy/web", "pod/web-", "ContainerCreating", `FailedMount: secret "tls" not found`)
}

func failedProbe(s stage) {
	running := corev1.ContainerStatus{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}
	s.reports(running, [2]string{"Unhealthy", "the readiness probe got a 503"})
	s.names("deploy/web", "pod/web-", "runs but is not ready", "got a 503")
}

func noRoom(s stage) {
	lab.NeedsScheduler(s.T)
	s.add(`{apiVersion: v1, kind: Pod, metadata: {name: huge},
  spec: {containers: [{name: app, image: web, resources: {requests: {cpu: "9000"}}}]}}`)
	s.names("pod/huge", "Insufficient cpu", "make room")
}

func missingClass(s stage) {
	s.AddBoundPVC("other", scene.Disk{})
	s.add(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {storageClassName: fsat, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	scene.NewPod(s.T, s.Cluster, s.NS, "db", lab.ImageManual, "", "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]")
	s.names("pod/db", "PVC data is not bound", "storage class fsat does not exist")
	s.omits("explain pod/db", "make room", "belongs to")
}

func exceededQuota(s stage) {
	s.add(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: tight}, spec: {hard: {pods: "1"}}}`)
	s.Await("resourcequota/tight", "{.status.used.pods}", "0")
	s.Apply(scene.Deployment("web", "web", "replicas: 2"))
	s.names("deploy/web", "exceeded quota: tight")
	s.Eventually("status names the Deployment", s.says("status -n "+s.NS, 0, "minikcm 0.", " leads", "explain deployment/web"))
	s.omits("status", "replicaset/")
}

func refusedPods(s stage) {
	s.Do("label", "namespace", s.NS, "pod-security.kubernetes.io/enforce=restricted")
	s.Eventually("admission has seen the label", func() error {
		_, err := s.Kubectl("", "run", "probe", "--image=web", "--dry-run=server", "-n", s.NS)
		return lab.Want(err != nil, "a pod is admitted")
	})
	s.Apply(scene.DaemonSet("agent", "web", ""))
	s.names("ds/agent", "lacks a pod", "violates PodSecurity")
}

func failedJob(s stage) {
	s.Apply(scene.Job("import", "lab/exit:7", "backoffLimit: 0"))
	s.names("job/import", "it has failed: BackoffLimitExceeded", "pod/import-", "exited with the code 7")
}

func failingCronJob(s stage) {
	s.Apply(scene.CronJob("report", "lab/exit:4", scene.Daily(scene.Ago(time.Hour)), "timeZone: UTC"))
	s.Do("create", "job", "first", "--from=cronjob/report")
	s.Do("create", "job", "second", "--from=cronjob/report")
	s.names("cronjob/report", "last finished run has failed", "keeps: 2", "job/first", "exited with the code 4")
	lab.Must(s.T, s.says("status -n "+s.NS, 0, "Stuck: 1", "explain cronjob/report")())
}

func editedSchedule(s stage) {
	s.Apply(scene.CronJob("report", "lab/exit:0", "0 0 30 2 *", "timeZone: UTC"))
	s.AwaitWarning("report", "InvalidSchedule")
	s.names("cronjob/report", "no next run")
	s.SetLastRun("report", scene.Ago(2*time.Hour))
	s.Patch("cronjob/report", fmt.Sprintf("spec: {schedule: %q}", scene.Daily(scene.Ago(time.Hour))))
	s.names("cronjob/report", "counts only from its edit", "its next run starts in 2")
	s.omits("explain cronjob/report", "is due", "has yet to")
}

func selectorTypo(s stage) {
	scene.NewPod(s.T, s.Cluster, s.NS, "web", "web", "labels: {app: web}", "nodeName: node-0")
	scene.NewService(s.T, s.Cluster, s.NS, "web", "selector: {app: wbe}, ports: [{port: 80}]")
	s.names("svc/web", "matches no pod", "has app=web, not wbe")
}

func noAddress(s stage) {
	scene.NewPod(s.T, s.Cluster, s.NS, "web", "web", "labels: {app: web}", "nodeName: node-0")
	scene.NewService(s.T, s.Cluster, s.NS, "web", "type: LoadBalancer, selector: {app: web}, ports: [{port: 80}]")
	s.names("svc/web", "nothing has given it an address", "cloud-controller-manager")
}

const autoscaler = `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
  spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`

func noMetrics(s stage) {
	s.Apply(scene.Deployment("web", "web", "replicas: 2"))
	s.add(autoscaler)
	s.names("hpa/web", "FailedGetResourceMetric", "metrics-server", "has 2 replicas")
	s.omits("explain hpa/web", "wants 0")
}

func stuckRollback(s stage) {
	s.Apply(scene.StatefulSet("db", "db", "replicas: 2"))
	s.AwaitRollout("sts/db")
	s.SetImage("sts/db", lab.ImageNeverReady)
	s.Eventually("the last pod has the bad image", func() error {
		return lab.Want(len(scene.Where(s.Pods("db"), scene.Runs(lab.ImageNeverReady))) == 1, "none has")
	})
	s.SetImage("sts/db", "db")
	s.names("sts/db", "db-1 was made from another template", "kubectl delete pod db-1")
}

func refusedAdoption(s stage) {
	s.Apply(scene.StatefulSet("db", "db", "replicas: 2"))
	s.AwaitRollout("sts/db")
	s.Do("delete", "sts/db", "--cascade=orphan")
	s.T.Cleanup(s.Admit(&lab.Webhook{
		Namespaces: []string{s.NS}, Operation: registrationv1.Update, Resource: "controllerrevisions", TimeoutSeconds: 10, Review: lab.Deny,
	}))
	s.Apply(scene.StatefulSet("db", "db", "replicas: 2"))
	s.names("sts/db", "has yet to adopt the ControllerRevision db-", "the latest warning", "this namespace is frozen")
	lab.Must(s.T, s.says("status -n "+s.NS, 0, "statefulset/db", "has yet to adopt")())
}

func refusedDeletion(s stage) {
	for _, name := range []string{"a", "b", "c"} {
		scene.ConfigMap(s.T, s.Cluster, s.NS, name)
	}
	s.T.Cleanup(s.Admit(&lab.Webhook{
		Namespaces: []string{s.NS}, Operation: registrationv1.Delete, Resource: "configmaps", TimeoutSeconds: 10, Review: lab.Deny,
	}))
	s.Await("configmap/kube-root-ca.crt", "{.metadata.name}", "kube-root-ca.crt")
	s.Do("delete", "namespace", s.NS, "--wait=false")
	s.names("ns/"+s.NS, "this namespace is frozen", "still holds configmaps: 4")
	s.Eventually("the plan counts the content", s.says("plan -n "+s.NS, 2,
		"delete configmap/* -n "+s.NS+": 4 objects", "still holds configmaps: 4", "would delete 4,", "Emptying 1 namespace"))
}

func blockedDrain(s stage) {
	s.Apply(scene.Deployment("web", "web", "replicas: 1", "nodeName: node-1"))
	s.AwaitRollout("deploy/web")
	s.AddPDB("guard", "minAvailable: 1")
	s.Await("pdb/guard", "{.status.currentHealthy}", "1")
	s.Do("cordon", "node-1")
	defer s.Do("uncordon", "node-1")
	pod := s.Pods("web")[0].Name
	s.names("node/node-1", "a drain cannot evict the pod "+s.NS+"/"+pod, "poddisruptionbudget/guard", "allows no disruption", "cordoned")
	s.names("pod/"+pod, "node-1 is cordoned", "poddisruptionbudget/guard", "1 pods are healthy, it needs 1")
}

func lostZone(s stage) {
	nodes := []string{"lost-0", "lost-1", "lost-2"}
	for _, name := range nodes {
		s.Nodes.Add(name, map[string]string{corev1.LabelTopologyZone: "lost"})
		s.Apply(scene.Deployment(name, "web", "replicas: 5", "nodeName: "+name))
		s.AwaitRollout("deploy/" + name)
	}
	for _, name := range nodes {
		s.Nodes.Silence(name)
		s.Nodes.SetCondition(name, corev1.NodeReady, corev1.ConditionUnknown)
	}
	// Only the manager was given --pod-eviction-timeout, which is over four days.
	s.Eventually("the plan has the evictions, also from the nodes that wait for their taint", func() error {
		output, _ := s.run("plan", "-n", s.NS)
		return lab.Want(strings.Contains(output, "Evictions to come: 15 pods, the first in 4d"), "it is:\n%s", output)
	})
	s.names("node/lost-0", "Ready condition is Unknown", "3 of 3 nodes are unhealthy", "will evict the pod", " in 4d")
	s.names("deploy/lost-0", "pod/lost-0-", "its node lost-0 is not ready", "Ready condition is Unknown", "will evict it in 4d")
	s.omits("explain deploy/lost-0", "default settings")
}

// restricted returns a reader that has a ClusterRole's rights in the stage's namespace alone, or none for "".
func (s stage) restricted(user, role string) reader {
	if role != "" {
		s.Do("create", "rolebinding", user, "--clusterrole="+role, "--user="+user)
	}
	return reader{s.Cluster, s.Kubeconfig(user+".conf", s.Addr(), user)}
}

func missingRights(s stage) {
	s.Apply(scene.Deployment("web", lab.ImageNeverReady, "replicas: 1"))
	s.add(autoscaler)
	s.AwaitWarning("web", "FailedGetResourceMetric")
	viewer, nobody, in := s.restricted("viewer", "view"), s.restricted("nobody", ""), " -n "+s.NS
	// The manager's own identity may list everything, and may not get a scale.
	pasted := reader{s.Cluster, s.Path("controller-manager.conf")}
	s.Eventually("each is told what it lacks", lab.All(
		nobody.says("explain deploy/web"+in, 1, "may neither get nor list deployments.apps"),
		viewer.says("explain deploy/web"+in, 0, "runs but is not ready", "may not list", "nodes"),
		viewer.says("status"+in, 0, "Who leads is not known", "forbidden"),
		pasted.says("plan --controllers=horizontal-pod-autoscaler"+in, 1, "leaves out", "deployments/scale", "the plan is incomplete"),
	))
	stage{s.Scene, viewer, nil}.omits("explain deploy/web", "does not exist", "Nobody leads")
	stage{s.Scene, pasted, nil}.omits("plan --controllers=horizontal-pod-autoscaler", "FailedGetScale", "update horizontal")
}

func deadAPI(s stage) {
	// The Service is headless and has no endpoints, so the API server has no address to call.
	scene.NewService(s.T, s.Cluster, s.NS, "metrics", "clusterIP: None, selector: {app: metrics}, ports: [{port: 443}]")
	api := scene.Create(s.T, s.Cluster, "", `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.dead.example.com},
  spec: {group: dead.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 100,
    service: {namespace: %s, name: metrics}}}`, s.NS)
	defer api.Delete(s.T, scene.Background)
	s.names("apiservice/v1.dead.example.com", "is not available", "service/metrics", "matches no pod")
	lab.Must(s.T, s.says("status", 0, "explain apiservice/v1.dead.example.com")())
}

func noLeader(s stage) {
	s.Apply(scene.Deployment("web", "web", "replicas: 1"))
	s.AwaitRollout("deploy/web")
	s.manager.Signal(syscall.SIGTERM)
	s.Eventually("status says so", s.says("status -n "+s.NS, 2, "Nobody leads"))
	s.Scale("deploy/web", 3)
	s.names("deploy/web", "Nobody leads", "start the controller manager")
}
