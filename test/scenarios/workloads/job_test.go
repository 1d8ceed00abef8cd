package workloads

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/test/lab"
)

func TestJobRunsItsCompletionsWithinItsParallelism(t *testing.T) {
	s := shared(t)
	made := s.neverMoreActive("work", 3)
	s.apply(job("work", lab.ImageManual, "completions: 5, parallelism: 3"))
	first := s.active("work", 3)
	s.controlledBy(&first[0], "Job", s.job("work"))
	s.is("the tracked pods", names(first), s.tracked())
	s.ready(first[0].Name, true)
	s.reaches("status.ready", 1, func() any { return ptr.Deref(s.job("work").Status.Ready, -1) })
	for _, pod := range first {
		s.exit(pod.Name, 0)
	}
	s.settles("the state", "active=2 succeeded=3", s.jobState("work"))
	s.is("completionTime is set", false, s.job("work").Status.CompletionTime != nil)
	for _, pod := range s.active("work", 2) {
		s.exit(pod.Name, 0)
	}
	s.kubectl("wait", "job/work", "--for=condition=Complete", "--timeout=1m")
	s.is("the state", complete(5), s.jobState("work")())
	st := s.job("work").Status
	s.is("startTime and completionTime are set", true, st.StartTime != nil && st.CompletionTime != nil)
	s.reaches("the tracked pods", "", s.tracked)
	s.is("the pods that are kept", 5, s.podCount("work")())
	s.is("the number of pods there have been", 5, made())
}

func TestJobIndexedGivesEachIndexOnePod(t *testing.T) {
	s := shared(t)
	s.apply(job("work", lab.ImageManual, "completionMode: Indexed, completions: 7, parallelism: 5"))
	s.reaches("the active indexes", "0 1 2 3 4", s.indexes("work"))
	for _, pod := range s.pods("work") {
		i := indexOf(pod)
		s.is("the name starts with the index", true, strings.HasPrefix(pod.Name, "work-"+i+"-"))
		s.is("the host name", "work-"+i, pod.Spec.Hostname)
		s.is("the index label", i, pod.Labels["batch.kubernetes.io/job-completion-index"])
		s.is("the environment", "JOB_COMPLETION_INDEX", words(pod.Spec.Containers[0].Env, func(e corev1.EnvVar) string { return e.Name }))
		if i != "1" {
			s.exit(pod.Name, 0)
		}
	}
	s.reaches("completedIndexes", "0,2-4", func() any { return s.job("work").Status.CompletedIndexes })

	// The record is in the Job's status: removing finished pods does not make their indexes run again.
	s.kubectl("delete", "pods", "--field-selector=status.phase=Succeeded", "--timeout=1m")
	s.settles("the active indexes", "1 5 6", s.indexes("work"))
	for _, pod := range s.active("work", 3) {
		s.exit(pod.Name, 0)
	}
	s.reaches("the state", complete(7), s.jobState("work"))
	s.is("completedIndexes", "0-6", s.job("work").Status.CompletedIndexes)
}

func TestJobBacksOffAndGivesUpAtItsBackoffLimit(t *testing.T) {
	s := shared(t)
	s.apply(job("work", fails, "backoffLimit: 1"))
	s.settles("the state", "failed=2 Failed/BackoffLimitExceeded FailureTarget/BackoffLimitExceeded", s.jobState("work"))
	pods := s.pods("work")
	if len(pods) != 2 {
		t.Fatalf("%d pods, want the two that failed", len(pods))
	}
	if gap := pods[0].CreationTimestamp.Sub(pods[1].CreationTimestamp.Time).Abs(); gap < 9*time.Second {
		t.Errorf("the retry came after %v; the first back-off is 10s", gap)
	}
	s.is("completionTime is set", false, s.job("work").Status.CompletionTime != nil)
	s.is("the tracked pods", "", s.tracked())
}

func TestJobRetriesEachIndexUpToItsOwnLimit(t *testing.T) {
	s := shared(t)
	s.apply(job("work", lab.ImageManual, "completionMode: Indexed, completions: 3, parallelism: 3, backoffLimitPerIndex: 1"))
	for _, pod := range s.active("work", 3) {
		s.is("the failure count of a first try", 0, pod.Annotations["batch.kubernetes.io/job-index-failure-count"])
		s.exit(pod.Name, map[string]int32{"0": 1, "1": 1}[indexOf(pod)])
	}
	s.reaches("the active indexes", "0 1", s.indexes("work"))
	retries := map[string]string{}
	for _, pod := range s.active("work", 2) {
		s.is("the failure count of a retry", 1, pod.Annotations["batch.kubernetes.io/job-index-failure-count"])
		retries[indexOf(pod)] = pod.Name
	}
	s.exit(retries["0"], 1)
	s.settles("the state", "active=1 failed=3 succeeded=1", s.jobState("work"))
	s.exit(retries["1"], 0)
	s.reaches("the state", "failed=3 succeeded=2 Failed/FailedIndexes FailureTarget/FailedIndexes", s.jobState("work"))
	st := s.job("work").Status
	s.is("failedIndexes", "0", ptr.Deref(st.FailedIndexes, ""))
	s.is("completedIndexes", "1,2", st.CompletedIndexes)
}

func TestJobAppliesTheFirstMatchingPodFailureRule(t *testing.T) {
	s := shared(t)
	s.apply(job("work", lab.ImageManual, `backoffLimit: 5, podFailurePolicy: {rules: [
  {action: Ignore, onExitCodes: {operator: In, values: [75]}},
  {action: FailJob, onExitCodes: {containerName: app, operator: NotIn, values: [1]}}]}`))
	s.exit(s.active("work", 1)[0].Name, 75)
	next := s.active("work", 1)[0]
	s.settles("the state", "active=1", s.jobState("work"))
	s.exit(next.Name, 42)
	s.settles("the state", "failed=1 Failed/PodFailurePolicy FailureTarget/PodFailurePolicy", s.jobState("work"))
	s.is("the number of pods", 2, s.podCount("work")())
}

func TestJobSucceedsByPolicyOnceItsOtherPodsHaveStopped(t *testing.T) {
	s := shared(t)
	s.apply(job("work", lab.ImageManual, `completionMode: Indexed, completions: 3, parallelism: 3, successPolicy: {rules: [{succeededIndexes: "0"}]}`))
	pods := s.active("work", 3) // in order of index, as their names are
	letGo := s.hold(pods[2].Name)
	s.exit(pods[1].Name, 0)
	s.reaches("the state", "active=2 succeeded=1", s.jobState("work"))
	s.exit(pods[0].Name, 0)
	state := func() any { return conditions(s.job("work").Status.Conditions) }
	s.settles("the conditions", "map[SuccessCriteriaMet:True/SuccessPolicy]", state)
	s.active("work", 0)
	letGo()
	s.reaches("the conditions", "map[Complete:True/SuccessPolicy SuccessCriteriaMet:True/SuccessPolicy]", state)
	s.is("completedIndexes", "0,1", s.job("work").Status.CompletedIndexes)
	s.reaches("the tracked pods", "", s.tracked)
}

func TestJobStopsItsPodsAtTheActiveDeadline(t *testing.T) {
	s := shared(t)
	s.apply(job("work", "v1", "parallelism: 2, activeDeadlineSeconds: 10"))
	s.reaches("the state", "failed=2 Failed/DeadlineExceeded FailureTarget/DeadlineExceeded", s.jobState("work"))
	if ran := time.Since(s.job("work").Status.StartTime.Time); ran < 10*time.Second {
		t.Errorf("the Job was stopped after %v", ran)
	}
	s.reaches("the number of pods", 0, s.podCount("work"))
}

func TestJobSuspensionRemovesPodsWithoutCountingThemAsFailed(t *testing.T) {
	s := shared(t)
	s.apply(job("work", lab.ImageManual, "suspend: true, completions: 3, parallelism: 2, backoffLimit: 0"))
	s.reaches("the state", "Suspended/JobSuspended", s.jobState("work"))
	s.is("startTime is set", false, s.job("work").Status.StartTime != nil)
	s.is("the number of pods", 0, s.podCount("work")())

	s.patch("job/work", `{"spec":{"suspend":false}}`)
	s.exit(s.active("work", 2)[0].Name, 0)
	s.reaches("the state", "active=2 succeeded=1", s.jobState("work"))
	s.is("the conditions", "map[Suspended:False/JobResumed]", conditions(s.job("work").Status.Conditions))
	started := s.job("work").Status.StartTime

	s.patch("job/work", `{"spec":{"suspend":true}}`)
	s.reaches("the number of pods", 1, s.podCount("work"))
	s.settles("the state", "succeeded=1 Suspended/JobSuspended", s.jobState("work"))
	s.patch("job/work", `{"spec":{"suspend":false}}`)
	for _, pod := range s.active("work", 2) {
		s.exit(pod.Name, 0)
	}
	s.reaches("the state", complete(3), s.jobState("work"))
	if minor := lab.Minor(); minor != 32 && minor != 33 { // which may refuse that
		s.is("startTime moved on resuming", true, started.Before(s.job("work").Status.StartTime))
	}
}

func TestJobReplacesATerminatingPodAsItsPolicySays(t *testing.T) {
	s := shared(t)
	s.apply(job("eager", "v1", ""), job("patient", "v1", "podReplacementPolicy: Failed"))
	patient, eager := s.active("patient", 1)[0].Name, s.active("eager", 1)[0].Name
	s.reaches("the number of ready pods", 2, func() any { return len(where(s.pods(""), isServing)) })
	letGo := s.hold(patient)
	s.hold(eager)
	s.deletePod(patient)
	s.deletePod(eager)
	s.reaches("the state of eager", "active=1 failed=1 terminating=1", s.jobState("eager"))
	s.settles("the state of patient", "terminating=1", s.jobState("patient"))
	s.is("the number of its pods", 1, s.podCount("patient")())
	letGo()
	s.reaches("the state of patient", "active=1 failed=1", s.jobState("patient"))
}

func TestJobManagedByAnotherControllerIsLeftAloneSince132(t *testing.T) {
	s := shared(t)
	s.apply(job("theirs", succeeds, "managedBy: queue.example/dispatcher"))
	version := s.job("theirs").ResourceVersion
	s.apply(job("ours", succeeds, "managedBy: kubernetes.io/job-controller"))
	s.reaches("the state of ours", complete(1), s.jobState("ours"))
	s.keeps("the number of pods of theirs", 0, s.podCount("theirs"))
	s.is("its resourceVersion", version, s.job("theirs").ResourceVersion)
	s.is("its startTime is set", false, s.job("theirs").Status.StartTime != nil)
}

func TestJobDeletionLeavesNoTrackingFinalizerBehind(t *testing.T) {
	s := shared(t)
	for _, cascade := range []string{"background", "foreground", "orphan"} {
		s.apply(job(cascade, "v1", "parallelism: 2"))
		s.reaches("the state", "active=2", s.jobState(cascade))
		s.kubectl("delete", "job", cascade, "--cascade="+cascade, "--timeout=1m")
	}
	s.reaches("the tracked pods", "", s.tracked)
	s.settles("the pods that remain", "orphan orphan", func() any { return words(s.pods(""), func(p corev1.Pod) string { return p.Labels["app"] }) })
}
