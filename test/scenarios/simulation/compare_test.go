package simulation

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/minikcm/minikcm/test/podrecord"
)

// notTheKubelets matches the words that a container runtime or a probe adds to a kubelet's message. The simulation names its rule there.
var notTheKubelets = regexp.MustCompile(`(failed to pull|probe failed:).*`)

func masked(history podrecord.History) (result podrecord.History) {
	for _, status := range history.Statuses {
		result.Statuses = append(result.Statuses, podrecord.Status(notTheKubelets.ReplaceAllString(string(status), "$1 ...")))
	}
	for _, warning := range history.Warnings {
		result.Warnings = append(result.Warnings, notTheKubelets.ReplaceAllString(warning, "$1 ..."))
	}
	return result
}

func compare(got, want podrecord.History, record podrecord.Record) error {
	if len(got.Statuses) == 0 {
		return errors.New("the pod has had no status")
	}
	return errors.Join(sameOutcome(got, want), sameOrder(got, want, record), sameDetails(got, want))
}

func sameOutcome(got, want podrecord.History) error {
	if got.Last() != want.Last() {
		return fmt.Errorf("the last status differs:\n%s", difference(got.Last(), want.Last()))
	}
	if !slices.Equal(got.Warnings, want.Warnings) {
		return fmt.Errorf("the warnings are %q, and the kubelet's were %q", got.Warnings, want.Warnings)
	}
	return nil
}

// sameOrder requires the pod and each container to go through all the states that the kubelet reported, in that order, and through none twice.
// A kubelet skips a state that is over before it looks. So a container may have further states, if the record shows them for any container.
func sameOrder(got, want podrecord.History, record podrecord.Record) (err error) {
	for subject, reported := range tracks(want) {
		simulated, reported := tracks(got)[subject], withoutRepeats(reported)
		matched := slices.DeleteFunc(slices.Clone(simulated), func(state string) bool {
			return subject != "phase" && !slices.Contains(reported, state) && anyContainerHad(record, state)
		})
		if !slices.Equal(matched, reported) {
			err = errors.Join(err, fmt.Errorf("%s goes through\n%q, and on the kubelet through\n%q", subject, simulated, reported))
		}
	}
	return err
}

// sameDetails compares all the rest, such as conditions and addresses, wherever both sides had the same phase and container states.
func sameDetails(got, want podrecord.History) (err error) {
	for _, status := range withoutSandbox(got.Statuses) {
		peers := slices.DeleteFunc(withoutSandbox(want.Statuses), func(other podrecord.Status) bool { return stage(other) != stage(status) })
		if len(peers) > 0 && !slices.Contains(peers, status) {
			err = errors.Join(err, fmt.Errorf("a status differs at the stage\n%s\n%s", stage(status), difference(status, peers[len(peers)-1])))
		}
	}
	return err
}

// withoutSandbox leaves out the one condition that a kubelet changes in between the containers' states, and so at no fixed stage.
func withoutSandbox(statuses []podrecord.Status) (result []podrecord.Status) {
	for _, status := range statuses {
		result = append(result, podrecord.Status(sandboxLine.ReplaceAllString(string(status), "")))
	}
	return result
}

var (
	sandboxLine = regexp.MustCompile(`condition PodReadyToStartContainers=.*\n`)
	// stateLine matches the line of the phase or of a container's state, and captures its subject and the state.
	stateLine = regexp.MustCompile(`(?m)^(phase|container \S+) ((?:Pending|Running|Succeeded|Failed|waiting|running|terminated).*)$`)
	restarts  = regexp.MustCompile(`restarts=\d+`)
)

func stage(status podrecord.Status) string {
	lines := stateLine.FindAllString(string(status), -1)
	if strings.Contains(string(status), "\ndeleting\n") {
		lines = append(lines, "deleting")
	}
	return strings.Join(lines, "\n")
}

// tracks gives the successive states of the phase and of each container.
func tracks(history podrecord.History) map[string][]string {
	states := map[string][]string{}
	for _, status := range history.Statuses {
		for _, match := range stateLine.FindAllStringSubmatch(string(status), -1) {
			states[match[1]] = slices.Compact(append(states[match[1]], match[2]))
		}
	}
	return states
}

func anyContainerHad(record podrecord.Record, state string) bool {
	return strings.Contains(record.String(), restarts.ReplaceAllString(state, ""))
}

func withoutRepeats(states []string) (first []string) {
	for _, state := range states {
		if !slices.Contains(first, state) {
			first = append(first, state)
		}
	}
	return first
}

func difference(got, want podrecord.Status) string {
	only := func(a, b podrecord.Status) []string {
		others := strings.Split(string(b), "\n")
		return slices.DeleteFunc(strings.Split(string(a), "\n"), func(line string) bool { return slices.Contains(others, line) })
	}
	if len(only(got, want))+len(only(want, got)) == 0 {
		return "  the kubelet has the same lines in this order:\n" + string(want)
	}
	return fmt.Sprintf("  only the simulation has %q\n  only the kubelet has %q", only(got, want), only(want, got))
}

// The comparison allows for timing, so this shows that it still notices what matters.
func TestTheComparisonNoticesAFalseHistory(t *testing.T) {
	record := readRecord(t)
	without := func(phrase string) func(*podrecord.History) {
		return func(h *podrecord.History) {
			h.Statuses = slices.DeleteFunc(h.Statuses, func(s podrecord.Status) bool { return strings.Contains(string(s), phrase) })
		}
	}
	briefly := func(old, replacement string) func(*podrecord.History) {
		return func(h *podrecord.History) {
			h.Statuses = slices.Insert(h.Statuses, len(h.Statuses)-1, podrecord.Status(strings.Replace(string(h.Last()), old, replacement, 1)))
		}
	}
	for _, c := range []struct {
		name, pod string
		falsify   func(*podrecord.History)
	}{
		{"it ends early", "exit-3", without("phase Failed")},
		{"it skips a state", "init", without("first running")},
		{"it is briefly in another phase", "plain", briefly("phase Running", "phase Failed")},
		{"it is briefly in an unknown state", "plain", briefly("app running", "app waiting Thinking")},
		{"it is briefly ready behind a closed gate", "gate-unset", briefly("condition Ready=False", "condition Ready=True")},
		{"it gets no warning", "secret-missing", func(h *podrecord.History) { h.Warnings = nil }},
	} {
		want := record.Pods[c.pod]
		got := podrecord.History{Statuses: slices.Clone(want.Statuses), Warnings: want.Warnings}
		if err := compare(got, want, record); err != nil {
			t.Errorf("%s differs from itself: %v", c.pod, err)
		}
		c.falsify(&got)
		if compare(got, want, record) == nil {
			t.Errorf("%s passes although %s", c.pod, c.name)
		}
	}
}
