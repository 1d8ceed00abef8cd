package job

import (
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/controllers/internal/jobstatus"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// tracker names the Job that a tracked pod is to be counted by. For pods with no controller it has only their namespace.
type tracker struct {
	loop.Key
	uid types.UID
}

// trackerOf returns none for a pod that is not tracked, or that some other kind controls.
func trackerOf(p *pod.Pod) []tracker {
	if !tracked(p) {
		return nil
	}
	switch ref := loop.ControllerOf(p); {
	case ref == nil:
		return []tracker{{Key: loop.Key{Namespace: p.Namespace}}}
	case ref.Kind == "Job" && ref.APIVersion == batchv1.SchemeGroupVersion.String():
		return []tracker{{loop.Key{Namespace: p.Namespace, Name: ref.Name}, ref.UID}}
	default:
		return nil
	}
}

// abandonedBy reports whether a tracker's pods will never be counted, given the Job of its name or nil.
func (t tracker) abandonedBy(job *batchv1.Job) bool {
	return job == nil || job.UID != t.uid || ours(job) && (loop.Terminating(job) || jobstatus.Ending(job) != nil)
}

// releaseAbandoned adds a queue that takes the finalizer off pods that no Job will count, which could otherwise never be deleted.
// It also removes the pods that appear after their Job has finished.
func (c *controller) releaseAbandoned(l *loop.Loop) {
	byTracker := loop.NewIndex(c.pods.Children, "job-tracker", trackerOf)
	suspect := func(t tracker) bool {
		job, _ := c.jobs.Get(t.Namespace, t.Name)
		return t.abandonedBy(job) && byTracker.Count(t) > 0
	}
	queue := loop.NewQueue(l, "job_orphan_pod", func(p *loop.Pass, t tracker) error {
		if !suspect(t) {
			return nil
		}
		if cached, ok := c.jobs.Get(t.Namespace, t.Name); t.Name != "" && (!ok || cached.UID != t.uid) { // the cache may be behind
			if live, _, err := c.jobs.LiveByList(p, t.Key); err != nil || !t.abandonedBy(live) {
				p.WakeAfter(timing.Recheck)
				return err
			}
		}
		pods := byTracker.Get(t)
		if len(batch(pods)) < len(pods) {
			p.WakeAfter(0)
		}
		if job, ok := c.jobs.Get(t.Namespace, t.Name); ok && job.UID == t.uid && jobstatus.Ending(job) != nil {
			return loop.Parallel(batch(pods), func(late *pod.Pod) error { return c.removeLate(p, job, late) })
		}
		return c.release(p, batch(pods), t.Name == "") // a pod with no controller may just have been adopted
	})
	check := func(t tracker) {
		if suspect(t) {
			queue.Add(t)
		}
	}
	c.pods.Children.OnChange(func(old, current *pod.Pod) {
		if current != nil && (old == nil || old.Meta != current.Meta) {
			for _, t := range trackerOf(current) {
				check(t)
			}
		}
	})
	c.jobs.OnLaterChange(func(old, current *batchv1.Job) {
		for _, job := range []*batchv1.Job{old, current} {
			if job != nil {
				check(tracker{loop.KeyOf(job), job.UID})
			}
		}
	})
}

// removeLate deals with a tracked pod of a finished Job. A Job finishes only when it has none, so this one comes from
// a create that timed out and landed late, and would do the work again. The finalizer is the only sign of that, so it goes last.
func (c *controller) removeLate(p *loop.Pass, job *batchv1.Job, late *pod.Pod) error {
	if late.Active() {
		if err := c.pods.Delete(p, job, late); err != nil {
			return err
		}
	}
	return c.releaseOne(p, late, false)
}

func (c *controller) release(p *loop.Pass, pods []*pod.Pod, ifUnchanged bool) error {
	return loop.Parallel(pods, func(held *pod.Pod) error { return c.releaseOne(p, held, ifUnchanged) })
}

func (c *controller) releaseOne(p *loop.Pass, held *pod.Pod, ifUnchanged bool) error {
	if !tracked(held) {
		return nil
	}
	meta := loop.Fields{"$deleteFromPrimitiveList/finalizers": []string{batchv1.JobTrackingFinalizer}}
	_, err := c.pods.Children.Patch(p, held, loop.Patch{Strategic: true, IfUnchanged: ifUnchanged, Fields: loop.Fields{"metadata": meta}})
	if err != nil && !loop.Absent(err) { // a webhook may refuse with a 404 too
		return fmt.Errorf("removing the tracking finalizer of pod %s: %w", held.Name, err)
	}
	return nil
}
