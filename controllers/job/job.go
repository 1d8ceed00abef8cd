// Package job runs a Job's pods until enough of them have succeeded, or the Job has failed.
//
// It reads Jobs, pods and namespaces. It creates, deletes and adopts pods, removes their finalizer, and writes the Job's status.
// For a Job whose pods are scheduled as a group, it also keeps a Workload and a PodGroup (groups.go).
// After a pod has failed, the next one waits for a back-off of ten seconds to ten minutes (backoff.go).
//
// Finished pods can be deleted at any time, so the counters in the status are the only lasting record of them. Every pod is
// created with the finalizer batch.kubernetes.io/job-tracking, and is counted exactly once, wherever a crash falls, in three writes:
//
//  1. The UID of the finished pod is added to status.uncountedTerminatedPods.
//  2. The pod's finalizer is removed.
//  3. A later pass moves the UID from that list into status.succeeded or status.failed.
//
// A Job ends in two steps. The condition SuccessCriteriaMet or FailureTarget fixes its outcome, and its remaining pods are
// deleted. Complete or Failed follows once every pod has stopped and has been counted.
//
// The decisions are pure functions: [account] works out the status (accounting.go), [decideOutcome] the outcome (outcome.go),
// and [planPods] the pods to create or delete (plan.go).
package job

import (
	"errors"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/gates"
	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/controllers/internal/jobstatus"
	"github.com/minikcm/minikcm/controllers/internal/known"
	"github.com/minikcm/minikcm/controllers/internal/release"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// Config holds the loop's settings.
type Config struct{ Gates gates.Settings }

// Setup watches Jobs, pods and namespaces, and reconciles a Job when it or one of its pods changes, in batches of
// up to a second (wake.go). A second queue removes the finalizer from pods that no Job will count (orphans.go).
func (cfg Config) Setup(l *loop.Loop) {
	c := &controller{Config: cfg, jobs: loop.Watch(l, kinds.Jobs), namespaces: loop.Watch(l, kinds.Namespaces)}
	c.metrics = newMetrics(l.Metrics())
	c.groups = cfg.watchGroups(l, c.jobs)
	c.pods = family.NewPods(l, c.jobs, func(job *batchv1.Job) *metav1.LabelSelector { return job.Spec.Selector })
	c.pods.Finalizer = batchv1.JobTrackingFinalizer
	c.pods.AllowsEmptySelector = true // The API server admits one under manualSelector.
	c.streaks = loop.NewMemory[streak](c.jobs)
	c.wake(loop.NewQueue(l, "job", c.reconcileKey))
	c.setupOrphans(l)
	c.pods.Children.OnChange(c.countTracking)
	loop.Explainer(c.jobs, c.explain)
}

type controller struct {
	Config
	jobs       *loop.Kind[*batchv1.Job]
	namespaces *loop.Kind[*corev1.Namespace]
	pods       family.Pods[*batchv1.Job]
	streaks    *loop.Memory[streak] // Each Job's failures in a row decide its back-off.
	groups     *groups
	metrics    metrics
	server     release.Server // The API server's version decides whether a suspended Job keeps its startTime.
}

// reconcileKey reconciles a Job unless it has finished or another controller manages it, and records the metrics.
func (c *controller) reconcileKey(p *loop.Pass, key loop.Key) error {
	job, ok := c.jobs.Get(key.Namespace, key.Name)
	if !ok || jobstatus.Ending(job) != nil || !managedHere(job) {
		return nil
	}
	c.jobs.About(p, job)
	if err := checkValues(job); err != nil {
		c.jobs.Warn(p, job, known.Reason, "The Job is left as it is, since %v", err)
		return nil
	}
	began := p.Now()
	action, err := c.reconcile(p, job)
	c.metrics.synced(job, action, err, p.Now().Sub(began))
	return err
}

// reconcile counts a Job's pods, and then runs or finishes the Job. The action that it returns is only a label for the metrics.
func (c *controller) reconcile(p *loop.Pass, job *batchv1.Job) (action, error) {
	pods, err := c.pods.Claim(p, job)
	if err != nil {
		return actionTracking, err
	}
	seen := observe(job, pods, c.namespaceTerminating(job), p.Now())
	if loop.Terminating(job) {
		// The Job's results no longer count, so the second queue removes its pods' finalizers.
		return actionTracking, c.writeStatus(p, job, withPodCounts(job.Status, pods))
	}

	a := account(seen)
	c.warnOfBadAnnotations(p, job, a.notYetInStatus)
	if a.outcome != nil {
		return actionTracking, c.finish(p, a)
	}
	return c.run(p, a)
}

// run takes a Job whose outcome is still open one step further.
func (c *controller) run(p *loop.Pass, a *accounting) (action, error) {
	next := planPods(a.progress, c.updateStreak(a.progress))
	p.WakeAt(a.deadline)
	p.WakeAt(next.retryAt)

	group, groupErr := c.groups.ensure(p, a.observed)
	if groupErr != nil && group == "" {
		next.create = nil // A pod that was created outside its group could never join it.
	}
	status, podsErr := c.apply(p, a, next, group)
	status, versionErr := c.clearStartTimeIfSuspended(p, a.observed, status)

	// A pod may lose its finalizer only after the status that lists it has been stored.
	err := c.writeStatus(p, a.Job, status)
	if err == nil {
		err = c.releaseCounted(p, a)
	}
	return next.action(), errors.Join(groupErr, podsErr, versionErr, err)
}

// finish stops the pods of a Job whose outcome is known. It stores the outcome first, because those pods may be the only evidence for it.
func (c *controller) finish(p *loop.Pass, a *accounting) error {
	if err := c.writeStatus(p, a.Job, a.status); err != nil {
		return err
	}
	ended := p.Because("JobEnded", c.jobs.Cause(a.Job), "its Job has reached %s, for the reason %s", a.outcome.Type, a.outcome.Reason)
	deleteErr := c.pods.Delete(ended, a.Job, batch(a.active)...)
	return errors.Join(deleteErr, c.releaseCounted(p, a))
}

// releaseCounted removes the tracking finalizer of the pods that the stored status accounts for.
func (c *controller) releaseCounted(p *loop.Pass, a *accounting) error {
	return c.removeFinalizers(p.Because("PodCounted", loop.Itself, "its Job has taken account of it"), batch(a.readyToRelease), false)
}

func (c *controller) namespaceTerminating(job *batchv1.Job) bool {
	namespace, ok := c.namespaces.Get("", job.Namespace)
	return ok && loop.Terminating(namespace)
}

func managedHere(job *batchv1.Job) bool {
	return ptr.Deref(job.Spec.ManagedBy, batchv1.JobControllerName) == batchv1.JobControllerName
}

// checkValues fails for a Job whose pods would be made or counted by rules that this loop lacks.
func checkValues(job *batchv1.Job) error {
	return errors.Join(
		known.Check("spec.completionMode", ptr.Deref(job.Spec.CompletionMode, ""), batchv1.NonIndexedCompletion, batchv1.IndexedCompletion),
		known.Check("spec.podReplacementPolicy", ptr.Deref(job.Spec.PodReplacementPolicy, ""), batchv1.TerminatingOrFailed, batchv1.Failed),
	)
}

// batch returns as many pods as one pass deals with. Their changes wake the Job for the rest.
func batch(pods []*pod.Pod) []*pod.Pod { return pods[:min(len(pods), family.MaxPerPass)] }
