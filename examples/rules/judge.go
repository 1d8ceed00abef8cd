package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

// judge gives the verdict on each of one namespace's rules, by name. Of sound rules with
// one destination and priority the oldest wins, so that a new rule never displaces one in use.
func judge(rules []*rule) map[string]status {
	type slot struct {
		destination string
		priority    int32
	}
	holders, verdicts := map[slot]string{}, map[string]status{}
	for _, r := range slices.SortedFunc(slices.Values(rules), byAge) {
		s := status{ObservedGeneration: r.Generation, Verdict: valid, Problems: r.Spec.problems()}
		wanted := slot{r.Spec.Destination, r.Spec.Priority}
		if len(s.Problems) > 0 {
			s.Verdict = invalid
		} else if holder, taken := holders[wanted]; taken {
			s.Verdict, s.Problems = conflict, []string{fmt.Sprintf("priority: the rule %s has %d for this destination", holder, wanted.priority)}
		} else {
			holders[wanted] = r.Name
		}
		verdicts[r.Name] = s
	}
	return verdicts
}

func byAge(a, b *rule) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
}

func (s spec) problems() (found []string) {
	require := func(holds bool, format string, args ...any) {
		if !holds {
			found = append(found, fmt.Sprintf(format, args...))
		}
	}
	require(len(validation.IsDNS1035Label(s.Destination)) == 0, "destination: %q is not a Service's name", s.Destination)

	for i, m := range s.Matches {
		_, err := regexp.Compile(m.Regex)
		tests := slices.DeleteFunc([]string{m.Exact, m.Prefix, m.Regex}, func(test string) bool { return test == "" })
		require(len(validation.IsHTTPHeaderName(strings.TrimPrefix(m.Header, ":"))) == 0, "matches[%d]: %q is not a header's name", i, m.Header)
		require(len(tests) == 1, "matches[%d]: give one of exact, prefix and regex", i)
		require(err == nil, "matches[%d]: %v", i, err)
	}

	var total int64
	versions := map[string]bool{}
	for i, b := range s.Backends {
		require(b.Version != "" && len(validation.IsValidLabelValue(b.Version)) == 0, "backends[%d]: the version %q is not a label's value", i, b.Version)
		require(!versions[b.Version], "backends[%d]: the version %q is listed twice", i, b.Version)
		require(b.Weight >= 0, "backends[%d]: the weight is negative", i)
		versions[b.Version], total = true, total+int64(b.Weight)
	}
	require(total == 100, "backends: the weights add up to %d, not 100", total)

	for i, f := range s.Faults {
		delay, err := time.ParseDuration(f.Delay)
		require(f.Percent >= 1 && f.Percent <= 100, "faults[%d]: percent must be from 1 to 100", i)
		require((f.Delay == "") != (f.Abort == 0), "faults[%d]: give one of delay and abort", i)
		require(f.Delay == "" || err == nil && delay > 0, "faults[%d]: the delay %q is not a duration such as 200ms", i, f.Delay)
		require(f.Abort == 0 || f.Abort >= 400 && f.Abort <= 599, "faults[%d]: abort must be a status from 400 to 599", i)
	}
	return found
}
