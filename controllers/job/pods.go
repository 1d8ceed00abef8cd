package job

import (
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
	"github.com/minikcm/minikcm/loop/meta"
)

const (
	indexKey      = batchv1.JobCompletionIndexAnnotation
	failuresKey   = batchv1.JobIndexFailureCountAnnotation
	ignoredKey    = batchv1.JobIndexIgnoredFailureCountAnnotation
	indexVariable = "JOB_COMPLETION_INDEX"
)

// apply carries a plan out. New pods join the PodGroup, unless its name is empty.
// It returns the accounted status, corrected for the pods that it has created or deleted.
func (c *controller) apply(p *loop.Pass, a *accounting, next plan, group string) (batchv1.JobStatus, error) {
	status := *a.status.DeepCopy()
	if err := loop.Parallel(next.delete, func(surplus *pod.Pod) error { return c.deleteUncounted(p, a.Job, surplus) }); err != nil {
		return status, err
	}
	for _, deleted := range next.delete {
		status.Active--
		*status.Terminating++
		if deleted.Ready() {
			*status.Ready--
		}
	}

	var created atomic.Int32
	err := family.CreateEach(p, c.pods, a.Job, next.create, func(index int) error {
		fresh := c.newPod(a.progress, index)
		if group != "" {
			fresh.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: &group}
		}
		_, err := c.pods.Create(p, a.Job, fresh)
		if err == nil {
			created.Add(1)
		}
		return err
	})
	status.Active += created.Load()
	return status, err
}

// deleteUncounted removes a pod's finalizer before deleting it, so that it does not count as failed.
// That fails if the pod has changed, so the result of a pod that has just finished is not lost.
func (c *controller) deleteUncounted(p *loop.Pass, job *batchv1.Job, surplus *pod.Pod) error {
	if ptr.Deref(job.Spec.Suspend, false) {
		p = p.Because("JobSuspended", c.jobs.Cause(job), "its Job is suspended")
	} else {
		p = p.Because("Surplus", c.jobs.Cause(job), "its Job has more pods than it needs, or another pod for the same index")
	}
	if err := c.removeFinalizer(p, surplus, true); err != nil {
		return err
	}
	return c.pods.Delete(p, job, surplus)
}

func (c *controller) removeFinalizers(p *loop.Pass, pods []*pod.Pod, ifUnchanged bool) error {
	return loop.Parallel(pods, func(target *pod.Pod) error { return c.removeFinalizer(p, target, ifUnchanged) })
}

// removeFinalizer sends a strategic merge patch. Unlike [loop.Client.RemoveFinalizer], that need not conflict with the kubelet's writes.
func (c *controller) removeFinalizer(p *loop.Pass, target *pod.Pod, ifUnchanged bool) error {
	if !tracked(target) {
		return nil
	}
	metadata := loop.Fields{"$deleteFromPrimitiveList/finalizers": []string{batchv1.JobTrackingFinalizer}}
	_, err := c.pods.Children.Patch(p, target, loop.Patch{Strategic: true, IfUnchanged: ifUnchanged, Fields: loop.Fields{"metadata": metadata}})
	if err != nil && !loop.Absent(err) { // Not every 404 will do, because a webhook can refuse with one.
		return fmt.Errorf("removing the tracking finalizer of pod %s: %w", target.Name, err)
	}
	return nil
}

func (c *controller) warnOfBadAnnotations(p *loop.Pass, job *batchv1.Job, pods []*pod.Pod) {
	for _, member := range pods {
		for _, key := range []string{indexKey, failuresKey, ignoredKey} {
			if text := member.Annotations[key]; text != "" && number(text) < 0 {
				c.jobs.Warn(p, job, "InvalidAnnotation", "Ignoring %s on pod %s, since %.40q is not a usable number", key, member.Name, text)
			}
		}
	}
}

func (c *controller) newPod(j *progress, index int) *corev1.Pod {
	fresh := c.pods.NewPod(j.Job, &j.Spec.Template)
	if !slices.Contains(fresh.Finalizers, batchv1.JobTrackingFinalizer) {
		fresh.Finalizers = append(fresh.Finalizers, batchv1.JobTrackingFinalizer)
	}
	if indexed(j.Job) {
		giveIndex(fresh, j.Name, strconv.Itoa(index))
	}
	if j.Spec.BackoffLimitPerIndex != nil {
		counted, ignored := j.failuresOf(index)
		fresh.Annotations[failuresKey] = strconv.Itoa(counted)
		if ignored > 0 {
			fresh.Annotations[ignoredKey] = strconv.Itoa(ignored)
		}
	}
	return fresh
}

// failuresOf returns how often an index has failed so far, for the annotations of its next pod.
func (j *progress) failuresOf(index int) (counted, ignored int) {
	last := j.lastFailedPod[index]
	if last == nil {
		return 0, 0
	}
	counted, ignored = earlierFailures(last)
	if j.countsAsFailure(last) {
		return counted + 1, ignored
	}
	return counted, ignored + 1
}

func giveIndex(fresh *corev1.Pod, job, index string) {
	metav1.SetMetaDataLabel(&fresh.ObjectMeta, indexKey, index)
	metav1.SetMetaDataAnnotation(&fresh.ObjectMeta, indexKey, index)
	fresh.Spec.Hostname = job + "-" + index
	// The API server cuts a long generateName at its end, so the Job's name is shortened here to keep the index.
	suffix := "-" + index + "-"
	fresh.GenerateName = job[:min(len(job), meta.MaxGeneratedNamePrefix-len(suffix))] + suffix

	source := &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: fmt.Sprintf("metadata.labels['%s']", indexKey)}}
	for _, containers := range [][]corev1.Container{fresh.Spec.InitContainers, fresh.Spec.Containers} {
		for i, container := range containers {
			if !slices.ContainsFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == indexVariable }) {
				containers[i].Env = append(containers[i].Env, corev1.EnvVar{Name: indexVariable, ValueFrom: source})
			}
		}
	}
}
