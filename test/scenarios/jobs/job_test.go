package jobs

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestJobElasticIndexedShrinksAndGrows(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.Job("work", lab.ImageManual, "completionMode: Indexed, completions: 4, parallelism: 4, backoffLimit: 0"))
	s.Exit(s.AwaitActive("work", 4)[3].Name, 0)
	s.AwaitValue("the state", "active=3 succeeded=1", s.JobState("work"))
	s.Patch("job/work", `"spec":{"completions":2,"parallelism":2}`)
	s.AwaitValue("the state", "active=2", s.JobState("work"))
	s.Patch("job/work", `"spec":{"completions":4,"parallelism":4}`)
	s.AwaitValue("the active indexes", "0 1 2 3", s.ActiveIndexes("work"))
}

func TestJobAdoptsAnOrphanAndReleasesAStray(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.Job("work", lab.ImageManual, ""))
	name := s.AwaitActive("work", 1)[0].Name
	owners := func() any { return len(s.Pod(name).OwnerReferences) }
	s.Patch("pod/"+name, `"metadata":{"ownerReferences":null}`)
	s.AwaitValue("the number of its owners", 1, owners)
	s.AwaitValue("the tracked pods", name, s.TrackedPods)
	s.Patch("pod/"+name, `"metadata":{"labels":null}`)
	s.AwaitValue("the number of its owners", 0, owners)
	s.AwaitValue("the tracked pods", scene.Names(s.AwaitActive("work", 1)), s.TrackedPods)
}

func TestJobFailsAnIndexByRuleAndThenStopsTheRest(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.Job("work", lab.ImageManual,
		"completionMode: Indexed, completions: 3, parallelism: 2, backoffLimitPerIndex: 3, maxFailedIndexes: 0, "+
			"podFailurePolicy: {rules: [{action: FailIndex, onExitCodes: {operator: In, values: [42]}}]}"))
	s.Exit(s.AwaitActive("work", 2)[1].Name, 42)
	s.AwaitValue("the state", "failed=2 Failed/MaxFailedIndexesExceeded FailureTarget/MaxFailedIndexesExceeded", s.JobState("work"))
	s.ExpectValue("failedIndexes", "1", ptr.Deref(s.Job("work").Status.FailedIndexes, ""))
}

func TestJobRunsItsCompletionsWithinItsParallelism(t *testing.T) {
	s := scene.Shared(t)
	made := s.NeverMoreActive("work", 3)
	s.Apply(scene.Job("work", lab.ImageManual, "completions: 5, parallelism: 3"))
	first := s.AwaitActive("work", 3)
	s.ExpectController(&first[0], "Job", s.Job("work"))
	s.ExpectValue("the tracked pods", scene.Names(first), s.TrackedPods())
	s.Report(first[0].Name, true)
	s.AwaitValue("status.ready", 1, func() any { return ptr.Deref(s.Job("work").Status.Ready, -1) })
	for _, pod := range first {
		s.Exit(pod.Name, 0)
	}
	s.SettleValue("the state", "active=2 succeeded=3", s.JobState("work"))
	s.ExpectValue("completionTime is set", false, s.Job("work").Status.CompletionTime != nil)
	for _, pod := range s.AwaitActive("work", 2) {
		s.Exit(pod.Name, 0)
	}
	s.Do("wait", "job/work", "--for=condition=Complete", "--timeout=1m")
	s.ExpectValue("the state", scene.JobComplete(5), s.JobState("work")())
	st := s.Job("work").Status
	s.ExpectValue("startTime and completionTime are set", true, st.StartTime != nil && st.CompletionTime != nil)
	s.AwaitValue("the tracked pods", "", s.TrackedPods)
	s.ExpectValue("the pods that are kept", 5, s.PodCount("work")())
	s.ExpectValue("the number of pods there have been", 5, made())
}

func TestJobIndexedGivesEachIndexOnePod(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.Job("work", lab.ImageManual, "completionMode: Indexed, completions: 7, parallelism: 5"))
	s.AwaitValue("the active indexes", "0 1 2 3 4", s.ActiveIndexes("work"))
	for _, pod := range s.Pods("work") {
		i := scene.IndexOf(pod)
		s.ExpectValue("the name starts with the index", true, strings.HasPrefix(pod.Name, "work-"+i+"-"))
		s.ExpectValue("the host name", "work-"+i, pod.Spec.Hostname)
		s.ExpectValue("the index label", i, pod.Labels["batch.kubernetes.io/job-completion-index"])
		s.ExpectValue("the environment", "JOB_COMPLETION_INDEX",
			scene.Words(pod.Spec.Containers[0].Env, func(e corev1.EnvVar) string { return e.Name }))
		if i != "1" {
			s.Exit(pod.Name, 0)
		}
	}
	s.AwaitValue("completedIndexes", "0,2-4", func() any { return s.Job("work").Status.CompletedIndexes })

	// The record is in the Job's status: removing finished pods does not make their indexes run again.
	s.Do("delete", "pods", "--field-selector=status.phase=Succeeded", "--timeout=1m")
	s.SettleValue("the active indexes", "1 5 6", s.ActiveIndexes("work"))
	for _, pod := range s.AwaitActive("work", 3) {
		s.Exit(pod.Name, 0)
	}
	s.AwaitValue("the state", scene.JobComplete(7), s.JobState("work"))
	s.ExpectValue("completedIndexes", "0-6", s.Job("work").Status.CompletedIndexes)
}

func TestJobRetriesEachIndexUpToItsOwnLimit(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.Job("work", lab.ImageManual, "completionMode: Indexed, completions: 3, parallelism: 3, backoffLimitPerIndex: 1"))
	for _, pod := range s.AwaitActive("work", 3) {
		s.ExpectValue("the failure count of a first try", 0, pod.Annotations["batch.kubernetes.io/job-index-failure-count"])
		s.Exit(pod.Name, map[string]int32{"0": 1, "1": 1}[scene.IndexOf(pod)])
	}
	s.AwaitValue("the active indexes", "0 1", s.ActiveIndexes("work"))
	retries := map[string]string{}
	for _, pod := range s.AwaitActive("work", 2) {
		s.ExpectValue("the failure count of a retry", 1, pod.Annotations["batch.kubernetes.io/job-index-failure-count"])
		retries[scene.IndexOf(pod)] = pod.Name
	}
	s.Exit(retries["0"], 1)
	s.SettleValue("the state", "active=1 failed=3 succeeded=1", s.JobState("work"))
	s.Exit(retries["1"], 0)
	s.AwaitValue("the state", "failed=3 succeeded=2 Failed/FailedIndexes FailureTarget/FailedIndexes", s.JobState("work"))
	st := s.Job("work").Status
	s.ExpectValue("failedIndexes", "0", ptr.Deref(st.FailedIndexes, ""))
	s.ExpectValue("completedIndexes", "1,2", st.CompletedIndexes)
}

func TestJobAppliesTheFirstMatchingPodFailureRule(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.Job("work", lab.ImageManual, `backoffLimit: 5, podFailurePolicy: {rules: [
  {action: Ignore, onExitCodes: {operator: In, values: [75]}},
  {action: FailJob, onExitCodes: {containerName: app, operator: NotIn, values: [1]}}]}`))
	s.Exit(s.AwaitActive("work", 1)[0].Name, 75)
	next := s.AwaitActive("work", 1)[0]
	s.SettleValue("the state", "active=1", s.JobState("work"))
	s.Exit(next.Name, 42)
	s.SettleValue("the state", "failed=1 Failed/PodFailurePolicy FailureTarget/PodFailurePolicy", s.JobState("work"))
	s.ExpectValue("the number of pods", 2, s.PodCount("work")())
}

func TestJobSucceedsByPolicyOnceItsOtherPodsHaveStopped(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.Job("work", lab.ImageManual, `completionMode: Indexed, completions: 3, parallelism: 3, successPolicy: {rules: [{succeededIndexes: "0"}]}`))
	pods := s.AwaitActive("work", 3) // in order of index, as their names are
	letGo := s.HoldTerminating(pods[2].Name)
	s.Exit(pods[1].Name, 0)
	s.AwaitValue("the state", "active=2 succeeded=1", s.JobState("work"))
	s.Exit(pods[0].Name, 0)
	state := func() any { return scene.Conditions(s.Job("work").Status.Conditions) }
	s.SettleValue("the conditions", "map[SuccessCriteriaMet:True/SuccessPolicy]", state)
	s.AwaitActive("work", 0)
	letGo()
	s.AwaitValue("the conditions", "map[Complete:True/SuccessPolicy SuccessCriteriaMet:True/SuccessPolicy]", state)
	s.ExpectValue("completedIndexes", "0,1", s.Job("work").Status.CompletedIndexes)
	s.AwaitValue("the tracked pods", "", s.TrackedPods)
}

func TestJobStopsItsPodsAtTheActiveDeadline(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.Job("work", "v1", "parallelism: 2, activeDeadlineSeconds: 5"))
	s.AwaitValue("the state", "failed=2 Failed/DeadlineExceeded FailureTarget/DeadlineExceeded", s.JobState("work"))
	if ran := time.Since(s.Job("work").Status.StartTime.Time); ran < 5*time.Second {
		t.Errorf("the Job was stopped after %v", ran)
	}
	s.AwaitValue("the number of pods", 0, s.PodCount("work"))
}

func TestJobSuspensionRemovesPodsWithoutCountingThemAsFailed(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.Job("work", lab.ImageManual, "suspend: true, completions: 3, parallelism: 2, backoffLimit: 0"))
	s.AwaitValue("the state", "Suspended/JobSuspended", s.JobState("work"))
	s.ExpectValue("startTime is set", false, s.Job("work").Status.StartTime != nil)
	s.ExpectValue("the number of pods", 0, s.PodCount("work")())

	s.Patch("job/work", `"spec":{"suspend":false}`)
	s.Exit(s.AwaitActive("work", 2)[0].Name, 0)
	s.AwaitValue("the state", "active=2 succeeded=1", s.JobState("work"))
	s.ExpectValue("the conditions", "map[Suspended:False/JobResumed]", scene.Conditions(s.Job("work").Status.Conditions))
	started := s.Job("work").Status.StartTime

	s.Patch("job/work", `"spec":{"suspend":true}`)
	s.AwaitValue("the number of pods", 1, s.PodCount("work"))
	s.SettleValue("the state", "succeeded=1 Suspended/JobSuspended", s.JobState("work"))
	s.Patch("job/work", `"spec":{"suspend":false}`)
	for _, pod := range s.AwaitActive("work", 2) {
		s.Exit(pod.Name, 0)
	}
	s.AwaitValue("the state", scene.JobComplete(3), s.JobState("work"))
	if minor := lab.Minor(); minor != 32 && minor != 33 { // which may refuse that
		s.ExpectValue("startTime moved on resuming", true, started.Before(s.Job("work").Status.StartTime))
	}
}

func TestJobReplacesATerminatingPodAsItsPolicySays(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.Job("eager", "v1", ""), scene.Job("patient", "v1", "podReplacementPolicy: Failed"))
	patient, eager := s.AwaitActive("patient", 1)[0].Name, s.AwaitActive("eager", 1)[0].Name
	s.AwaitValue("the number of ready pods", 2, func() any { return len(scene.Where(s.Pods(""), scene.IsServing)) })
	letGo := s.HoldTerminating(patient)
	s.HoldTerminating(eager)
	s.Delete("pod/" + patient)
	s.Delete("pod/" + eager)
	s.AwaitValue("the state of eager", "active=1 failed=1 terminating=1", s.JobState("eager"))
	s.SettleValue("the state of patient", "terminating=1", s.JobState("patient"))
	s.ExpectValue("the number of its pods", 1, s.PodCount("patient")())
	letGo()
	s.AwaitValue("the state of patient", "active=1 failed=1", s.JobState("patient"))
}

func TestJobManagedByAnotherControllerIsLeftAlone(t *testing.T) {
	lab.Since(t, 32)
	s := scene.Shared(t)
	s.Apply(scene.Job("theirs", scene.ImageSucceeds, "managedBy: queue.example/dispatcher"))
	version := s.Job("theirs").ResourceVersion
	s.Apply(scene.Job("ours", scene.ImageSucceeds, "managedBy: kubernetes.io/job-controller"))
	s.AwaitValue("the state of ours", scene.JobComplete(1), s.JobState("ours"))
	s.KeepValue("the number of pods of theirs", 0, s.PodCount("theirs"))
	s.ExpectValue("its resourceVersion", version, s.Job("theirs").ResourceVersion)
	s.ExpectValue("its startTime is set", false, s.Job("theirs").Status.StartTime != nil)
}

func TestJobDeletionLeavesNoTrackingFinalizerBehind(t *testing.T) {
	s := scene.Shared(t)
	for _, cascade := range []string{"background", "foreground", "orphan"} {
		s.Apply(scene.Job(cascade, "v1", "parallelism: 2"))
		s.AwaitValue("the state", "active=2", s.JobState(cascade))
		s.Do("delete", "job", cascade, "--cascade="+cascade, "--timeout=1m")
	}
	s.AwaitValue("the tracked pods", "", s.TrackedPods)
	s.SettleValue("the pods that remain", "orphan orphan",
		func() any { return scene.Words(s.Pods(""), func(p corev1.Pod) string { return p.Labels["app"] }) })
}

// A namespace's pods go before its Jobs, so a pod that is kept for its successor must not wait for the Job to go.
func TestJobWithALimitForEachIndexDoesNotHoldItsNamespace(t *testing.T) {
	lab.BeyondUpstream(t)
	s := scene.Shared(t)
	s.Apply(scene.Job("work", lab.ImageManual, "completionMode: Indexed, completions: 2, parallelism: 2, backoffLimitPerIndex: 3"))
	s.Exit(s.AwaitActive("work", 2)[0].Name, 1)
	s.Do("delete", "namespace", s.NS, "--wait=false")
	s.AwaitValue("the number of pods", 0, s.PodCount(""))
	s.AwaitValue("the number of Jobs", 0, func() any { return len(s.Jobs("work")) })
}

func TestJobKeepsItsStartTimeWhileSuspendedAsItsReleaseDoes(t *testing.T) {
	s := scene.Shared(t)
	started := func() any { return s.Job("work").Status.StartTime != nil }
	s.Apply(scene.Job("work", lab.ImageManual, ""))
	s.AwaitValue("it has a startTime", true, started)
	s.Patch("job/work", `"spec":{"suspend":true}`)
	s.AwaitValue("the state", "Suspended/JobSuspended", s.JobState("work"))
	s.ExpectValue("it has a startTime", lab.Minor() < 36, started())
	s.Patch("job/work", `"spec":{"suspend":false}`)
	s.AwaitValue("the state", "active=1", s.JobState("work"))
	s.ExpectValue("it has a startTime", true, started())
}

func TestAJobWithAnEmptyManualSelectorRuns(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.Job("work", scene.ImageSucceeds, "manualSelector: true, selector: {}"))
	s.AwaitValue("the state", scene.JobComplete(1), s.JobState("work"))
}
