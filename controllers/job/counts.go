package job

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// counts takes in every pod that has finished, whether the stored status has it yet or not.
type counts struct {
	succeeded, failed int
	// inUncounted holds the UIDs in the stored status.uncountedTerminatedPods.
	inUncounted sets.Set[types.UID]
	// notYetInStatus holds the other pods that have the tracking finalizer, running or finished.
	notYetInStatus []*pod.Pod

	indexCounts
}

// indexCounts is empty unless the Job is Indexed.
type indexCounts struct {
	completedIndexes, failedIndexes indexes
	// lastFailedPod holds, under backoffLimitPerIndex, the latest failed pod of each index that has no active one.
	// That pod keeps its finalizer until it is replaced, because only its annotations say how often the index has failed.
	lastFailedPod map[int]*pod.Pod
}

// finished reports whether an index needs no more pods.
func (c indexCounts) finished(index int) bool {
	return c.completedIndexes.has(index) || c.failedIndexes.has(index)
}

func countPods(o *observed) counts {
	uncounted := ptr.Deref(o.Status.UncountedTerminatedPods, batchv1.UncountedTerminatedPods{})
	c := counts{
		succeeded:   int(o.Status.Succeeded) + len(uncounted.Succeeded),
		failed:      int(o.Status.Failed) + len(uncounted.Failed),
		inUncounted: sets.New(uncounted.Succeeded...).Insert(uncounted.Failed...),
	}
	for _, p := range o.pods {
		if !tracked(p) || c.inUncounted.Has(p.UID) {
			continue
		}
		c.notYetInStatus = append(c.notYetInStatus, p)
		if p.Phase == corev1.PodSucceeded {
			c.succeeded++
		} else if o.hasFailed(p) && o.countsAsFailure(p) {
			c.failed++
		}
	}
	if indexed(o.Job) {
		// An index counts once, however many of its pods have succeeded.
		c.indexCounts = countIndexes(o, c.notYetInStatus)
		c.succeeded = c.completedIndexes.count()
	}
	return c
}

func countIndexes(o *observed, notYetInStatus []*pod.Pod) indexCounts {
	stored := indexCounts{
		completedIndexes: parseIndexes(o.Status.CompletedIndexes, o.completions()),
		failedIndexes:    parseIndexes(ptr.Deref(o.Status.FailedIndexes, ""), o.completions()),
	}
	var newlyCompleted, newlyFailed []int
	lastFailedPod := map[int]*pod.Pod{}
	for _, p := range notYetInStatus {
		index, hasIndex := o.indexOf(p)
		switch {
		case !hasIndex || stored.finished(index):
		case p.Phase == corev1.PodSucceeded:
			newlyCompleted = append(newlyCompleted, index)
		case o.Spec.BackoffLimitPerIndex == nil || !o.hasFailed(p):
		case o.failsIndex(p):
			newlyFailed = append(newlyFailed, index)
		case lastFailedPod[index] == nil || tries(p) > tries(lastFailedPod[index]):
			lastFailedPod[index] = p
		}
	}
	for _, p := range o.active {
		if index, hasIndex := o.indexOf(p); hasIndex {
			delete(lastFailedPod, index)
		}
	}
	completed := stored.completedIndexes.with(newlyCompleted)
	failed := stored.failedIndexes.with(slices.DeleteFunc(newlyFailed, completed.has))
	return indexCounts{completedIndexes: completed, failedIndexes: failed, lastFailedPod: lastFailedPod}
}
