package torture

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/torture/shrink"
)

var (
	brisk = pace{stillness: lull, patience: 12 * time.Second}
	// careful outlasts the back-offs with which both managers retry a write that was refused.
	careful = pace{stillness: 2 * lull, patience: 70 * time.Second}
	// thorough is for a difference that careful has shown to last.
	thorough = pace{stillness: 2 * lull, patience: brisk.patience}
)

// judge plays a sequence, and returns a difference only if it is grave or recurs. An action that came
// too early for one manager can leave another state, and rightly so, but not at a slower pace too.
func (c *comparison) judge(t *testing.T, s sequence) (_ outcome, passing bool) {
	first := c.play(t, s, brisk)
	if !first.differs() || first.grave || *tries == 0 {
		return first, false
	}
	t.Logf("trying again, since %s", first)
	second := c.play(t, s, careful)
	if !second.differs() || second.grave {
		return second, true
	}
	for range *tries - 1 {
		if again := c.play(t, second.played, thorough); !again.resembles(second) {
			t.Logf("the difference did not recur: the next try had %d lines of another after %d actions", len(again.lines), len(again.played))
			second.lines = nil
			return second, true
		}
	}
	return second, false
}

// shortest drops whole manifests, then actions, then settings, for as long as the difference stays and the time lasts.
func (c *comparison) shortest(t *testing.T, found outcome, limit time.Duration) outcome {
	deadline, best := time.Now().Add(limit), found
	differs := func(s sequence) bool {
		if len(s) == 0 || time.Now().After(deadline) {
			return false
		}
		o := c.play(t, s, pace{stillness: lull, patience: 3 * lull})
		if !o.resembles(found) {
			return false
		}
		best = o
		return true
	}
	whole := best.played
	shrink.Sequence(whole.topics(), func(topics []string) bool { return differs(whole.about(topics)) })
	shrink.Sequence(best.played, func(actions []action) bool { return differs(actions) })
	short := best.played
	shrink.Sequence(short.turns(), func(turns []turn) bool { return differs(short.with(turns)) })
	if best.played.String() == found.played.String() {
		return found
	}
	// The tries were impatient, and may have taken a delay for the difference.
	if confirmed := c.play(t, best.played, careful); confirmed.resembles(found) {
		return confirmed
	}
	return found
}

// topic is the manifest that an action is about, or else its verb.
func (a action) topic() string {
	if a.Do == apply || a.Do == remove {
		return a.To
	}
	return string(a.Do)
}

func (s sequence) topics() (topics []string) {
	for _, a := range s {
		if !slices.Contains(topics, a.topic()) {
			topics = append(topics, a.topic())
		}
	}
	return topics
}

func (s sequence) about(topics []string) sequence {
	return slices.DeleteFunc(slices.Clone(s), func(a action) bool { return !slices.Contains(topics, a.topic()) })
}

// A turn is one setting of one action.
type turn struct {
	action int
	knob   string
}

func (s sequence) turns() (turns []turn) {
	for i, a := range s {
		for _, knob := range slices.Sorted(maps.Keys(a.Set)) {
			turns = append(turns, turn{i, knob})
		}
	}
	return turns
}

func (s sequence) with(turns []turn) sequence {
	plainer := slices.Clone(s)
	for i := range plainer {
		plainer[i].Set = maps.Clone(s[i].Set)
		maps.DeleteFunc(plainer[i].Set, func(knob, _ string) bool { return !slices.Contains(turns, turn{i, knob}) })
	}
	return plainer
}

// lineParts splits a line of a difference into its kind, its object's name and its field.
var lineParts = regexp.MustCompile(`^\S+ (\S+) (\S+) ([^:]*)`)

// resembles reports whether two differences share a field of a kind. Names and values change as a sequence shrinks.
func (o outcome) resembles(other outcome) bool {
	fields := map[string]bool{}
	for _, line := range other.lines {
		fields[fieldOf(line)] = true
	}
	return slices.ContainsFunc(o.lines, func(line string) bool { return fields[fieldOf(line)] })
}

func fieldOf(line string) string {
	parts := lineParts.FindStringSubmatch(line)
	return parts[1] + " " + parts[3]
}

// String shows only the first lines of each object, since one that is missing has a hundred.
func (o outcome) String() string {
	const shown = 8
	var text strings.Builder
	fmt.Fprintf(&text, "minikcm (+) and upstream (-) differ after\n%s", o.played)
	counts := map[string]int{}
	for _, line := range o.lines {
		parts := lineParts.FindStringSubmatch(line)
		object := parts[1] + " " + parts[2]
		counts[object]++
		if counts[object] <= shown {
			fmt.Fprintln(&text, line)
		} else if counts[object] == shown+1 {
			fmt.Fprintln(&text, "   and more of", object)
		}
	}
	return text.String() + o.evidence
}
