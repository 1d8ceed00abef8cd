// Package job runs a Job's pods until enough have succeeded, or the Job has failed.
//
// It reads Jobs, pods and namespaces. It creates, deletes and adopts pods, takes the tracking finalizer off them, and writes
// the Job's status. The finalizer makes the counts exact, wherever a crash falls: a pod that has ended is first listed in
// the status as uncounted, then loses its finalizer, and only then moves from the list to a counter.
package job

import (
	"errors"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/controllers/internal/jobstatus"
	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/controllers/internal/release"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

type controller struct {
	jobs    *loop.Kind[*batchv1.Job]
	spaces  *loop.Kind[*corev1.Namespace]
	pods    family.Pods[*batchv1.Job]
	queue   *loop.Queue[loop.Key]
	streaks *lru.Cache // streak by Job UID
	metrics metrics
	server  release.Server
}

// Setup is the loop.
func Setup(l *loop.Loop) {
	const failingJobs = 1 << 14
	c := &controller{jobs: loop.Watch(l, kinds.Jobs), streaks: lru.New(failingJobs), metrics: newMetrics(l.Metrics())}
	c.spaces = loop.Watch(l, kinds.Namespaces)
	c.pods = family.NewPods(l, c.jobs, func(job *batchv1.Job) *metav1.LabelSelector { return job.Spec.Selector })
	c.pods.Finalizer = batchv1.JobTrackingFinalizer
	c.queue = loop.NewQueue(l, "job", c.pass)
	c.watch()
	c.releaseAbandoned(l)
}

func (c *controller) pass(p *loop.Pass, key loop.Key) error {
	job, ok := c.jobs.Get(key.Namespace, key.Name)
	if !ok {
		return nil
	}
	if ending := jobstatus.Ending(job); ending != nil {
		c.jobs.Explain(p, job, loop.Finding{Text: "it has finished as " + string(ending.Type) + ": " + ending.Message})
		return nil
	}
	if !ours(job) {
		c.jobs.Explain(p, job, loop.Finding{Text: "it is managed by " + *job.Spec.ManagedBy, Advice: "check that controller"})
		return nil
	}
	c.jobs.About(p, job)
	began := p.Now()
	action, err := c.sync(p, job)
	if postponed := loop.Postponed(err) && loop.Routine(err); !postponed { // That is neither a success nor an error.
		c.metrics.synced(job, action, err, p.Now().Sub(began))
	}
	return err
}

func (c *controller) sync(p *loop.Pass, job *batchv1.Job) (action string, _ error) {
	pods, err := c.pods.Claim(p, job)
	if err != nil {
		return actionTracking, err
	}
	r := newRun(job, pods, p.Now())
	if loop.Terminating(job) {
		return actionTracking, c.writeStatus(p, r)
	}
	if space, ok := c.spaces.Get("", job.Namespace); ok {
		r.namespaceEnding = loop.Terminating(space)
	}
	r.settle()
	c.warnOfEdits(p, r)
	if r.verdict != nil {
		// The verdict is stored before any pod is stopped, since the pods may be the only evidence for it.
		if err := c.writeStatus(p, r); err != nil {
			return actionTracking, err
		}
		return actionTracking, errors.Join(c.pods.Delete(p, job, batch(r.active)...), c.release(p, batch(r.recorded), false))
	}
	p.WakeAt(r.deadline())
	action, scaleErr := c.scale(p, r)
	scaleErr = errors.Join(scaleErr, c.stopClock(p, r))
	if err := c.writeStatus(p, r); err != nil {
		return action, errors.Join(scaleErr, err)
	}
	return action, errors.Join(scaleErr, c.release(p, batch(r.recorded), false))
}

// stopClock takes a suspended Job's startTime away, in the releases in which upstream does.
func (c *controller) stopClock(p *loop.Pass, r *run) error {
	if !r.suspended() || r.status.StartTime == nil {
		return nil
	}
	clears, err := c.server.AtLeast(p, 36)
	if clears {
		r.status.StartTime = nil
	}
	return err
}

// refusesStartTime tells the API server's own objection to a startTime from a refusal by admission, which may pass.
func refusesStartTime(err error) bool {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) || refusal.ErrStatus.Details == nil {
		return false
	}
	return slices.ContainsFunc(refusal.ErrStatus.Details.Causes, func(c metav1.StatusCause) bool { return c.Field == "status.startTime" })
}

func (c *controller) writeStatus(p *loop.Pass, r *run) error {
	edit := func(job *batchv1.Job) { job.Status = *r.status }
	_, err := c.jobs.UpdateStatus(p, r.Job, edit)
	if first := r.Status.StartTime; refusesStartTime(err) && first != nil && !first.Equal(r.status.StartTime) {
		r.status.StartTime = first // some API servers, such as 1.33.4, refuse a resumed Job a new one
		_, err = c.jobs.UpdateStatus(p, r.Job, edit)
	}
	if err != nil {
		return err
	}
	c.metrics.counted(r.Job, r.status)
	if was, is := jobstatus.Holding(&r.Status, batchv1.JobSuspended), jobstatus.Holding(r.status, batchv1.JobSuspended); was == nil && is != nil {
		c.jobs.Event(p, r.Job, "Suspended", "Job suspended")
	} else if was != nil && is == nil {
		c.jobs.Event(p, r.Job, "Resumed", "Job resumed")
	}
	if failed := jobstatus.Holding(r.status, batchv1.JobFailed); failed != nil {
		c.jobs.Warn(p, r.Job, failed.Reason, "%s", failed.Message)
	} else if jobstatus.Holding(r.status, batchv1.JobComplete) != nil {
		if r.Spec.Completions != nil && r.status.Succeeded > *r.Spec.Completions {
			c.jobs.Warn(p, r.Job, "TooManySucceededPods", "Too many succeeded pods running after completion count reached")
		}
		c.jobs.Event(p, r.Job, "Completed", "Job completed")
	}
	return nil
}

// watch batches changes, since nearly every pass writes the status. What decides
// the next pod waits less the smaller the Job is, and what is only reported waits longest.
func (c *controller) watch() {
	const perPod, longest = 10 * time.Millisecond, time.Second
	c.jobs.OnChange(func(old, current *batchv1.Job) {
		switch {
		case current == nil:
			c.streaks.Remove(old.UID)
			c.queue.Reset(loop.KeyOf(old))
		case !ours(current) || jobstatus.Ending(current) != nil:
			c.streaks.Remove(current.UID)
		case old == nil:
			c.queue.Add(loop.KeyOf(current))
		case old.Generation != current.Generation:
			c.queue.Reset(loop.KeyOf(current))
		default:
			c.queue.AddAfter(loop.KeyOf(current), longest)
		}
	})
	loop.Wake(c.spaces, c.queue, func(space *corev1.Namespace) []loop.Key {
		if !loop.Terminating(space) {
			return nil
		}
		return objects.Keys(c.jobs.List(space.Name))
	})
	c.pods.Wake(func(key loop.Key) {
		if job, ok := c.jobs.Get(key.Namespace, key.Name); ok {
			c.queue.AddAfter(key, min(time.Duration(job.Status.Active)*perPod, longest))
		}
	}, func(old, current *pod.Pod) bool {
		return old.Meta != current.Meta || old.Finished() != current.Finished() || old.Terminating() != current.Terminating()
	})
	c.pods.Wake(func(key loop.Key) { c.queue.AddAfter(key, longest) }, func(old, current *pod.Pod) bool { return old.Status != current.Status })
}

func ours(job *batchv1.Job) bool {
	return ptr.Deref(job.Spec.ManagedBy, batchv1.JobControllerName) == batchv1.JobControllerName
}

// batch is as many as one pass deals with. Their changes wake the Job for the rest.
func batch(pods []*pod.Pod) []*pod.Pod { return pods[:min(len(pods), family.MaxPerPass)] }
