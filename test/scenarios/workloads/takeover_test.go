package workloads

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
)

// One manager builds the workloads and is killed. The other must carry on as if it had built them itself.
func TestTakeoverWithUpstream(t *testing.T) {
	c := private(t)
	directions(t, func(t *testing.T, from, to string) {
		first := c.ManageWith(t, from)
		steady, midway, batch, aged := in(t, c), in(t, c), in(t, c), in(t, c)
		all := []string{"deploy/web", "sts/db", "ds/agent"}
		apps := deployment("web", "v1", rolling(3, "1", "0")) + statefulSet("db", "v1", "replicas: 3, "+claimTemplate, onNode0) + daemonSet("agent", "v1", "")
		for _, s := range []space{steady, midway, aged} {
			s.apply(apps)
		}
		for _, s := range []space{steady, midway, aged} {
			s.active("", 9)
			s.rolledOut(all...)
		}

		// A history of two revisions. The second has values that JSON can spell in more than one way.
		for _, o := range all {
			steady.patch(o, `{"spec":{"template":{"metadata":{"annotations":{"note":"<a> & \u00e9"}},"spec":{"containers":[
				{"name":"app","image":"v2","resources":{"requests":{"cpu":"0.5","memory":"1024Mi"}},"securityContext":{"runAsUser":1000000000}}]}}}}`)
			midway.setImage(o, lab.ImageManual)
		}
		steady.rolledOut(all...)

		// Rollouts that wait for their first new pod to become ready.
		midway.reaches("the images of web", "lab/manual v1 v1 v1", midway.images("web"))
		midway.reaches("the images of db", "lab/manual v1 v1", midway.images("db"))
		midway.reaches("the images of agent", "lab/manual v1 v1", midway.images("agent"))

		at := ago(time.Hour)
		batch.apply(job("work", lab.ImageManual, "completionMode: Indexed, completions: 5, parallelism: 2"),
			job("done", succeeds, ""), cronJob("report", lab.ImageManual, daily(at), utc))
		batch.lastRan("report", at.Add(-time.Minute))
		batch.exit(batch.active("work", 2)[0].Name, 0)
		batch.reaches("the state of work", "active=2 succeeded=1", batch.jobState("work"))
		batch.reaches("the state of done", complete(1), batch.jobState("done"))
		batch.reaches("status.active", runName("report", at), batch.activeRuns("report"))
		batch.active("report", 1)
		batch.kubectl("delete", "pods", "--field-selector=status.phase=Succeeded", "--timeout=1m")
		steady.settles("the images", strings.TrimSpace(strings.Repeat("v2 ", 9)), steady.images(""))

		first.Kill()
		aged.ageRevisions("db")
		aged.ageRevisions("agent")
		before := map[string]any{steady.ns: steady.inventory(), midway.ns: midway.inventory(), batch.ns: batch.inventory()}
		agedPods, agedRevisions := identities(aged.pods("")), identities(aged.revisions("db"))
		handover := time.Now()
		c.ManageWith(t, to)

		steady.run("DisturbsNothing", func(s space) {
			s.reconciled(all...)
			s.keeps("the inventory", before[s.ns], s.inventory)
			for _, r := range c.Requests(handover) {
				if o := r.ObjectRef; o.Namespace == s.ns && r.IsWrite() && (o.Resource == "pods" || o.Resource == "controllerrevisions") {
					s.Errorf("needless write: %s %s/%s", r.Verb, o.Resource, o.Name)
				}
			}
			s.rolledOut(all...)
		})

		steady.run("UndoesToTheOtherManagersRevision", func(s space) {
			kept := identities(s.replicaSets("")) + identities(s.revisions(""))
			for _, o := range all {
				s.kubectl("rollout", "undo", o)
			}
			s.rolledOut(all...)
			s.reaches("the images", strings.TrimSpace(strings.Repeat("v1 ", 9)), s.images(""))
			for _, app := range []string{"web", "db", "agent"} {
				s.reaches("the history of "+app, "2=v2 3=v1", s.history(app))
			}
			s.is("the ReplicaSets and revisions", kept, identities(s.replicaSets(""))+identities(s.revisions("")))
		})

		midway.run("FinishesRolloutsThatWereUnderWay", func(s space) {
			s.reconciled(all...)
			s.keeps("the inventory", before[s.ns], s.inventory)
			s.alwaysServing("web", 3)
			s.alwaysServing("db", 2)
			s.alwaysServing("agent", 2)
			made := s.podsEverSeen("")
			s.reaches("the ready pods", strings.TrimSpace(strings.Repeat("lab/manual ", 9)), func() any {
				for _, pod := range where(s.pods(""), func(p corev1.Pod) bool { return isActive(p) && !isServing(p) }) {
					s.ready(pod.Name, true)
				}
				return words(where(s.pods(""), isServing), imageOf)
			})
			s.rolledOut(all...)
			s.reaches("the number of pods there have been: ten, and two more for each workload", 16, made)
			for _, app := range []string{"web", "db", "agent"} {
				s.is("the history of "+app, "1=v1 2=lab/manual", s.history(app)())
			}
		})

		batch.run("RunsNoJobOrIndexTwice", func(s space) {
			made := s.podsEverSeen("")
			s.keeps("the inventory", before[s.ns], s.inventory)
			for _, indexes := range []string{"1 2", "3 4"} {
				s.reaches("the active indexes", indexes, s.indexes("work"))
				for _, pod := range s.active("work", 2) {
					s.exit(pod.Name, 0)
				}
			}
			s.reaches("the state", complete(5), s.jobState("work"))
			s.exit(s.active("report", 1)[0].Name, 0)
			s.reaches("status.active", "", s.activeRuns("report"))
			s.reaches("the tracked pods", "", s.tracked)
			s.is("the Jobs", "done "+runName("report", at)+" work", s.jobNames("")())
			s.is("the number of pods there have been", 5, made())
		})

		aged.run("RecognisesRevisionsWrittenByRelease133", func(s space) {
			s.reconciled(all...)
			s.keeps("the pods", agedPods, s.podIdentities(""))
			s.is("the StatefulSet's revisions", agedRevisions, identities(s.revisions("db")))
			s.rolledOut(all...)
		})
	})
}

// inventory names every pod, ReplicaSet, ControllerRevision, claim and Job, with UIDs and revision numbers.
func (s space) inventory() any {
	return strings.Join([]string{identities(s.pods("")), identities(s.replicaSets("")), identities(s.revisions("")),
		identities(s.claims()), identities(s.jobs("")), fmt.Sprint(s.history("")())}, " | ")
}

// directions are the two ways of swapping managers on a live cluster.
func directions(t *testing.T, f func(t *testing.T, from, to string)) {
	t.Run("FromUpstream", func(t *testing.T) { f(t, lab.Upstream(), lab.Subject()) })
	t.Run("BackToUpstream", func(t *testing.T) { f(t, lab.Subject(), lab.Upstream()) })
}

// ageRevisions rewrites a workload's history as release 1.33 would have left it: a null creationTimestamp
// in each template, and therefore other hashes on the revisions and pods. No manager may be running.
func (s space) ageRevisions(app string) {
	s.Helper()
	api := s.c.Client.AppsV1().ControllerRevisions(s.ns)
	for _, r := range s.revisions(app) {
		lab.Must(s.T, api.Delete(s.Context(), r.Name, metav1.DeleteOptions{}))
		var data map[string]map[string]map[string]any
		lab.Must(s.T, json.Unmarshal(r.Data.Raw, &data))
		data["spec"]["template"]["metadata"].(map[string]any)["creationTimestamp"] = nil
		r.Data.Raw = lab.OK(json.Marshal(data))(s.T)

		owner, hash := r.OwnerReferences[0], fmt.Sprint("7bcdf", r.Revision)
		oldLabel, newLabel, hashKey := r.Labels[appsv1.ControllerRevisionHashLabelKey], hash, appsv1.ControllerRevisionHashLabelKey
		if owner.Kind == "StatefulSet" {
			oldLabel, newLabel, hashKey = r.Name, owner.Name+"-"+hash, "controller.kubernetes.io/hash"
			set := s.statefulSet(owner.Name)
			for _, field := range []*string{&set.Status.CurrentRevision, &set.Status.UpdateRevision} {
				if *field == oldLabel {
					*field = newLabel
				}
			}
			lab.OK(s.c.Client.AppsV1().StatefulSets(s.ns).UpdateStatus(s.Context(), set, metav1.UpdateOptions{}))(s.T)
		}
		r.Name, r.Labels[hashKey], r.UID, r.ResourceVersion = owner.Name+"-"+hash, hash, "", ""
		lab.OK(api.Create(s.Context(), &r, metav1.CreateOptions{}))(s.T)
		for _, pod := range s.pods(app) {
			if pod.Labels[appsv1.ControllerRevisionHashLabelKey] == oldLabel {
				s.patch("pod/"+pod.Name, fmt.Sprintf(`{"metadata":{"labels":{%q:%q}}}`, appsv1.ControllerRevisionHashLabelKey, newLabel))
			}
		}
	}
}
