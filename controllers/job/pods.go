package job

import (
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

const (
	indexKey      = batchv1.JobCompletionIndexAnnotation
	failuresKey   = batchv1.JobIndexFailureCountAnnotation
	ignoredKey    = batchv1.JobIndexIgnoredFailureCountAnnotation
	indexVariable = "JOB_COMPLETION_INDEX"
)

// scale removes or creates pods, and adjusts the status to match.
func (c *controller) scale(p *loop.Pass, r *run) (action string, _ error) {
	remembered, _ := c.streaks.Get(r.UID)
	before, _ := remembered.(streak)
	failures := before.extend(r)
	if failures.failures > 0 || before.failures > 0 {
		c.streaks.Add(r.UID, failures)
	}
	if doomed := batch(r.surplus()); len(doomed) > 0 {
		return actionDeleted, c.dismiss(p, r, doomed)
	}
	open, retryAt := r.openings(failures)
	if p.Rehearsal() {
		c.explain(p, r, retryAt)
	}
	if p.WakeAt(retryAt); len(open) == 0 {
		return actionTracking, nil
	}
	var created atomic.Int32
	err := family.CreateEach(p, c.pods, r.Job, open, func(index int) error {
		_, err := c.pods.Create(p, r.Job, c.newPod(r, index))
		if err == nil {
			created.Add(1)
		}
		return err
	})
	r.status.Active += created.Load()
	return actionCreated, err
}

// dismiss takes a pod's finalizer off before deleting it, so that it is not counted as failed.
// The precondition keeps the result of a pod that has just finished.
func (c *controller) dismiss(p *loop.Pass, r *run, doomed []*pod.Pod) error {
	err := loop.Parallel(doomed, func(spare *pod.Pod) error {
		if err := c.releaseOne(p, spare, true); err != nil {
			return err
		}
		return c.pods.Delete(p, r.Job, spare)
	})
	if err != nil {
		return err
	}
	for _, gone := range doomed {
		r.status.Active--
		*r.status.Terminating++
		if gone.Ready() {
			*r.status.Ready--
		}
	}
	return nil
}

func (c *controller) warnOfEdits(p *loop.Pass, r *run) {
	for _, member := range r.fresh {
		for _, key := range []string{indexKey, failuresKey, ignoredKey} {
			if text := member.Annotations[key]; text != "" && number(text) < 0 {
				c.jobs.Warn(p, r.Job, "InvalidAnnotation", "Ignoring %s on pod %s, since %.40q is not a usable number", key, member.Name, text)
			}
		}
	}
}

func (c *controller) newPod(r *run, index int) *corev1.Pod {
	fresh := c.pods.Stamp(r.Job, &r.Spec.Template)
	if !slices.Contains(fresh.Finalizers, batchv1.JobTrackingFinalizer) {
		fresh.Finalizers = append(fresh.Finalizers, batchv1.JobTrackingFinalizer)
	}
	if indexed(r.Job) {
		giveIndex(fresh, r.Name, strconv.Itoa(index))
	}
	if r.Spec.BackoffLimitPerIndex != nil {
		counted, ignored := r.failuresOf(index)
		fresh.Annotations[failuresKey] = strconv.Itoa(counted)
		if ignored > 0 {
			fresh.Annotations[ignoredKey] = strconv.Itoa(ignored)
		}
	}
	return fresh
}

func (r *run) failuresOf(index int) (counted, ignored int) {
	last := r.lastTry[index]
	if last == nil {
		return 0, 0
	}
	if counted, ignored = earlierFailures(last); r.countsAsFailure(last) {
		return counted + 1, ignored
	}
	return counted, ignored + 1
}

func giveIndex(fresh *corev1.Pod, job, index string) {
	const longestPrefix = 58 // the API server would cut a longer one, index and all
	metav1.SetMetaDataLabel(&fresh.ObjectMeta, indexKey, index)
	metav1.SetMetaDataAnnotation(&fresh.ObjectMeta, indexKey, index)
	fresh.Spec.Hostname = job + "-" + index
	suffix := "-" + index + "-"
	fresh.GenerateName = job[:min(len(job), longestPrefix-len(suffix))] + suffix

	source := &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: fmt.Sprintf("metadata.labels['%s']", indexKey)}}
	for _, containers := range [][]corev1.Container{fresh.Spec.InitContainers, fresh.Spec.Containers} {
		for i, container := range containers {
			if !slices.ContainsFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == indexVariable }) {
				containers[i].Env = append(containers[i].Env, corev1.EnvVar{Name: indexVariable, ValueFrom: source})
			}
		}
	}
}
