package job

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTheDeadlineRunsFromTheResumptionThoughTheStartTimeIsOld(t *testing.T) {
	resumed := time.Unix(10000, 0)
	job := &batchv1.Job{
		Spec: batchv1.JobSpec{ActiveDeadlineSeconds: new(int64(60))},
		Status: batchv1.JobStatus{
			StartTime:  new(metav1.NewTime(resumed.Add(-time.Hour))),
			Conditions: []batchv1.JobCondition{{Type: batchv1.JobSuspended, Status: corev1.ConditionFalse, LastTransitionTime: metav1.NewTime(resumed)}},
		},
	}
	if got := newRun(job, nil, resumed).deadline(); !got.Equal(resumed.Add(time.Minute)) {
		t.Errorf("the deadline is %v after the resumption", got.Sub(resumed))
	}
}
