// Package ttlafterfinished deletes a finished Job once its ttlSecondsAfterFinished have passed. It reads only Jobs.
package ttlafterfinished

import (
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/jobstatus"
	"github.com/minikcm/minikcm/controllers/internal/kinds"
	"github.com/minikcm/minikcm/loop"
)

// Setup is the loop.
func Setup(l *loop.Loop) {
	jobs := loop.Watch(l, kinds.Jobs)
	loop.Reconcile(jobs, "ttl_jobs_to_delete", func(p *loop.Pass, job *batchv1.Job) error {
		ending, ttl := jobstatus.Ending(job), job.Spec.TTLSecondsAfterFinished
		if ending == nil || ttl == nil || loop.Terminating(job) {
			return nil
		}
		if ending.LastTransitionTime.IsZero() {
			jobs.Warn(p, job, "UnknownFinishTime", "The Job is kept, since its %s condition has no lastTransitionTime", ending.Type)
			return nil
		}
		if expiry := ending.LastTransitionTime.Add(time.Duration(*ttl) * time.Second); p.Now().Before(expiry) {
			p.WakeAt(expiry)
			jobs.Explain(p, job, loop.Finding{Text: "it has finished, and will be deleted", Due: expiry})
			return nil
		}
		// The precondition spares a Job whose time has just been extended.
		return jobs.Delete(p, job, loop.IfUnchanged(), loop.Propagate(metav1.DeletePropagationForeground))
	})
}
