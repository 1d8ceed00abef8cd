package job

import (
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/controllers/internal/jobstatus"
	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// wake says when a Job is reconciled. Nearly every pass writes the status, so changes are taken in batches. A change that can
// lead to a new pod waits for a time that grows with the Job, and one that is only reported waits for the longest time.
func (c *controller) wake(queue *loop.Queue[loop.Key]) {
	const perPod, longest = 10 * time.Millisecond, time.Second
	c.jobs.OnChange(func(old, current *batchv1.Job) {
		switch {
		case current == nil:
			queue.Reset(loop.KeyOf(old))
		case !managedHere(current) || jobstatus.Ending(current) != nil:
			c.streaks.Forget(current)
		case old == nil:
			queue.Add(loop.KeyOf(current))
		case old.Generation != current.Generation:
			queue.Reset(loop.KeyOf(current))
		default:
			queue.AddAfter(loop.KeyOf(current), longest)
		}
	})
	loop.Wake(c.namespaces, queue, func(namespace *corev1.Namespace) []loop.Key {
		if !loop.Terminating(namespace) {
			return nil
		}
		return objects.Keys(c.jobs.List(namespace.Name))
	})
	wakeSoon := func(key loop.Key) {
		if job, ok := c.jobs.Get(key.Namespace, key.Name); ok {
			queue.AddAfter(key, min(time.Duration(job.Status.Active)*perPod, longest))
		}
	}
	c.pods.Wake(wakeSoon, func(old, current *pod.Pod) bool {
		return old.Meta != current.Meta || old.Finished() != current.Finished() || old.Terminating() != current.Terminating()
	})
	wakeLater := func(key loop.Key) { queue.AddAfter(key, longest) }
	c.pods.Wake(wakeLater, func(old, current *pod.Pod) bool { return old.Status != current.Status })
}
