package workloads

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/test/lab"
)

func TestASettledClusterGetsNoWriteAfterATakeoverWithUpstream(t *testing.T) {
	c := private(t)
	first, s := c.ManageWith(t, lab.Upstream()), in(t, c)
	at := ago(time.Hour)
	s.apply(deployment("web", "v1", "replicas: 2"), deployment("paused", "v1", "paused: true"), daemonSet("agent", "v1", ""),
		statefulSet("db", "v1", "replicas: 2, persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}, "+claimTemplate, onNode0),
		job("work", lab.ImageManual, "completionMode: Indexed, completions: 2, backoffLimitPerIndex: 1"),
		job("waiting", "v1", "suspend: true"), cronJob("report", succeeds, daily(at), utc))
	s.lastRan("report", at.Add(-time.Minute))
	s.rolledOut("deploy/web", "sts/db", "ds/agent")
	s.release("deploy/web", "v2")
	s.reaches("the state of work", "active=1", s.jobState("work"))
	s.reaches("the state of waiting", "Suspended/JobSuspended", s.jobState("waiting"))
	s.reaches("the CronJob has succeeded", true, func() any { return s.cronJob("report").Status.LastSuccessfulTime != nil })
	s.eventually("upstream is done", func() error {
		recent := s.writes(time.Now().Add(-2 * time.Second))
		return lab.Want(len(recent) == 0, "%q", recent)
	})
	first.Kill()

	handover := time.Now()
	c.ManageWith(t, lab.Subject())
	probe := in(t, c) // to show that the new manager is at work
	probe.apply(deployment("web", "v1", ""))
	probe.rolledOut("deploy/web")
	s.keeps("the writes", "[]", func() any { return s.writes(handover) })
}

func TestDeploymentCountsAHashCollision(t *testing.T) {
	s := shared(t)
	s.apply(deployment("web", "v1", "replicas: 1"))
	s.rolledOut("deploy/web")
	s.setImage("rs/"+s.replicaSets("web")[0].Name, "edited")
	s.reaches("the sizes", "edited=0 v1=1", s.sizes("web"))
	s.is("collisionCount", 1, ptr.Deref(s.deployment("web").Status.CollisionCount, 0))
}

func TestDeploymentRollsBackByAnnotation(t *testing.T) {
	s := shared(t)
	s.apply(deployment("web", "v1", "replicas: 1"))
	s.rolledOut("deploy/web")
	s.release("deploy/web", "v2")
	s.kubectl("annotate", "deploy/web", appsv1.DeprecatedRollbackTo+"=0")
	s.reaches("the history", "2=v2 3=v1", s.history("web"))
	s.is("the annotation", "", s.deployment("web").Annotations[appsv1.DeprecatedRollbackTo])
}

func TestStatefulSetMovesItsOrdinalsAndTakesItsClaimsAlong(t *testing.T) {
	s := shared(t)
	s.apply(statefulSet("db", "v1", "replicas: 2, ordinals: {start: 4}, "+
		"persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}, "+claimTemplate, onNode0))
	s.reaches("the ready pods", "db-4=v1 db-5=v1", s.podImages("db"))
	s.kubectl("label", "pod/db-5", appsv1.StatefulSetPodNameLabel+"-")
	s.reaches("the pod-name label", "db-5", func() any { return s.pod("db-5").Labels[appsv1.StatefulSetPodNameLabel] })
	s.patch("sts/db", `{"spec":{"ordinals":{"start":5}}}`)
	s.reaches("the claims", "data-db-5 data-db-6", s.claimNames)
	s.kubectl("delete", "sts/db")
	s.reaches("the claims", "", s.claimNames)
}

func TestStatefulSetWaitsForAStrangerToGiveUpItsName(t *testing.T) {
	s := shared(t)
	s.kubectl("run", "db-0", "--image=stranger")
	s.apply(statefulSet("db", "v1", "replicas: 1"))
	s.observed("sts/db")
	s.is("the images", "stranger", s.images("")())
	s.deletePod("db-0")
	s.reaches("the ready pods", "db-0=v1", s.podImages("db"))
}

func TestStatefulSetInParallelGivesUpNoPodWhileItCannotCreateOne(t *testing.T) {
	s := shared(t)
	s.apply(statefulSet("db", "v1", "replicas: 1, podManagementPolicy: Parallel"))
	s.rolledOut("sts/db")
	before := s.podIdentities("db")()
	s.kubectl("run", "db-1", "--image=stranger")
	s.patch("sts/db", `{"spec":{"ordinals":{"start":1}}}`)
	s.keeps("the pods", before, s.podIdentities("db"))
	s.deletePod("db-1")
	s.reaches("the pods", "db-1", s.podNames("db"))
}

func TestJobElasticIndexedShrinksAndGrows(t *testing.T) {
	s := shared(t)
	s.apply(job("work", lab.ImageManual, "completionMode: Indexed, completions: 4, parallelism: 4, backoffLimit: 0"))
	s.exit(s.active("work", 4)[3].Name, 0)
	s.reaches("the state", "active=3 succeeded=1", s.jobState("work"))
	s.patch("job/work", `{"spec":{"completions":2,"parallelism":2}}`)
	s.reaches("the state", "active=2", s.jobState("work"))
	s.patch("job/work", `{"spec":{"completions":4,"parallelism":4}}`)
	s.reaches("the active indexes", "0 1 2 3", s.indexes("work"))
}

func TestJobAdoptsAnOrphanAndReleasesAStray(t *testing.T) {
	s := shared(t)
	s.apply(job("work", lab.ImageManual, ""))
	name := s.active("work", 1)[0].Name
	owners := func() any { return len(s.pod(name).OwnerReferences) }
	s.patch("pod/"+name, `{"metadata":{"ownerReferences":null}}`)
	s.reaches("the number of its owners", 1, owners)
	s.reaches("the tracked pods", name, s.tracked)
	s.patch("pod/"+name, `{"metadata":{"labels":null}}`)
	s.reaches("the number of its owners", 0, owners)
	s.reaches("the tracked pods", names(s.active("work", 1)), s.tracked)
}

func TestJobFailsAnIndexByRuleAndThenStopsTheRest(t *testing.T) {
	s := shared(t)
	s.apply(job("work", lab.ImageManual, "completionMode: Indexed, completions: 3, parallelism: 2, backoffLimitPerIndex: 3, maxFailedIndexes: 0, "+
		"podFailurePolicy: {rules: [{action: FailIndex, onExitCodes: {operator: In, values: [42]}}]}"))
	s.exit(s.active("work", 2)[1].Name, 42)
	s.reaches("the state", "failed=2 Failed/MaxFailedIndexesExceeded FailureTarget/MaxFailedIndexesExceeded", s.jobState("work"))
	s.is("failedIndexes", "1", ptr.Deref(s.job("work").Status.FailedIndexes, ""))
}

func TestCronJobRecoversARunThatItsStatusLostBeyondUpstream(t *testing.T) {
	s := shared(t)
	at := ago(time.Hour)
	s.apply(cronJob("report", lab.ImageManual, daily(at), utc))
	s.lastRan("report", at.Add(-time.Minute))
	s.reaches("status.active", runName("report", at), s.activeRuns("report"))
	s.patch("cronjob/report", `{"status":{"active":null}}`, "status")
	s.reaches("status.active", runName("report", at), s.activeRuns("report"))
}
