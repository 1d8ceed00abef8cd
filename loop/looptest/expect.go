package looptest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Expect checks the writes and Events since the last call of Expect or [World.Discard]. Each of them must be wanted.
func (w *World) Expect(want ...Call) {
	w.tester.Helper()
	w.check(want, slices.DeleteFunc(w.takeCalls(), (*record).isRead))
}

// Discard accepts the writes and Events that have not been checked yet, whatever they are.
func (w *World) Discard() { w.takeCalls() }

func (w *World) takeCalls() []*record {
	w.mu.Lock()
	defer w.mu.Unlock()
	calls := slices.Clone(w.calls[w.checked:])
	w.checked = len(w.calls)
	return calls
}

// Count returns how many requests since the test began match a call, whether they have failed or not.
func (w *World) Count(c Call) (n int) {
	w.tester.Helper()
	w.mu.Lock()
	calls := slices.Clone(w.calls)
	w.mu.Unlock()
	for _, r := range calls {
		if c.addresses(r) && len(w.fieldDifferences(c, r)) == 0 {
			n++
		}
	}
	return n
}

func (w *World) fieldDifferences(c Call, r *record) []string {
	w.tester.Helper()
	if c.fields == "" {
		return nil
	}
	return w.compare(c.fields, r.fields)
}

// check pairs requests with the calls that are wanted, and fails with a list of what is left on either side.
func (w *World) check(want []Call, got []*record) {
	w.tester.Helper()
	fits := make([][]bool, len(want))
	for i, c := range want {
		for _, r := range got {
			fits[i] = append(fits[i], c.addresses(r) && c.failed == (r.err != nil) && len(w.fieldDifferences(c, r)) == 0)
		}
	}
	// Each call has a slot for each request that it can take. The slots that must be filled come first, so they are served first.
	var slots []int
	for i, c := range want {
		slots = append(slots, slices.Repeat([]int{i}, c.least)...)
	}
	required := len(slots)
	for i, c := range want {
		fitting := len(slices.DeleteFunc(slices.Clone(fits[i]), func(fit bool) bool { return !fit }))
		slots = append(slots, slices.Repeat([]int{i}, max(min(c.most, fitting)-c.least, 0))...)
	}
	paired := pair(len(slots), len(got), func(slot, request int) bool { return fits[slots[slot]][request] })

	lacking := make([]int, len(want))
	unexpected := slices.Clone(got)
	for slot, request := range paired {
		if request >= 0 {
			unexpected[request] = nil
		} else if slot < required {
			lacking[slots[slot]]++
		}
	}
	unexpected = slices.DeleteFunc(unexpected, func(r *record) bool { return r == nil })
	if len(unexpected) > 0 || slices.ContainsFunc(lacking, func(n int) bool { return n > 0 }) {
		w.fatalf("the calls differ (- missing, + unexpected):\n%s", w.report(want, lacking, unexpected))
	}
}

func (w *World) report(want []Call, lacking []int, unexpected []*record) string {
	var lines []string
	for i, c := range want {
		if lacking[i] == 0 {
			continue
		}
		lines = append(lines, "- "+c.String())
		if seen := c.least - lacking[i]; seen > 0 {
			lines = append(lines, fmt.Sprintf("      only %d came", seen))
		}
		if nearest := slices.IndexFunc(unexpected, c.addresses); nearest >= 0 {
			for _, difference := range w.fieldDifferences(c, unexpected[nearest]) {
				lines = append(lines, "      "+difference)
			}
		}
	}
	const maxShown = 25
	for _, r := range unexpected[:min(len(unexpected), maxShown)] {
		lines = append(lines, "+ "+r.String())
	}
	if len(unexpected) > maxShown {
		lines = append(lines, fmt.Sprintf("+ and %d more", len(unexpected)-maxShown))
	}
	return strings.Join(lines, "\n")
}

// String shows what the request has changed.
func (r *record) String() string {
	detail := show(r.fields)
	switch {
	case r.err != nil:
		detail = "failing: " + r.err.Error()
	case r.reason != "":
		detail = show(r.fields["message"])
	case r.before != nil:
		if change, err := jsonpatch.CreateMergePatch([]byte(show(withoutVersion(r.before))), []byte(show(withoutVersion(r.fields)))); err == nil {
			detail = string(change)
		}
	}
	call := describe(r.verb, r.object.String(), r.subresource, r.reason)
	return fmt.Sprintf("%s, at %v: %s", call, r.time.Sub(Epoch).Round(time.Millisecond), detail)
}

func withoutVersion(object map[string]any) map[string]any {
	o := (&unstructured.Unstructured{Object: object}).DeepCopy()
	o.SetResourceVersion("")
	return o.Object
}
