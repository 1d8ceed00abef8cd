package job

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/controllers/internal/jobstatus"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

var epoch = time.Unix(1_800_000_000, 0)

func accounted(job *batchv1.Job, pods []*corev1.Pod, now time.Time) *accounting {
	var projected []*pod.Pod
	for _, p := range pods {
		projected = append(projected, pod.Project(p.DeepCopy()))
	}
	return account(observe(job, projected, false, now))
}

func trackedPod(serial, index int, phase corev1.PodPhase) *corev1.Pod {
	return &corev1.Pod{Status: corev1.PodStatus{Phase: phase}, ObjectMeta: metav1.ObjectMeta{
		UID: types.UID(strconv.Itoa(serial)), CreationTimestamp: metav1.NewTime(epoch), Finalizers: []string{batchv1.JobTrackingFinalizer},
		Annotations: map[string]string{batchv1.JobCompletionIndexAnnotation: strconv.Itoa(index)},
	}}
}

func TestEachFinishedPodIsCountedOnceWhateverWritesAreLost(t *testing.T) {
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		lands := func() bool { return random.IntN(3) > 0 }
		job := &batchv1.Job{Spec: batchv1.JobSpec{Completions: new(1 + random.Int32N(9)), Parallelism: new(1 + random.Int32N(4))}}
		if seed%3 > 0 {
			job.Spec.CompletionMode = new(batchv1.IndexedCompletion)
		}
		if seed%3 > 1 {
			job.Spec.BackoffLimitPerIndex = new(int32(1))
		}
		var pods []*corev1.Pod
		made, ended, failuresAt := 0, map[corev1.PodPhase]int32{}, map[string]int{}
		for passes := 0; jobstatus.Ending(job) == nil; passes++ {
			before := job.DeepCopy()
			r := accounted(job, pods, epoch.Add(time.Hour))
			if !reflect.DeepEqual(job, before) {
				t.Fatalf("seed %d: the accounting has changed the cached Job", seed)
			}
			if passes > 2000 || len(r.surplus()) > 0 {
				t.Fatalf("seed %d: stuck, or with too many pods, at %+v", seed, job.Status)
			}
			open, _ := r.missingPods(streak{})
			for _, index := range open {
				if r.outcome == nil && lands() {
					made++
					counted, _ := r.failuresOf(index)
					pods = append(pods, trackedPod(made, index, corev1.PodRunning))
					pods[len(pods)-1].Annotations[batchv1.JobIndexFailureCountAnnotation] = strconv.Itoa(counted)
				}
			}
			stored := lands()
			if stored {
				job.Status = r.status
			}
			for _, p := range pods {
				if stored && lands() && slices.ContainsFunc(r.readyToRelease, func(known *pod.Pod) bool { return known.UID == p.UID }) {
					p.Finalizers = nil
				}
				if p.Status.Phase == corev1.PodRunning && lands() {
					p.Status.Phase = corev1.PodSucceeded
					if !lands() {
						p.Status.Phase = corev1.PodFailed
						failuresAt[p.Annotations[batchv1.JobCompletionIndexAnnotation]]++
					}
					ended[p.Status.Phase]++
				}
			}
			pods = slices.DeleteFunc(pods, func(p *corev1.Pod) bool { return p.Finalizers == nil && lands() })
		}
		var lost []int
		for index := range int(*job.Spec.Completions) {
			if job.Spec.BackoffLimitPerIndex != nil && failuresAt[strconv.Itoa(index)] == 2 {
				lost = append(lost, index)
			}
		}
		got := job.Status
		if got.Succeeded != ended[corev1.PodSucceeded] || got.Failed != ended[corev1.PodFailed] || int(got.Succeeded)+len(lost) != int(*job.Spec.Completions) {
			t.Fatalf("seed %d: %v with %v lost was counted as %+v", seed, ended, lost, got)
		}
	}
}

func TestOutcomes(t *testing.T) {
	exited := trackedPod(1, 0, corev1.PodFailed)
	exited.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 42}}}}
	restarted := trackedPod(1, 0, corev1.PodRunning)
	restarted.Status.ContainerStatuses = []corev1.ContainerStatus{{RestartCount: 2}}
	succeeded := trackedPod(1, 0, corev1.PodSucceeded)
	on42 := func(job *batchv1.Job, action batchv1.PodFailurePolicyAction) {
		codes := &batchv1.PodFailurePolicyOnExitCodesRequirement{Operator: batchv1.PodFailurePolicyOnExitCodesOpIn, Values: []int32{42}}
		job.Spec.PodFailurePolicy = &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{{Action: action, OnExitCodes: codes}}}
	}
	for name, tc := range map[string]struct {
		pod  *corev1.Pod
		edit func(*batchv1.Job)
		want string
	}{
		"a failure": {exited, func(*batchv1.Job) {}, "BackoffLimitExceeded"},
		"ignored":   {exited, func(job *batchv1.Job) { on42(job, "Ignore") }, ""},
		"FailJob":   {exited, func(job *batchv1.Job) { on42(job, "FailJob") }, "PodFailurePolicy"},
		"FailIndex": {exited, func(job *batchv1.Job) {
			on42(job, "FailIndex")
			job.Spec.BackoffLimit, job.Spec.BackoffLimitPerIndex, job.Spec.MaxFailedIndexes = nil, new(int32(5)), new(int32(0))
		}, "MaxFailedIndexesExceeded"},
		"restarts":  {restarted, func(job *batchv1.Job) { job.Spec.Template.Spec.RestartPolicy = "OnFailure" }, "BackoffLimitExceeded"},
		"overdue":   {restarted, func(job *batchv1.Job) { job.Spec.ActiveDeadlineSeconds = new(int64(60)) }, "DeadlineExceeded"},
		"never due": {restarted, func(job *batchv1.Job) { job.Spec.ActiveDeadlineSeconds = new(int64(1<<63 - 1)) }, ""},
		"resumed after the deadline": {restarted, func(job *batchv1.Job) {
			job.Spec.ActiveDeadlineSeconds = new(int64(60))
			job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobSuspended, Status: corev1.ConditionTrue}}
		}, ""},
		"succeededCount": {succeeded, func(job *batchv1.Job) {
			job.Spec.SuccessPolicy = &batchv1.SuccessPolicy{Rules: []batchv1.SuccessPolicyRule{{SucceededIndexes: new("0,2"), SucceededCount: new(int32(1))}}}
		}, "SuccessPolicy"},
		"scaled down to what is done": {succeeded, func(job *batchv1.Job) { job.Spec.Completions = new(int32(1)) }, "CompletionsReached"},
		"a queue of work":             {succeeded, func(job *batchv1.Job) { job.Spec.Completions, job.Spec.CompletionMode = nil, nil }, "CompletionsReached"},
	} {
		job := &batchv1.Job{Spec: batchv1.JobSpec{Completions: new(int32(3)), CompletionMode: new(batchv1.IndexedCompletion), BackoffLimit: new(int32(0))}}
		job.Status.StartTime = new(metav1.NewTime(epoch))
		tc.edit(job)
		got := ""
		if outcome := accounted(job, []*corev1.Pod{tc.pod}, epoch.Add(time.Hour)).outcome; outcome != nil {
			got = outcome.Reason
		}
		if got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestBackOffDoublesUntilASuccess(t *testing.T) {
	var failures streak
	var pauses []time.Duration
	for i, phase := range []corev1.PodPhase{corev1.PodFailed, corev1.PodFailed, corev1.PodFailed, corev1.PodSucceeded, corev1.PodFailed} {
		p := trackedPod(i, 0, phase)
		p.CreationTimestamp.Time = epoch.Add(time.Duration(i) * time.Hour)
		r := accounted(&batchv1.Job{}, []*corev1.Pod{p}, epoch)
		failures = failures.extend(r.progress).extend(r.progress)
		pauses = append(pauses, max(failures.retryAt().Sub(p.CreationTimestamp.Time), 0))
	}
	if got := fmt.Sprint(pauses); got != "[10s 20s 40s 0s 10s]" {
		t.Errorf("paused for %s", got)
	}
}

func TestAHugeJobIsStartedInBatches(t *testing.T) {
	job := &batchv1.Job{Spec: batchv1.JobSpec{Completions: new(int32(1<<31 - 1)), Parallelism: new(int32(1e5)), CompletionMode: new(batchv1.IndexedCompletion)}}
	job.Status.CompletedIndexes = "0-1999999999"
	if open, _ := accounted(job, nil, epoch).missingPods(streak{}); len(open) != 500 || open[0] != 2e9 {
		t.Errorf("opened %v", open)
	}
}

func TestASuspendedJobThatEndsIsNotMarkedSuspended(t *testing.T) {
	for completions, want := range map[int32]bool{0: false, 1: true} {
		r := accounted(&batchv1.Job{Spec: batchv1.JobSpec{Suspend: new(true), Completions: &completions}}, nil, epoch)
		if got := jobstatus.Holding(&r.status, batchv1.JobSuspended) != nil; got != want {
			t.Errorf("with %d completions: suspended is %t, want %t", completions, got, want)
		}
	}
}

func TestANewLeaderCountsTheFailuresWhosePodsAreGone(t *testing.T) {
	for succeeded, want := range map[int32]time.Duration{0: 80 * time.Second, 1: 10 * time.Second} {
		job := &batchv1.Job{Spec: batchv1.JobSpec{Completions: new(int32(5))}, Status: batchv1.JobStatus{Failed: 3, Succeeded: succeeded}}
		r := accounted(job, []*corev1.Pod{trackedPod(1, 0, corev1.PodFailed)}, epoch)
		if got := (streak{}).extend(r.progress).retryAt().Sub(epoch); got != want {
			t.Errorf("with %d successes it pauses for %v, want %v", succeeded, got, want)
		}
	}
}

func TestTheDeadlineRunsFromTheResumptionThoughTheStartTimeIsOld(t *testing.T) {
	resumed := time.Unix(10000, 0)
	job := &batchv1.Job{
		Spec: batchv1.JobSpec{ActiveDeadlineSeconds: new(int64(60))},
		Status: batchv1.JobStatus{
			StartTime:  new(metav1.NewTime(resumed.Add(-time.Hour))),
			Conditions: []batchv1.JobCondition{{Type: batchv1.JobSuspended, Status: corev1.ConditionFalse, LastTransitionTime: metav1.NewTime(resumed)}},
		},
	}
	if got := accounted(job, nil, resumed).deadline; !got.Equal(resumed.Add(time.Minute)) {
		t.Errorf("the deadline is %v after the resumption", got.Sub(resumed))
	}
}
