package main

import (
	"math"
	"time"
)

// decide returns the status that follows from a sample, with the output to set.
func decide(s spec, output int32, lastChange time.Time, signal sample) status {
	next := status{Signal: &signal.value, Error: new(signal.value - s.SetPoint), Output: output, Action: hold}
	wanted := step(s, output, signal.value)
	bounded := int32(min(max(wanted, float64(s.Min)), float64(s.Max)))
	switch {
	case wanted == float64(output) && bounded == output:
		next.Reason = "OnTarget"
	case bounded == output:
		next.Reason = "AtBound"
	case !signal.at.After(lastChange.Add(s.Settle.Duration)): // to answer one error twice is to overshoot
		next.Reason = "Settling"
	case bounded > output:
		next.Output, next.Action, next.Reason = bounded, raise, "Correcting"
	default:
		next.Output, next.Action, next.Reason = bounded, lower, "Correcting"
	}
	return next
}

// step goes half the way to the output that would meet the set point, supposing that the signal falls in proportion
// to a scale and rises in proportion to a limit. That goal is always rounded to the side of the lower signal:
// where no whole number meets the set point, the output would otherwise swing between two.
func step(s spec, output int32, signal float64) float64 {
	const noise = 1e-9
	now, ratio := float64(output), signal/s.SetPoint
	if output < 1 || math.Abs(ratio-1) <= s.Tolerance {
		return now
	}
	goal := math.Ceil(now*ratio - noise)
	if s.Target.Limit != "" {
		goal = math.Floor(now/ratio + noise)
	}
	// At most it doubles, since a signal near zero says little about how far a limit may rise.
	return now + math.Round(min((goal-now)/2, now))
}
