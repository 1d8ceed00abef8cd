package policystatus

import (
	"strings"

	"github.com/minikcm/minikcm/loop"
)

// explain repeats the stored warnings. A policy that has yet to be checked shows as a write of the dry run.
func explain(e *loop.Explanation, target *policy) error {
	for _, w := range warningsOf(target) {
		firstLine, _, _ := strings.Cut(w.Warning, "\n")
		finding := loop.Finding{Text: w.FieldRef + " does not compile: " + firstLine, Advice: "mend the expression; the policy is enforced as it is"}
		if isNotChecked(w) {
			finding = loop.Finding{Text: firstLine}
		}
		e.Add(finding)
	}
	return nil
}
