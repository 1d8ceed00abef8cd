package workloads

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestStatefulSetMovesItsOrdinalsAndTakesItsClaimsAlong(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.StatefulSet("db", "v1", "replicas: 2, ordinals: {start: 4}, "+
		"persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}, "+scene.ClaimTemplate, scene.OnNode0))
	s.AwaitValue("the ready pods", "db-4=v1 db-5=v1", s.ReadyPodImages("db"))
	s.Do("label", "pod/db-5", appsv1.StatefulSetPodNameLabel+"-")
	s.AwaitValue("the pod-name label", "db-5", func() any { return s.Pod("db-5").Labels[appsv1.StatefulSetPodNameLabel] })
	s.Patch("sts/db", `"spec":{"ordinals":{"start":5}}`)
	s.AwaitValue("the claims", "data-db-5 data-db-6", s.PVCNames)
	s.Do("delete", "sts/db")
	s.AwaitValue("the claims", "", s.PVCNames)
}

func TestStatefulSetWaitsForAStrangerToGiveUpItsName(t *testing.T) {
	s := scene.Shared(t)
	s.Do("run", "db-0", "--image=stranger")
	s.Apply(scene.StatefulSet("db", "v1", "replicas: 1"))
	s.AwaitObserved("sts/db")
	s.ExpectValue("the images", "stranger", s.PodImages("")())
	s.Delete("pod/db-0")
	s.AwaitValue("the ready pods", "db-0=v1", s.ReadyPodImages("db"))
}

func TestStatefulSetInParallelGivesUpNoPodWhileItCannotCreateOne(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.StatefulSet("db", "v1", "replicas: 1, podManagementPolicy: Parallel"))
	s.AwaitRollout("sts/db")
	before := s.PodIdentities("db")()
	s.Do("run", "db-1", "--image=stranger")
	s.Patch("sts/db", `"spec":{"ordinals":{"start":1}}`)
	s.KeepValue("the pods", before, s.PodIdentities("db"))
	s.Delete("pod/db-1")
	s.AwaitValue("the pods", "db-1", s.PodNames("db"))
}

func TestStatefulSetStartsInOrderAndStopsInReverse(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.StatefulSet("db", lab.ImageManual, "replicas: 3"))
	s.SettleValue("the pods", "db-0", s.PodNames("db"))
	s.Report("db-0", true)
	s.AwaitValue("the pods", "db-0 db-1", s.PodNames("db"))

	// Every predecessor must be ready, not only the last one.
	s.Report("db-0", false)
	s.Report("db-1", true)
	s.KeepValue("the pods", "db-0 db-1", s.PodNames("db"))
	s.Report("db-0", true)
	s.Report("db-2", true)
	s.AwaitValue("the status", "replicas=3 current=3 updated=3 ready=3 available=3", s.StatefulSetCounts("db"))

	set, pod, revision := s.StatefulSet("db"), s.Pod("db-1"), s.Revisions("db")[0]
	s.ExpectController(pod, "StatefulSet", set)
	s.ExpectController(&revision, "StatefulSet", set)
	s.ExpectValue("the pod's host name", "db-1.peers", pod.Spec.Hostname+"."+pod.Spec.Subdomain)
	s.ExpectValue("the pod-name label", "db-1", pod.Labels["statefulset.kubernetes.io/pod-name"])
	s.ExpectValue("the pod-index label", 1, pod.Labels["apps.kubernetes.io/pod-index"])
	s.ExpectValue("the revision label", revision.Name, pod.Labels["controller-revision-hash"])
	s.ExpectValue("currentRevision", revision.Name, set.Status.CurrentRevision)
	s.ExpectValue("updateRevision", revision.Name, set.Status.UpdateRevision)

	letGo := s.HoldTerminating("db-2")
	s.Do("scale", "sts/db", "--replicas=1")
	s.SettleValue("the pods that are not terminating", "db-0 db-1", s.PodNames("db"))
	letGo()
	s.SettleValue("the pods", "db-0", s.PodNames("db"))
}

func TestStatefulSetInParallelWaitsForNoPod(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.StatefulSet("db", lab.ImageNeverReady, "replicas: 4, podManagementPolicy: Parallel"))
	s.AwaitValue("the status", "replicas=4 current=4 updated=4 ready=0 available=0", s.StatefulSetCounts("db"))
	s.AwaitValue("the number of running pods", 4, func() any {
		return len(scene.Where(s.Pods("db"), func(p corev1.Pod) bool { return p.Status.Phase == corev1.PodRunning }))
	})
	s.HoldTerminating("db-3")
	s.Do("scale", "sts/db", "--replicas=1")
	s.AwaitValue("the pods that are not terminating", "db-0", s.PodNames("db"))
}

func TestStatefulSetNeverReplacesAPodThatIsStillTerminating(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.StatefulSet("db", "v1", "replicas: 2", "terminationGracePeriodSeconds: 1"))
	s.AwaitRollout("sts/db")
	old, letGo := s.Pod("db-0").UID, s.HoldTerminating("db-0")
	s.Delete("pod/db-0")
	s.AwaitReconcile("sts/db")
	lab.Stays(t, lab.Quiet, "the old pod is there after its grace period", func() error { return scene.Same(s.Pod("db-0").UID, old) })
	letGo()
	s.AwaitValue("the ready pods", "db-0=v1 db-1=v1", s.ReadyPodImages("db"))
}

func TestStatefulSetKeepsClaimsUnlessItsPolicySaysDelete(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.StatefulSet("db", "v1", "replicas: 3, "+scene.ClaimTemplate, scene.OnNode0))
	s.AwaitRollout("sts/db")
	s.ExpectValue("the claims", "data-db-0 data-db-1 data-db-2", s.PVCNames())
	s.ExpectValue("a claim's labels", "map[app:db]", s.PVCs()[0].Labels)
	s.ExpectValue("the claims of db-1", "data=data-db-1", scene.Words(s.Pod("db-1").Spec.Volumes, func(v corev1.Volume) string {
		if v.PersistentVolumeClaim == nil {
			return ""
		}
		return v.Name + "=" + v.PersistentVolumeClaim.ClaimName
	}))
	claims, before := func() any { return scene.Identities(s.PVCs()) }, scene.Identities(s.PVCs())
	s.Do("scale", "sts/db", "--replicas=1")
	s.AwaitValue("the number of pods", 1, s.PodCount("db"))
	s.KeepValue("the claims", before, claims)
	s.Do("scale", "sts/db", "--replicas=3")
	s.AwaitRollout("sts/db")

	// whenScaled is about scaling down: not about a pod that is replaced, nor about deleting the set.
	s.Patch("sts/db", `"spec":{"persistentVolumeClaimRetentionPolicy":{"whenScaled":"Delete"}}`)
	s.RollOut("sts/db", "v2")
	s.ExpectValue("the claims", before, claims())
	s.Do("scale", "sts/db", "--replicas=2")
	s.AwaitValue("the claims", "data-db-0 data-db-1", s.PVCNames)
	s.Do("delete", "sts/db")
	s.AwaitValue("the number of pods", 0, s.PodCount("db"))
	s.KeepValue("the claims", "data-db-0 data-db-1", s.PVCNames)
}

func TestStatefulSetKeepsTheClaimOfAPodLostWhileScalingDownIsHalted(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.StatefulSet("db", lab.ImageManual,
		"replicas: 2, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}, "+scene.ClaimTemplate, scene.OnNode0))
	s.Report("db-0", true)
	s.Report("db-1", true)
	s.AwaitRollout("sts/db")
	s.Report("db-0", false)
	s.AwaitValue("the number of ready pods", int32(1), func() any { return s.StatefulSet("db").Status.ReadyReplicas })
	s.Do("scale", "sts/db", "--replicas=1")
	s.AwaitObserved("sts/db")
	s.Delete("pod/db-1")
	s.AwaitValue("the pods", "db-0", s.PodNames("db"))
	s.KeepValue("the claims", scene.Identities(s.PVCs()), func() any { return scene.Identities(s.PVCs()) })
	s.ExpectValue("the claims", "data-db-0 data-db-1", s.PVCNames())
}

func TestStatefulSetRollsDownToItsPartitionAndUndoes(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.StatefulSet("db", "v1", "replicas: 4, updateStrategy: {rollingUpdate: {partition: 2}}"))
	s.AwaitRollout("sts/db")
	s.AlwaysServing("db", 3)
	s.Step("Forward", func(s scene.Scene) {
		s.AlwaysPods("db", "higher ordinals are updated first", func(pods []corev1.Pod) error {
			for _, updated := range scene.Where(pods, scene.Runs("v2")) {
				for _, old := range scene.Where(pods, scene.Runs("v1")) {
					if old.Name > updated.Name {
						return fmt.Errorf("%s went before %s", updated.Name, old.Name)
					}
				}
			}
			return nil
		})
		s.RollOut("sts/db", "v2")
		s.SettleValue("the ready pods", "db-0=v1 db-1=v1 db-2=v2 db-3=v2", s.ReadyPodImages("db"))
		s.AwaitValue("the status", "replicas=4 current=2 updated=2 ready=4 available=4", s.StatefulSetCounts("db"))

		// Below the partition, a pod comes back as it was.
		s.Delete("pod/db-0")
		s.AwaitValue("the ready pods", "db-0=v1 db-1=v1 db-2=v2 db-3=v2", s.ReadyPodImages("db"))
		s.Patch("sts/db", `"spec":{"updateStrategy":{"rollingUpdate":{"partition":0}}}`)
		s.AwaitValue("the ready pods", "db-0=v2 db-1=v2 db-2=v2 db-3=v2", s.ReadyPodImages("db"))
		s.AwaitValue("currentRevision", s.Revisions("db")[1].Name, func() any { return s.StatefulSet("db").Status.CurrentRevision })
	})
	before := scene.Identities(s.Revisions("db"))
	s.Do("rollout", "undo", "sts/db")
	s.AwaitValue("the ready pods", "db-0=v1 db-1=v1 db-2=v1 db-3=v1", s.ReadyPodImages("db"))
	s.AwaitValue("the status", "replicas=4 current=4 updated=4 ready=4 available=4", s.StatefulSetCounts("db"))
	s.ExpectValue("the history", "2=v2 3=v1", s.History("db")())
	s.ExpectValue("the revisions", before, scene.Identities(s.Revisions("db")))
}

func TestStatefulSetOnDeleteUpdatesOnlyDeletedPodsAndKeepsRevisionsInUse(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.StatefulSet("db", "v1", "replicas: 2, revisionHistoryLimit: 0, updateStrategy: {type: OnDelete}"))
	s.AwaitValue("the ready pods", "db-0=v1 db-1=v1", s.ReadyPodImages("db"))
	before := scene.Identities(s.Pods("db"))
	s.SetImage("sts/db", "v2")
	s.AwaitValue("the history", "1=v1 2=v2", s.History("db"))
	s.SetImage("sts/db", "v3")
	s.AwaitValue("the history", "1=v1 3=v3", s.History("db"))
	s.KeepValue("the pods", before, s.PodIdentities("db"))
	s.Delete("pod/db-0")
	s.SettleValue("the ready pods", "db-0=v3 db-1=v1", s.ReadyPodImages("db"))
	s.AwaitValue("the status", "replicas=2 current=1 updated=1 ready=2 available=2", s.StatefulSetCounts("db"))
}

func TestStatefulSetDropsUpstreamsRecreateCondition(t *testing.T) {
	lab.BeyondUpstream(t)
	s := scene.Shared(t)
	s.Apply(scene.StatefulSet("db", "v1", "replicas: 0"))
	s.AwaitObserved("sts/db")
	s.Patch("sts/db", `"status":{"conditions":[
		{"type":"Progressing","status":"True","reason":"RecreateInProgress"},
		{"type":"BackedUp","status":"True","reason":"Nightly"}]}`, "status")
	s.AwaitValue("the conditions", "map[BackedUp:True/Nightly]", func() any { return scene.Conditions(s.StatefulSet("db").Status.Conditions) })
}

func TestStatefulSetOnDeleteMovesItsCurrentRevisionAsItsReleaseDoes(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.StatefulSet("db", "v1", "replicas: 1, updateStrategy: {type: OnDelete}"))
	s.AwaitValue("the ready pods", "db-0=v1", s.ReadyPodImages("db"))
	s.SetImage("sts/db", "v2")
	s.AwaitObserved("sts/db")
	s.Delete("pod/db-0")
	current := 0
	if lab.Minor() >= 37 {
		current = 1
	}
	s.AwaitValue("the counts", fmt.Sprintf("replicas=1 current=%d updated=1 ready=1 available=1", current), s.StatefulSetCounts("db"))
	status := s.StatefulSet("db").Status
	s.ExpectValue("the update is complete", current == 1, status.CurrentRevision == status.UpdateRevision)
}
