package cronjob

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestWhichJobsAreLate(t *testing.T) {
	at := time.Unix(1_800_000_000, 0)
	for name, tc := range map[string]struct {
		timedOut bool
		retry    types.UID                 // the Job that a retry made
		later    batchv1.ConcurrencyPolicy // the policy under which a later run is active
		after    time.Duration
		want     bool
	}{
		"the create landed, and only its reply was lost": {timedOut: true},
		"the retry's own Job":                            {timedOut: true, retry: "seen"},
		"the retry's Job has come and gone":              {timedOut: true, retry: "gone", want: true},
		"a user runs it again":                           {retry: "gone"},
		"a user runs it again long after a timeout":      {timedOut: true, retry: "gone", after: time.Hour},
		"beside a later run under Allow":                 {timedOut: true, later: batchv1.AllowConcurrent},
		"beside a later run under Forbid":                {timedOut: true, later: batchv1.ForbidConcurrent, want: true},
		"beside a later run under Replace":               {timedOut: true, later: batchv1.ReplaceConcurrent, want: true},
	} {
		cj := &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Name: "report", UID: "cronjob"}}
		job := func(uid types.UID) *batchv1.Job {
			created := metav1.NewTime(at.Add(tc.after))
			return &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: runName(cj, at), UID: uid, CreationTimestamp: created}}
		}
		d := newUncertainCreates()
		if tc.timedOut {
			d.add(cj, at, at)
		}
		if tc.retry != "" {
			d.started(cj, job(tc.retry))
		}
		if tc.later != "" {
			cj.Spec.ConcurrencyPolicy = tc.later
			cj.Status.LastScheduleTime = new(metav1.NewTime(at.Add(time.Minute)))
			cj.Status.Active = []corev1.ObjectReference{{UID: "later"}}
		}
		for pass := range 2 { // the answer must not change when a delete has to be tried again
			if got := len(d.late(cj, []*batchv1.Job{job("seen")})) > 0; got != tc.want {
				t.Errorf("%s, pass %d: late is %t, want %t", name, pass, got, tc.want)
			}
		}
	}
}
