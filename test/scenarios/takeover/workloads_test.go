package takeover

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestASettledClusterGetsNoWriteAfterATakeover(t *testing.T) {
	lab.NeedsUpstream(t)
	c := scene.PrivateWithScheduler(t)
	first, s := c.ManageWith(t, lab.Upstream()), scene.Fresh(t, c)
	at := scene.Ago(time.Hour)
	s.Apply(scene.Deployment("web", "v1", "replicas: 2"), scene.Deployment("paused", "v1", "paused: true"), scene.DaemonSet("agent", "v1", ""),
		scene.StatefulSet("db", "v1", "replicas: 2, persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}, "+scene.ClaimTemplate,
			scene.OnNode0),
		scene.Job("work", lab.ImageManual, "completionMode: Indexed, completions: 2, backoffLimitPerIndex: 1"),
		scene.Job("waiting", "v1", "suspend: true"), scene.CronJob("report", scene.ImageSucceeds, scene.Daily(at), scene.UTC))
	s.SetLastRun("report", at.Add(-time.Minute))
	s.AwaitRollout("deploy/web", "sts/db", "ds/agent")
	s.RollOut("deploy/web", "v2")
	s.AwaitValue("the state of work", "active=1", s.JobState("work"))
	s.AwaitValue("the state of waiting", "Suspended/JobSuspended", s.JobState("waiting"))
	s.AwaitValue("the CronJob has succeeded", true, func() any { return s.CronJob("report").Status.LastSuccessfulTime != nil })
	s.Eventually("upstream is done", func() error {
		recent := s.WriteAttempts(time.Now().Add(-2 * time.Second))
		return lab.Want(len(recent) == 0, "%q", recent)
	})
	first.Kill()

	handover := time.Now()
	c.ManageWith(t, lab.Subject())
	probe := scene.Fresh(t, c) // to show that the new manager is at work
	probe.Apply(scene.Deployment("web", "v1", ""))
	probe.AwaitRollout("deploy/web")
	s.KeepValue("the writes", "[]", func() any { return s.WriteAttempts(handover) })
}

// One manager builds the workloads and is killed. The other must carry on as if it had built them itself.
func TestWorkloadsChangeHandsUndisturbed(t *testing.T) {
	lab.NeedsUpstream(t)
	c := scene.PrivateWithScheduler(t)
	directions(t, func(t *testing.T, from, to string) {
		first := c.ManageWith(t, from)
		steady, midway, batch, aged := scene.Fresh(t, c), scene.Fresh(t, c), scene.Fresh(t, c), scene.Fresh(t, c)
		all := []string{"deploy/web", "sts/db", "ds/agent"}
		apps := scene.Deployment("web", "v1", scene.Rolling(3, "1", "0")) + scene.StatefulSet("db", "v1",
			"replicas: 3, "+scene.ClaimTemplate, scene.OnNode0) + scene.DaemonSet("agent", "v1", "")
		for _, s := range []scene.Scene{steady, midway, aged} {
			s.Apply(apps)
		}
		for _, s := range []scene.Scene{steady, midway, aged} {
			s.AwaitActive("", 9)
			s.AwaitRollout(all...)
		}

		// A history of two revisions. The second has values that JSON can spell in more than one way.
		for _, o := range all {
			steady.Patch(o, `"spec":{"template":{"metadata":{"annotations":{"note":"<a> & \u00e9"}},"spec":{"containers":[
				{"name":"app","image":"v2","resources":{"requests":{"cpu":"0.5","memory":"1024Mi"}},"securityContext":{"runAsUser":1000000000}}]}}}`)
			midway.SetImage(o, lab.ImageManual)
		}
		steady.AwaitRollout(all...)

		// Rollouts that wait for their first new pod to become ready.
		midway.AwaitValue("the images of web", "lab/manual v1 v1 v1", midway.PodImages("web"))
		midway.AwaitValue("the images of db", "lab/manual v1 v1", midway.PodImages("db"))
		midway.AwaitValue("the images of agent", "lab/manual v1 v1", midway.PodImages("agent"))

		at := scene.Ago(time.Hour)
		batch.Apply(scene.Job("work", lab.ImageManual, "completionMode: Indexed, completions: 5, parallelism: 2"),
			scene.Job("done", scene.ImageSucceeds, ""), scene.CronJob("report", lab.ImageManual, scene.Daily(at), scene.UTC))
		batch.SetLastRun("report", at.Add(-time.Minute))
		batch.Exit(batch.AwaitActive("work", 2)[0].Name, 0)
		batch.AwaitValue("the state of work", "active=2 succeeded=1", batch.JobState("work"))
		batch.AwaitValue("the state of done", scene.JobComplete(1), batch.JobState("done"))
		batch.AwaitValue("status.active", scene.RunName("report", at), batch.ActiveRuns("report"))
		batch.AwaitActive("report", 1)
		batch.Do("delete", "pods", "--field-selector=status.phase=Succeeded", "--timeout=1m")
		steady.SettleValue("the images", strings.TrimSpace(strings.Repeat("v2 ", 9)), steady.PodImages(""))

		first.Kill()
		ageRevisions(aged, "db")
		ageRevisions(aged, "agent")
		before := map[string]any{steady.NS: inventory(steady), midway.NS: inventory(midway), batch.NS: inventory(batch)}
		agedPods, agedRevisions := scene.Identities(aged.Pods("")), scene.Identities(aged.Revisions("db"))
		handover := time.Now()
		c.ManageWith(t, to)

		steady.Step("DisturbsNothing", func(s scene.Scene) {
			s.AwaitReconcile(all...)
			s.KeepValue("the inventory", before[s.NS], func() any { return inventory(s) })
			for _, r := range c.Requests(handover) {
				if o := r.ObjectRef; o.Namespace == s.NS && r.IsWrite() && (o.Resource == "pods" || o.Resource == "controllerrevisions") {
					s.T.Errorf("needless write: %s %s/%s", r.Verb, o.Resource, o.Name)
				}
			}
			s.AwaitRollout(all...)
		})

		steady.Step("UndoesToTheOtherManagersRevision", func(s scene.Scene) {
			kept := scene.Identities(s.ReplicaSets("")) + scene.Identities(s.Revisions(""))
			for _, o := range all {
				s.Do("rollout", "undo", o)
			}
			s.AwaitRollout(all...)
			s.AwaitValue("the images", strings.TrimSpace(strings.Repeat("v1 ", 9)), s.PodImages(""))
			for _, app := range []string{"web", "db", "agent"} {
				s.AwaitValue("the history of "+app, "2=v2 3=v1", s.History(app))
			}
			s.ExpectValue("the ReplicaSets and revisions", kept, scene.Identities(s.ReplicaSets(""))+scene.Identities(s.Revisions("")))
		})

		midway.Step("FinishesRolloutsThatWereUnderWay", func(s scene.Scene) {
			s.AwaitReconcile(all...)
			s.KeepValue("the inventory", before[s.NS], func() any { return inventory(s) })
			s.AlwaysServing("web", 3)
			s.AlwaysServing("db", 2)
			s.AlwaysServing("agent", 2)
			made := s.PodsEverSeen("")
			s.AwaitValue("the ready pods", strings.TrimSpace(strings.Repeat("lab/manual ", 9)), func() any {
				for _, pod := range scene.Where(s.Pods(""), func(p corev1.Pod) bool { return scene.IsActive(p) && !scene.IsServing(p) }) {
					s.Report(pod.Name, true)
				}
				return scene.Words(scene.Where(s.Pods(""), scene.IsServing), scene.ImageOf)
			})
			s.AwaitRollout(all...)
			s.AwaitValue("the number of pods there have been: ten, and two more for each workload", 16, made)
			for _, app := range []string{"web", "db", "agent"} {
				s.ExpectValue("the history of "+app, "1=v1 2=lab/manual", s.History(app)())
			}
		})

		batch.Step("RunsNoJobOrIndexTwice", func(s scene.Scene) {
			made := s.PodsEverSeen("")
			s.KeepValue("the inventory", before[s.NS], func() any { return inventory(s) })
			for _, indexes := range []string{"1 2", "3 4"} {
				s.AwaitValue("the active indexes", indexes, s.ActiveIndexes("work"))
				for _, pod := range s.AwaitActive("work", 2) {
					s.Exit(pod.Name, 0)
				}
			}
			s.AwaitValue("the state", scene.JobComplete(5), s.JobState("work"))
			s.Exit(s.AwaitActive("report", 1)[0].Name, 0)
			s.AwaitValue("status.active", "", s.ActiveRuns("report"))
			s.AwaitValue("the tracked pods", "", s.TrackedPods)
			s.ExpectValue("the Jobs", "done "+scene.RunName("report", at)+" work", s.JobNames("")())
			s.ExpectValue("the number of pods there have been", 5, made())
		})

		aged.Step("RecognisesRevisionsWrittenByRelease133", func(s scene.Scene) {
			s.AwaitReconcile(all...)
			s.KeepValue("the pods", agedPods, s.PodIdentities(""))
			s.ExpectValue("the StatefulSet's revisions", agedRevisions, scene.Identities(s.Revisions("db")))
			s.AwaitRollout(all...)
		})
	})
}

// inventory names every pod, ReplicaSet, ControllerRevision, claim and Job, with UIDs and revision numbers.
func inventory(s scene.Scene) any {
	return strings.Join([]string{scene.Identities(s.Pods("")), scene.Identities(s.ReplicaSets("")), scene.Identities(s.Revisions("")),
		scene.Identities(s.PVCs()), scene.Identities(s.Jobs("")), fmt.Sprint(s.History("")())}, " | ")
}

// directions are the two ways of swapping managers on a live cluster.
func directions(t *testing.T, f func(t *testing.T, from, to string)) {
	t.Run("FromUpstream", func(t *testing.T) { f(t, lab.Upstream(), lab.Subject()) })
	t.Run("BackToUpstream", func(t *testing.T) { f(t, lab.Subject(), lab.Upstream()) })
}

// ageRevisions rewrites a workload's history as release 1.33 would have left it: a null creationTimestamp
// in each template, and therefore other hashes on the revisions and pods. No manager may be running.
func ageRevisions(s scene.Scene, app string) {
	s.T.Helper()
	api := s.Client.AppsV1().ControllerRevisions(s.NS)
	for _, r := range s.Revisions(app) {
		lab.Must(s.T, api.Delete(s.T.Context(), r.Name, metav1.DeleteOptions{}))
		var data map[string]map[string]map[string]any
		lab.Must(s.T, json.Unmarshal(r.Data.Raw, &data))
		data["spec"]["template"]["metadata"].(map[string]any)["creationTimestamp"] = nil
		r.Data.Raw = lab.OK(json.Marshal(data))(s.T)

		owner, hash := r.OwnerReferences[0], fmt.Sprint("7bcdf", r.Revision)
		oldLabel, newLabel, hashKey := r.Labels[appsv1.ControllerRevisionHashLabelKey], hash, appsv1.ControllerRevisionHashLabelKey
		if owner.Kind == "StatefulSet" {
			oldLabel, newLabel, hashKey = r.Name, owner.Name+"-"+hash, "controller.kubernetes.io/hash"
			set := s.StatefulSet(owner.Name)
			for _, field := range []*string{&set.Status.CurrentRevision, &set.Status.UpdateRevision} {
				if *field == oldLabel {
					*field = newLabel
				}
			}
			lab.OK(s.Client.AppsV1().StatefulSets(s.NS).UpdateStatus(s.T.Context(), set, metav1.UpdateOptions{}))(s.T)
		}
		r.Name, r.Labels[hashKey], r.UID, r.ResourceVersion = owner.Name+"-"+hash, hash, "", ""
		lab.OK(api.Create(s.T.Context(), &r, metav1.CreateOptions{}))(s.T)
		for _, pod := range s.Pods(app) {
			if pod.Labels[appsv1.ControllerRevisionHashLabelKey] == oldLabel {
				s.Patch("pod/"+pod.Name, fmt.Sprintf(`"metadata":{"labels":{%q:%q}}`, appsv1.ControllerRevisionHashLabelKey, newLabel))
			}
		}
	}
}
