package legacytoken

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop"
)

// idleAmong returns the Secrets that have lain unused for the whole period, and when the next of the others will have.
func (cfg Config) idleAmong(secrets []*corev1.Secret, now time.Time) (idle []*corev1.Secret, next time.Time) {
	for _, s := range secrets {
		since, known := idleSince(s)
		switch due := since.Add(cfg.Period); {
		case !known || loop.Terminating(s):
		case now.Before(due):
			next = timing.Earliest(next, due)
		default:
			idle = append(idle, s)
		}
	}
	return idle, next
}

// idleSince returns the latest of a Secret's creation, its last use and its marking. It is not known if the last use does not parse.
func idleSince(s *corev1.Secret) (since time.Time, known bool) {
	since = s.CreationTimestamp.Time
	for _, label := range [...]string{lastUsed, invalidSince} {
		date, present := s.Labels[label]
		end, valid := endOf(date)
		if present && !valid && label == lastUsed {
			return since, false
		}
		if end.After(since) {
			since = end
		}
	}
	return since, true
}

// endOf returns the end of a date, since what happened on it may have happened at its last moment.
func endOf(date string) (end time.Time, valid bool) {
	start, err := time.Parse(time.DateOnly, date)
	return start.Add(day), err == nil
}
