package torture

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A deleted names an object by its resource, its namespace and its name.
type deleted struct{ resource, namespace, name string }

// deletes notes the deletes that one manager sends through its gate, to tell which were in flight when it was killed.
type deletes struct {
	mu          sync.Mutex
	answeredAt  map[deleted][]time.Time
	lastRequest time.Time
}

var objectPath = regexp.MustCompile(`(?:/namespaces/([^/]+))?/([^/]+)/([^/]+)$`)

// note returns the function to call when a request has been answered.
func (d *deletes) note(r *http.Request) (answered func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lastRequest = time.Now()
	parts := objectPath.FindStringSubmatch(r.URL.Path)
	if r.Method != http.MethodDelete || parts == nil {
		return func() {}
	}
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.answeredAt == nil {
			d.answeredAt = map[deleted][]time.Time{}
		}
		object := deleted{parts[2], parts[1], parts[3]}
		d.answeredAt[object] = append(d.answeredAt[object], time.Now())
	}
}

// inFlightAtDeath counts the deletes after whose answer the manager was not seen to live for long enough to log them.
func (d *deletes) inFlightAtDeath(counts map[deleted]int) {
	const timeToLog = 2 * time.Second
	d.mu.Lock()
	defer d.mu.Unlock()
	for object, times := range d.answeredAt {
		for _, at := range times {
			if d.lastRequest.Before(at.Add(timeToLog)) {
				counts[object]++
			}
		}
	}
}

var recordLine = regexp.MustCompile(`"Destructive write" action="([^"]+)" object="([^./"]+)[^/"]*/(?:([^/"]+)/)?([^"]+)" .* reason="([^"]*)"`)

// unrecorded names each delete of minikcm's that the audit log has and the record lacks, and each line that gives no reason.
func (r *rig) unrecorded() (faults []string) {
	accounted := map[deleted]int{}
	for _, m := range r.managers {
		for _, line := range recordLine.FindAllStringSubmatch(m.Log(), -1) {
			action, kind, namespace, name, reason := line[1], line[2], line[3], line[4], line[5]
			if resource, _ := apimeta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: kind}); action == "delete" || action == "evict" {
				accounted[deleted{resource.Resource, namespace, name}]++
			}
			if reason == "Unspecified" {
				faults = append(faults, "a line of the record has no reason: "+line[0])
			}
		}
		if _, died := m.Wait(time.Millisecond); died {
			m.deletes.inFlightAtDeath(accounted)
		}
	}
	checked := 0
	for _, request := range r.Requests(time.Time{}) {
		if request.Verb != "delete" || request.ResponseStatus.Code >= http.StatusMultipleChoices || !strings.Contains(request.UserAgent, "minikcm/") {
			continue
		}
		checked++
		object := deleted{request.ObjectRef.Resource, request.ObjectRef.Namespace, request.ObjectRef.Name}
		if object.resource == "namespaces" {
			object.namespace = ""
		}
		accounted[object]--
		if accounted[object] < 0 {
			faults = append(faults, fmt.Sprintf("the record lacks the delete of %v at %v", object, request.StageTimestamp))
		}
	}
	r.test.Logf("checked %d deletes in the audit log against the record", checked)
	return faults
}
