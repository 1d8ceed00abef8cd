package torture

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/minikcm/minikcm/test/scene"
)

// A user draws a sequence. It plays with one workload and a few companions, so that its actions bear on each other.
type user struct {
	dice    *rand.Rand
	toys    []manifest          // The first is the workload.
	last    map[string]settings // by manifest, also after its deletion
	exists  map[string]bool
	stalled bool
	refused bool
}

func draw(d *rand.Rand, length int) (s sequence) {
	u := &user{dice: d, toys: []manifest{pick(d, workloads...)}, last: map[string]settings{}, exists: map[string]bool{}}
	for _, i := range d.Perm(len(companions))[:2] {
		u.toys = append(u.toys, companions[i]...)
	}
	for _, m := range u.toys {
		if m.lasting {
			s = append(s, u.apply(m))
		}
	}
	for len(s) < length {
		a := u.next()
		// Whether a deletion has ended would decide whether the action creates or edits.
		a.Hasty = a.Hasty && s[len(s)-1].Do != remove
		s = append(s, a)
	}
	return s
}

func (u *user) oneIn(n int) bool { return u.dice.IntN(n) == 0 }

func (u *user) next() action {
	workload := u.toys[0]
	if !u.exists[workload.name] {
		return u.apply(workload)
	}
	missing := slices.DeleteFunc(slices.Clone(u.toys), func(m manifest) bool { return u.exists[m.name] })
	if len(missing) > 0 && u.oneIn(3) {
		return u.apply(pick(u.dice, missing...))
	}
	switch roll := u.dice.IntN(100); {
	case roll < 33:
		return u.apply(workload)
	case roll < 53:
		return u.apply(pick(u.dice, u.toys[1:]...))
	case roll < 61:
		return u.remove(pick(u.dice, u.toys...))
	case roll < 68:
		return u.turnKubelets()
	case roll < 73:
		return u.turnWebhook()
	default:
		return u.meddle()
	}
}

func (u *user) apply(m manifest) action {
	set := settings{}
	switch {
	case u.exists[m.name] || m.lasting:
		u.turn(set, m.knobs)
		if u.oneIn(3) {
			u.turn(set, m.knobs)
		}
	case u.last[m.name] != nil && u.oneIn(2):
		// An object that comes back as it was has its orphans to adopt.
		set = maps.Clone(u.last[m.name])
	default:
		u.last[m.name] = nil
		u.scatter(set, join(m.knobs, m.fixed))
	}
	if u.last[m.name] == nil {
		u.last[m.name] = settings{}
	}
	maps.Copy(u.last[m.name], set)
	u.exists[m.name] = true
	return action{Do: apply, To: m.name, Set: set, Hasty: m.follower && u.oneIn(3)}
}

// turn sets one knob. A workload has many knobs that only change its template, so its size, its image and its strategy get more turns.
func (u *user) turn(set settings, k knobs) {
	names := slices.Sorted(maps.Keys(k))
	if main := slices.DeleteFunc(slices.Clone(names), isDetail); len(main) > 0 && !u.oneIn(4) {
		names = main
	}
	for _, name := range names {
		if name == "spec.replicas" || strings.HasSuffix(name, imageField) {
			names = append(names, name, name)
		}
	}
	name := pick(u.dice, names...)
	set[name] = pick(u.dice, k[name]...)
}

func isDetail(knob string) bool {
	return strings.HasPrefix(knob, "spec.template.") && !strings.HasSuffix(knob, imageField)
}

// scatter sets about a quarter of the knobs.
func (u *user) scatter(set settings, k knobs) {
	for _, name := range slices.Sorted(maps.Keys(k)) {
		if u.oneIn(4) {
			set[name] = pick(u.dice, k[name]...)
		}
	}
}

func (u *user) remove(m manifest) action {
	if m.lasting || !u.exists[m.name] {
		return u.apply(m)
	}
	u.exists[m.name] = false
	return action{Do: remove, To: m.name, Cascade: pick(u.dice, scene.Background, scene.Foreground, scene.Orphan)}
}

func (u *user) turnKubelets() action {
	u.stalled = !u.stalled
	if u.stalled {
		return action{Do: stallKubelets}
	}
	return action{Do: resumeKubelets}
}

func (u *user) turnWebhook() action {
	u.refused = !u.refused
	if !u.refused {
		return action{Do: refuse}
	}
	var apt []string
	for _, r := range refusals {
		if slices.ContainsFunc(u.toys, func(m manifest) bool { return r.suits.MatchString(m.name) }) {
			apt = append(apt, r.name)
		}
	}
	return action{Do: refuse, To: pick(u.dice, apt...)}
}

// meddle prefers the verbs that move the user's workload along.
func (u *user) meddle() action {
	verbs := slices.DeleteFunc(slices.Sorted(maps.Keys(meddlings)), func(v verb) bool { return v == stallKubelets || v == resumeKubelets || v == backdate })
	switch workload := u.toys[0].name; {
	case u.oneIn(3):
	case workload == cronJob.name:
		verbs = []verb{backdate, backdate, succeedPod, failPod}
	case strings.HasSuffix(workload, "Job"):
		verbs = []verb{succeedPod, failPod}
	case u.stalled:
		verbs = []verb{advancePod}
	}
	return action{Do: pick(u.dice, verbs...), Nth: u.dice.IntN(60)}
}
