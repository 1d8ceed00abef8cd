package torture

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/torture/witness"
)

// listed matches the fields in which the managers may always differ. docs/reliability.md gives the reasons.
var listed = regexp.MustCompile(strings.Join([]string{
	accidents.String(),
	`\.message: `,
	`annotations\.minikcm\.io/failures-in-a-row`,
	`\.metadata\.labels\.` + reminderLabel,
	`annotations\.kubernetes\.io/description`,
	`^Service \S+ \.spec\.(clusterIP|ports\[\w*\]\.nodePort)`,
}, "|"))

// A comparison plays sequences in upstream's cluster and in minikcm's.
type comparison struct {
	reference, subject stage
	serial             atomic.Int32
}

// A pace says how long to wait, since nothing shows that a manager has settled.
type pace struct {
	stillness time.Duration // Two clusters that agree and have been still for so long have settled.
	patience  time.Duration // Two that differ and have been still for so long will not come to agree.
}

// longestBackOff outlasts the pause after which minikcm sends a refused write again.
const longestBackOff = 35 * time.Second

// An outcome is how far a sequence got, and why it stopped there.
type outcome struct {
	played   sequence
	invalid  int             // the actions that the API servers refused
	listed   map[string]bool // the reasons of the listed differences that it met
	parted   bool            // One of those could widen.
	forked   bool            // The managers have broken a tie in different ways, which may show only later.
	lines    []string        // the difference, if it is not listed
	grave    bool            // A pod was lost, which no timing excuses.
	evidence string
}

func (o outcome) differs() bool { return len(o.lines) > 0 }

// play stops at the first difference. The trial has one name in both clusters, so that templates have the same hashes.
func (c *comparison) play(t *testing.T, s sequence, p pace) (o outcome) {
	name := witness.TrialName(int(c.serial.Add(1)))
	want := c.reference.newSide(t, name)
	defer want.clear()
	got := c.subject.newSide(t, name)
	defer got.clear()

	o.listed = map[string]bool{}
	o.settle(want, got, p)
	for len(o.played) < len(s) && !o.differs() && !o.parted {
		got.before, want.before = pods(got.view()), pods(want.view())
		for _, a := range nextBurst(s[len(o.played):]) {
			o.played = s[:len(o.played)+1]
			here, there := got.do(a), want.do(a)
			if apierrors.ReasonForError(here) != apierrors.ReasonForError(there) {
				o.lines = []string{fmt.Sprintf("+1 Answer to %s: %v", a.Do, here), fmt.Sprintf("-1 Answer to %s: %v", a.Do, there)}
				return o
			}
			if here != nil {
				o.invalid++
				if *trace != "" {
					t.Logf("the API server refused %s %s: %v", a.Do, a.To, here)
				}
			}
		}
		o.settle(want, got, p)
		o.forked = o.situate(want, got).forked
		if *trace != "" {
			traced := regexp.MustCompile(*trace)
			for _, line := range slices.DeleteFunc(want.portrait(), func(line string) bool { return !traced.MatchString(line) }) {
				t.Logf("after action %d: %s", len(o.played), line)
			}
		}
		if here, there := got.survivors(), want.survivors(); here < there && !o.differs() && !o.parted {
			o.lines, o.grave = []string{fmt.Sprintf("%+d Pods that live on: %d", here-there, here)}, true
		}
	}
	if o.differs() {
		o.evidence = "with minikcm:\n" + got.evidence() + "with upstream:\n" + want.evidence()
	}
	return o
}

// nextBurst is the first action, and the hasty ones that follow it.
func nextBurst(s sequence) sequence {
	end := 1
	for end < len(s) && s[end].Hasty {
		end++
	}
	return s[:end]
}

// settle waits until the clusters agree, or differ only as partings explain, or have differed for long enough.
func (o *outcome) settle(want, got *side, p pace) {
	begun := time.Now()
	var lines []string
	var since time.Time // when lines last changed
	for ; time.Since(begun) < *recovery+p.patience; time.Sleep(p.stillness / 6) {
		got.requireNoBreach()
		// An action that writes nothing, such as one on the webhook, needs its time too.
		if time.Since(begun) < p.stillness || errors.Join(want.still(p.stillness), got.still(p.stillness)) != nil {
			continue
		}
		here, there := got.portrait(), want.portrait()
		if now := here.Against(there); !slices.Equal(now, lines) {
			lines, since = now, time.Now()
		}
		if lines == nil {
			return
		}
		situation := o.situate(want, got)
		met, explained := excuse(situation, here, there)
		ends := slices.ContainsFunc(met, func(p parting) bool { return !p.harmless })
		// A difference that is about to go away must not stop the user, or count as an oversight.
		lasts := time.Since(since) > p.stillness
		if situation.lifted {
			p.patience = max(p.patience, longestBackOff)
		}
		switch {
		case explained && (lasts || !ends):
			for _, parting := range met {
				o.listed[parting.why] = true
			}
			o.parted = ends
			return
		case time.Since(since) > p.patience:
			o.lines = lines
			return
		case lasts:
			for _, why := range remind(want, situation, lines, begun) {
				o.listed[why] = true
			}
		}
		time.Sleep(p.stillness / 2)
	}
	o.lines = got.portrait().Against(want.portrait())
	if err := got.still(p.stillness); err != nil {
		o.lines = append(o.lines, "+1 Writes that go on: "+err.Error())
	}
}

func (s *side) portrait() witness.Portrait { return s.witness.Portrait(s.name, false).Without(listed) }

func (s *side) lastStep() step { return step{s.before, pods(s.view())} }

func (s *side) survivors() int {
	return len(pods(s.view(), func(p *corev1.Pod) bool {
		return slices.ContainsFunc(s.before, func(old *corev1.Pod) bool { return old.UID == p.UID })
	}))
}

// evidence lists the pods, and the last warning of each reason.
func (s *side) evidence() string {
	var lines []string
	for _, p := range pods(s.view()) {
		lines = append(lines, "  pod "+traits(p)+"\n")
	}
	warnings := map[string]string{}
	for _, e := range lab.OK(s.Client.CoreV1().Events(s.name).List(s.t.Context(), metav1.ListOptions{FieldSelector: "type=Warning"}))(s.t).Items {
		warnings[e.Reason] = fmt.Sprintf("  warning %s on %s: %s\n", e.Reason, e.InvolvedObject.Kind, e.Message)
	}
	lines = slices.AppendSeq(lines, maps.Values(warnings))
	slices.Sort(lines)
	return strings.Join(lines, "")
}
