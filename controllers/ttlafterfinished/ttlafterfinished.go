// Package ttlafterfinished deletes a finished Job once its ttlSecondsAfterFinished have passed.
//
// It reads only Jobs. The garbage collector then removes the Job's pods.
package ttlafterfinished

import (
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/jobstatus"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

// Setup watches Jobs, and reconciles each one when it changes and when it expires.
func Setup(l *loop.Loop) {
	c := &controller{jobs: loop.Watch(l, kinds.Jobs)}
	loop.Reconcile(c.jobs, "ttl_jobs_to_delete", c.reconcile)
	loop.Explainer(c.jobs, explain)
}

type controller struct {
	jobs *loop.Kind[*batchv1.Job]
}

func (c *controller) reconcile(p *loop.Pass, job *batchv1.Job) error {
	expiry, err := expiryOf(job)
	switch {
	case err != nil:
		c.jobs.Warn(p, job, "UnknownFinishTime", "The Job is kept, since %v", err)
		return nil
	case expiry.IsZero():
		return nil
	case p.Now().Before(expiry):
		p.WakeAt(expiry)
		return nil
	default:
		expired := p.Because("TTLExpired", loop.Itself, "it finished more than its ttlSecondsAfterFinished of %d ago", *job.Spec.TTLSecondsAfterFinished)
		// Someone may just have extended the TTL, so the delete fails if the Job has changed since it was read.
		return c.jobs.Delete(expired, job, loop.IfUnchanged(), loop.Propagate(metav1.DeletePropagationForeground))
	}
}

// expiryOf returns when a Job is to be deleted. That is the zero time if it has no TTL, has not finished, or is being deleted already.
func expiryOf(job *batchv1.Job) (time.Time, error) {
	ending, ttl := jobstatus.Ending(job), job.Spec.TTLSecondsAfterFinished
	if ending == nil || ttl == nil || loop.Terminating(job) {
		return time.Time{}, nil
	}
	if ending.LastTransitionTime.IsZero() {
		return time.Time{}, fmt.Errorf("its %s condition has no lastTransitionTime", ending.Type)
	}
	return ending.LastTransitionTime.Add(time.Duration(*ttl) * time.Second), nil
}
