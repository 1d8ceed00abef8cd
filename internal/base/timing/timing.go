// Package timing is the arithmetic of deadlines and pauses. The zero time stands for no deadline.
package timing

import "time"

// Earliest returns the earlier of two deadlines.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Century is a number of seconds that no countdown reaches, and that a Duration can still hold.
const Century = 100 * 365 * 24 * 60 * 60

// Seconds turns a field of the API, which may hold any positive int64, into a duration of a [Century] at most.
func Seconds(n int64) time.Duration { return time.Duration(min(n, Century)) * time.Second }

// Pause is the wait after some failures in a row: none, then first, and then twice as long each time, up to longest.
func Pause(failures int, first, longest time.Duration) time.Duration {
	if failures <= 0 {
		return 0
	}
	return min(first<<min(failures-1, 20), longest)
}

// RereadRoots is how soon a change to the file of root CAs reaches the ConfigMaps and the token Secrets that hold a copy.
const RereadRoots = 15 * time.Second

// Latest returns the later of two times.
func Latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
