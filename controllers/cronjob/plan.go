package cronjob

import (
	"fmt"
	"maps"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/known"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop"
)

// manyMissed is how many runs may be missed before that deserves a warning.
const manyMissed = 100

// plan is what a CronJob's schedule asks for at one moment.
type plan struct {
	// start is the scheduled time of the run that is to start now, and nextRun that of the next. Either may be the zero time.
	start, nextRun time.Time
	// forbidden is set if a run is due, but has to wait for the last one under the concurrency policy Forbid.
	forbidden bool
	warnings  []warning
}

func (next *plan) warn(reason, format string, args ...any) {
	next.warnings = append(next.warnings, warning{reason, fmt.Sprintf(format, args...)})
}

// A timetable is the schedule and zone that a CronJob had in its last pass.
// The runs of a new one count only from its edit, until the CronJob is [touched].
type timetable struct {
	schedule, zone string
	editedAt       time.Time
}

func (last timetable) following(cj *batchv1.CronJob, now time.Time) timetable {
	current := timetable{cj.Spec.Schedule, ptr.Deref(cj.Spec.TimeZone, ""), last.editedAt}
	if last.schedule != "" && current != last {
		current.editedAt = now
	}
	return current
}

// touched reports whether a user has changed something other than the timetable. As with upstream, that catches up on a missed run.
func touched(old, current *batchv1.CronJob) bool {
	if old.Spec.Schedule != current.Spec.Schedule || !ptr.Equal(old.Spec.TimeZone, current.Spec.TimeZone) {
		return false
	}
	if lastRun(current).Before(lastRun(old)) { // The loop itself never moves it back.
		return true
	}
	return old.Generation != current.Generation || !maps.Equal(old.Labels, current.Labels) || !maps.Equal(old.Annotations, current.Annotations)
}

func lastRun(cj *batchv1.CronJob) time.Time {
	return ptr.Deref(cj.Status.LastScheduleTime, cj.CreationTimestamp).Time
}

func halted(cj *batchv1.CronJob) bool {
	return loop.Terminating(cj) || ptr.Deref(cj.Spec.Suspend, false)
}

// planRun starts only the latest of the runs that have come due since the last one.
func planRun(cj *batchv1.CronJob, status *batchv1.CronJobStatus, editedAt, now time.Time) plan {
	if halted(cj) {
		return plan{}
	}
	s, invalid := parse(cj.Spec.Schedule, cj.Spec.TimeZone)
	if invalid != nil {
		return plan{warnings: []warning{*invalid}}
	}
	since := timing.Latest(ptr.Deref(status.LastScheduleTime, cj.CreationTimestamp).Time, editedAt)
	due, nextRun := s.around(since, now)

	next := plan{nextRun: nextRun}
	if s.zoneInline {
		next.warn("UnsupportedSchedule", "TZ and CRON_TZ in a schedule are not officially supported. Use spec.timeZone")
	}
	if nextRun.IsZero() {
		next.warn("InvalidSchedule", "The schedule %q never fires", cj.Spec.Schedule)
	}
	deadline := cj.Spec.StartingDeadlineSeconds
	unknownPolicy := known.Check("spec.concurrencyPolicy", cj.Spec.ConcurrencyPolicy,
		batchv1.AllowConcurrent, batchv1.ForbidConcurrent, batchv1.ReplaceConcurrent)
	switch {
	case due.IsZero():
	case deadline != nil && now.Unix()-due.Unix() > *deadline:
		next.warn("MissSchedule", "Missed scheduled time to start a job: %s", due.UTC().Format(time.RFC1123Z))
	case cj.Spec.ConcurrencyPolicy == batchv1.ForbidConcurrent && len(status.Active) > 0:
		next.forbidden = true
	case unknownPolicy != nil && len(status.Active) > 0:
		next.warn(known.Reason, "No Job is started while another runs, since %v", unknownPolicy)
	default:
		next.start = due.UTC() // The Job's annotation shows the time in the CronJob's own zone, if it has one.
		if cj.Spec.TimeZone != nil {
			next.start = due.In(s.zone)
		}
		if deadline == nil && s.firesMoreThan(manyMissed, since, now) {
			next.warn("TooManyMissedTimes", "More than %d start times were missed. Only the latest is run", manyMissed)
		}
	}
	return next
}
