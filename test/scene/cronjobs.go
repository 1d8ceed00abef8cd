package scene

import (
	"fmt"
	"time"
)

// UTC is the field of a CronJob's spec that goes with Daily.
const UTC = "timeZone: Etc/UTC, "

// Ago is a whole minute in the past. A CronJob is made due by moving its past, so that no scenario waits for the clock.
func Ago(d time.Duration) time.Time { return time.Now().UTC().Add(-d).Truncate(time.Minute) }

// Daily is the schedule that fires each day at that time.
func Daily(at time.Time) string { return fmt.Sprintf("%d %d * * *", at.Minute(), at.Hour()) }

// RunName is the name of a CronJob's Job for a scheduled time.
func RunName(cronJob string, at time.Time) string { return fmt.Sprint(cronJob, "-", at.Unix()/60) }

// SetLastRun sets a CronJob's lastScheduleTime.
func (s Scene) SetLastRun(cronJob string, at time.Time) {
	s.T.Helper()
	s.Patch("cronjob/"+cronJob, fmt.Sprintf(`"status":{"lastScheduleTime":%q}`, at.UTC().Format(time.RFC3339)), "status")
}
