package workloads

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
)

func TestStatefulSetStartsInOrderAndStopsInReverse(t *testing.T) {
	s := shared(t)
	s.apply(statefulSet("db", lab.ImageManual, "replicas: 3"))
	s.settles("the pods", "db-0", s.podNames("db"))
	s.ready("db-0", true)
	s.reaches("the pods", "db-0 db-1", s.podNames("db"))

	// Every predecessor must be ready, not only the last one.
	s.ready("db-0", false)
	s.ready("db-1", true)
	s.keeps("the pods", "db-0 db-1", s.podNames("db"))
	s.ready("db-0", true)
	s.ready("db-2", true)
	s.reaches("the status", "replicas=3 current=3 updated=3 ready=3 available=3", s.statefulSetCounts("db"))

	set, pod, revision := s.statefulSet("db"), s.pod("db-1"), s.revisions("db")[0]
	s.controlledBy(pod, "StatefulSet", set)
	s.controlledBy(&revision, "StatefulSet", set)
	s.is("the pod's host name", "db-1.peers", pod.Spec.Hostname+"."+pod.Spec.Subdomain)
	s.is("the pod-name label", "db-1", pod.Labels["statefulset.kubernetes.io/pod-name"])
	s.is("the pod-index label", 1, pod.Labels["apps.kubernetes.io/pod-index"])
	s.is("the revision label", revision.Name, pod.Labels["controller-revision-hash"])
	s.is("currentRevision", revision.Name, set.Status.CurrentRevision)
	s.is("updateRevision", revision.Name, set.Status.UpdateRevision)

	letGo := s.hold("db-2")
	s.kubectl("scale", "sts/db", "--replicas=1")
	s.settles("the pods that are not terminating", "db-0 db-1", s.podNames("db"))
	letGo()
	s.settles("the pods", "db-0", s.podNames("db"))
}

func TestStatefulSetInParallelWaitsForNoPod(t *testing.T) {
	s := shared(t)
	s.apply(statefulSet("db", lab.ImageNeverReady, "replicas: 4, podManagementPolicy: Parallel"))
	s.reaches("the status", "replicas=4 current=4 updated=4 ready=0 available=0", s.statefulSetCounts("db"))
	s.reaches("the number of running pods", 4, func() any {
		return len(where(s.pods("db"), func(p corev1.Pod) bool { return p.Status.Phase == corev1.PodRunning }))
	})
	s.hold("db-3")
	s.kubectl("scale", "sts/db", "--replicas=1")
	s.reaches("the pods that are not terminating", "db-0", s.podNames("db"))
}

func TestStatefulSetNeverReplacesAPodThatIsStillTerminating(t *testing.T) {
	s := shared(t)
	s.apply(statefulSet("db", "v1", "replicas: 2", "terminationGracePeriodSeconds: 1"))
	s.rolledOut("sts/db")
	old, letGo := s.pod("db-0").UID, s.hold("db-0")
	s.deletePod("db-0")
	s.reconciled("sts/db")
	lab.Stays(t, 6*time.Second, "the old pod is there, long after its grace period", func() error { return same(s.pod("db-0").UID, old) })
	letGo()
	s.reaches("the ready pods", "db-0=v1 db-1=v1", s.podImages("db"))
}

func TestStatefulSetKeepsClaimsUnlessItsPolicySaysDelete(t *testing.T) {
	s := shared(t)
	s.apply(statefulSet("db", "v1", "replicas: 3, "+claimTemplate, onNode0))
	s.rolledOut("sts/db")
	s.is("the claims", "data-db-0 data-db-1 data-db-2", s.claimNames())
	s.is("a claim's labels", "map[app:db]", s.claims()[0].Labels)
	s.is("the claims of db-1", "data=data-db-1", words(s.pod("db-1").Spec.Volumes, func(v corev1.Volume) string {
		if v.PersistentVolumeClaim == nil {
			return ""
		}
		return v.Name + "=" + v.PersistentVolumeClaim.ClaimName
	}))
	claims, before := func() any { return identities(s.claims()) }, identities(s.claims())
	s.kubectl("scale", "sts/db", "--replicas=1")
	s.reaches("the number of pods", 1, s.podCount("db"))
	s.keeps("the claims", before, claims)
	s.kubectl("scale", "sts/db", "--replicas=3")
	s.rolledOut("sts/db")

	// whenScaled is about scaling down: not about a pod that is replaced, nor about deleting the set.
	s.patch("sts/db", `{"spec":{"persistentVolumeClaimRetentionPolicy":{"whenScaled":"Delete"}}}`)
	s.release("sts/db", "v2")
	s.is("the claims", before, claims())
	s.kubectl("scale", "sts/db", "--replicas=2")
	s.reaches("the claims", "data-db-0 data-db-1", s.claimNames)
	s.kubectl("delete", "sts/db")
	s.reaches("the number of pods", 0, s.podCount("db"))
	s.keeps("the claims", "data-db-0 data-db-1", s.claimNames)
}

func TestStatefulSetKeepsTheClaimOfAPodLostWhileScalingDownIsHalted(t *testing.T) {
	s := shared(t)
	s.apply(statefulSet("db", lab.ImageManual, "replicas: 2, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}, "+claimTemplate, onNode0))
	s.ready("db-0", true)
	s.ready("db-1", true)
	s.rolledOut("sts/db")
	s.ready("db-0", false)
	s.reaches("the number of ready pods", int32(1), func() any { return s.statefulSet("db").Status.ReadyReplicas })
	s.kubectl("scale", "sts/db", "--replicas=1")
	s.observed("sts/db")
	s.deletePod("db-1")
	s.reaches("the pods", "db-0", s.podNames("db"))
	s.keeps("the claims", identities(s.claims()), func() any { return identities(s.claims()) })
	s.is("the claims", "data-db-0 data-db-1", s.claimNames())
}

func TestStatefulSetRollsDownToItsPartitionAndUndoes(t *testing.T) {
	s := shared(t)
	s.apply(statefulSet("db", "v1", "replicas: 4, updateStrategy: {rollingUpdate: {partition: 2}}"))
	s.rolledOut("sts/db")
	s.alwaysServing("db", 3)
	s.run("Forward", func(s space) {
		s.alwaysPods("db", "higher ordinals are updated first", func(pods []corev1.Pod) error {
			for _, updated := range where(pods, runs("v2")) {
				for _, old := range where(pods, runs("v1")) {
					if old.Name > updated.Name {
						return fmt.Errorf("%s went before %s", updated.Name, old.Name)
					}
				}
			}
			return nil
		})
		s.release("sts/db", "v2")
		s.settles("the ready pods", "db-0=v1 db-1=v1 db-2=v2 db-3=v2", s.podImages("db"))
		s.reaches("the status", "replicas=4 current=2 updated=2 ready=4 available=4", s.statefulSetCounts("db"))

		// Below the partition, a pod comes back as it was.
		s.deletePod("db-0")
		s.reaches("the ready pods", "db-0=v1 db-1=v1 db-2=v2 db-3=v2", s.podImages("db"))
		s.patch("sts/db", `{"spec":{"updateStrategy":{"rollingUpdate":{"partition":0}}}}`)
		s.reaches("the ready pods", "db-0=v2 db-1=v2 db-2=v2 db-3=v2", s.podImages("db"))
		s.reaches("currentRevision", s.revisions("db")[1].Name, func() any { return s.statefulSet("db").Status.CurrentRevision })
	})
	before := identities(s.revisions("db"))
	s.kubectl("rollout", "undo", "sts/db")
	s.reaches("the ready pods", "db-0=v1 db-1=v1 db-2=v1 db-3=v1", s.podImages("db"))
	s.reaches("the status", "replicas=4 current=4 updated=4 ready=4 available=4", s.statefulSetCounts("db"))
	s.is("the history", "2=v2 3=v1", s.history("db")())
	s.is("the revisions", before, identities(s.revisions("db")))
}

func TestStatefulSetOnDeleteUpdatesOnlyDeletedPodsAndKeepsRevisionsInUse(t *testing.T) {
	s := shared(t)
	s.apply(statefulSet("db", "v1", "replicas: 2, revisionHistoryLimit: 0, updateStrategy: {type: OnDelete}"))
	s.reaches("the ready pods", "db-0=v1 db-1=v1", s.podImages("db"))
	before := identities(s.pods("db"))
	s.setImage("sts/db", "v2")
	s.reaches("the history", "1=v1 2=v2", s.history("db"))
	s.setImage("sts/db", "v3")
	s.reaches("the history", "1=v1 3=v3", s.history("db"))
	s.keeps("the pods", before, s.podIdentities("db"))
	s.deletePod("db-0")
	s.settles("the ready pods", "db-0=v3 db-1=v1", s.podImages("db"))
	s.reaches("the status", "replicas=2 current=1 updated=1 ready=2 available=2", s.statefulSetCounts("db"))
}

func TestStatefulSetWaitsMinReadySecondsBetweenPods(t *testing.T) {
	s := shared(t)
	s.apply(statefulSet("db", lab.ImageManual, "replicas: 2, minReadySeconds: 8"))
	s.active("db", 1)
	start := metav1.Now().Rfc3339Copy()
	s.ready("db-0", true)
	s.reaches("the status", "replicas=2 current=2 updated=2 ready=1 available=1", s.statefulSetCounts("db"))
	if waited := s.pod("db-1").CreationTimestamp.Sub(start.Time); waited < 8*time.Second {
		t.Errorf("db-1 was created %v after db-0 became ready", waited)
	}
	s.ready("db-1", true)
	s.reaches("the status", "replicas=2 current=2 updated=2 ready=2 available=2", s.statefulSetCounts("db"))
}
