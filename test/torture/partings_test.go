package torture

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/minikcm/minikcm/test/torture/witness"
)

// A parting is a state in which the managers may differ in some fields. docs/compatibility.md lists each.
// Later actions could widen such a difference, so a user who meets one stops there, unless it is harmless.
type parting struct {
	why      string
	when     func(situation) bool
	fields   *regexp.Regexp
	harmless bool
}

// A situation is what a parting has to go by.
type situation struct {
	here, there view // minikcm's cluster and upstream's
	played      sequence
	refusing    string // the refusal that is in force, if it has struck in either
	lifted      bool   // A refusal has struck in either, and is no longer in force.
	forked      bool   // The managers have broken a tie in different ways, now or earlier.
}

func (o *outcome) situate(want, got *side) situation {
	return situation{
		here: got.view(), there: want.view(), played: o.played,
		refusing: cmp.Or(want.webhook.refusing(want.name), got.webhook.refusing(got.name)),
		lifted:   want.webhook.lifted(want.name) || got.webhook.lifted(got.name),
		forked:   o.forked || forks(got.lastStep(), want.lastStep()),
	}
}

// took reports whether the user has taken such an action.
func (s situation) took(such func(action) bool) bool { return slices.ContainsFunc(s.played, such) }

func always(situation) bool { return true }

// followers matches the kinds that reflect the pods of a workload.
const followers = `Endpoint|PodDisruptionBudget|ResourceQuota`

var partings = slices.Concat(deploymentPartings, statefulSetPartings, daemonSetPartings, jobPartings, companionPartings, chances)

// excuse returns the partings that explain some of a difference, and whether they explain all of it.
func excuse(s situation, got, want witness.Portrait) (met []parting, explained bool) {
	for _, p := range partings {
		if !p.when(s) {
			continue
		}
		restHere, restThere := got.Without(p.fields), want.Without(p.fields)
		if len(restHere.Against(restThere)) < len(got.Against(want)) {
			met = append(met, p)
			got, want = restHere, restThere
		}
	}
	return met, got.Differs(want) == nil
}

// sole returns the object of a kind of which a user has at most one, or nil.
func sole[T witness.Object](v view) (found T) {
	for _, o := range witness.All[T](v) {
		found = o
	}
	return found
}
