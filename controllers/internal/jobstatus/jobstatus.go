// Package jobstatus reads a Job's conditions.
package jobstatus

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

// Holding returns the first true condition that is of one of the types, or nil. It must not be changed.
func Holding(status *batchv1.JobStatus, types ...batchv1.JobConditionType) *batchv1.JobCondition {
	for i, c := range status.Conditions {
		if c.Status == corev1.ConditionTrue && slices.Contains(types, c.Type) {
			return &status.Conditions[i]
		}
	}
	return nil
}

// Ending returns the condition that a Job has finished with, or nil if it has not finished.
func Ending(job *batchv1.Job) *batchv1.JobCondition {
	return Holding(&job.Status, batchv1.JobComplete, batchv1.JobFailed)
}
