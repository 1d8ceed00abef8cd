package job

import (
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/controllers/internal/jobstatus"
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
	return job == nil || job.UID != t.uid || managedHere(job) && (loop.Terminating(job) || jobstatus.Ending(job) != nil)
}

// setupOrphans adds a queue that removes the finalizer from pods that no Job will count, which could otherwise never be deleted.
// It also deletes the pods that appear after their Job has finished.
func (c *controller) setupOrphans(l *loop.Loop) {
	o := &orphans{controller: c, byTracker: loop.NewIndex(c.pods.Children, "job-tracker", trackerOf)}
	queue := loop.NewQueue(l, "job_orphan_pod", o.reconcileOrphans)
	check := func(t tracker) {
		if o.hasOrphans(t) {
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

type orphans struct {
	*controller
	byTracker loop.Index[*pod.Pod, tracker]
}

// hasOrphans goes by the caches alone.
func (o *orphans) hasOrphans(t tracker) bool {
	job, _ := o.jobs.Get(t.Namespace, t.Name)
	return t.abandonedBy(job) && o.byTracker.Count(t) > 0
}

func (o *orphans) reconcileOrphans(p *loop.Pass, t tracker) error {
	if !o.hasOrphans(t) {
		return nil
	}
	job, ok := o.jobs.Get(t.Namespace, t.Name)
	jobIsCached, hasController := ok && job.UID == t.uid, t.Name != ""
	if hasController && !jobIsCached {
		// The Job may be so new that the cache lacks it, and its pods would then never be counted.
		abandoned, err := o.jobs.ConfirmByList(p, t.Key, func(live *batchv1.Job, found bool) bool { return !found || t.abandonedBy(live) })
		if !abandoned {
			return err
		}
	}
	pods := o.byTracker.Get(t)
	if len(pods) > family.MaxPerPass {
		p.WakeAfter(0)
	}
	if jobIsCached && jobstatus.Ending(job) != nil {
		return loop.Parallel(batch(pods), func(late *pod.Pod) error { return o.removeLate(p, job, late) })
	}
	// A pod without a controller may just have been adopted, so it loses its finalizer only if it is unchanged.
	return o.removeFinalizers(p.Because("NoJob", loop.Itself, "no Job is left to count it"), batch(pods), !hasController)
}

// removeLate deals with a tracked pod of a finished Job. A Job finishes only when it has none, so this one comes from
// a create that timed out and landed late, and would do the work again. The finalizer is the only sign of that, so it goes last.
func (o *orphans) removeLate(p *loop.Pass, job *batchv1.Job, late *pod.Pod) error {
	p = p.Because("CreatedLate", o.jobs.Cause(job), "it has appeared after its Job finished")
	if late.Active() {
		if err := o.pods.Delete(p, job, late); err != nil {
			return err
		}
	}
	return o.removeFinalizer(p, late, false)
}
