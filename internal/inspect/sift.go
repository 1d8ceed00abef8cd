package inspect

import (
	"net/http"
	"regexp"
	"slices"

	"github.com/minikcm/minikcm/internal/runtime/host"
)

// dropDoomed takes out the creates in namespaces that are being deleted, which the API server refuses.
// The statuses that the same loop would write there go too, since they tell of what it has created.
func dropDoomed(report *host.Report, terminating func(namespace string) bool) {
	type place struct{ loop, namespace string }
	refused := map[place]bool{}
	for _, w := range report.Writes {
		if w.Method == http.MethodPost && terminating(w.Target.Namespace) {
			refused[place{w.Loop, w.Target.Namespace}] = true
		}
	}
	report.Writes = slices.DeleteFunc(report.Writes, func(w host.Write) bool {
		return refused[place{w.Loop, w.Target.Namespace}] && (w.Method == http.MethodPost || w.Target.Subresource == "status")
	})
}

var wording = regexp.MustCompile(`^\.status\.conditions\[\d+\]\.(message|last\w+Time)$`)

// dropRewordings takes out the updates that change only the messages of conditions, and returns their number.
func dropRewordings(report *host.Report, namespace string) (dropped int) {
	report.Writes = slices.DeleteFunc(report.Writes, func(w host.Write) bool {
		if w.Method != http.MethodPut || w.Target.Subresource != "status" || namespace != "" && w.Target.Namespace != namespace {
			return false
		}
		if slices.ContainsFunc(diffOf(w), func(d FieldDiff) bool { return !wording.MatchString(d.Path) }) {
			return false
		}
		dropped++
		return true
	})
	return dropped
}
