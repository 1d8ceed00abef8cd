package garbagecollector

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/loop"
)

// A gap is a kind, or a whole aggregated API, that a census could not list.
type gap struct {
	name  string
	cause error
	// lastSeen holds, by owner, the dependents that the kind's cache had when it lost its watch.
	lastSeen map[types.UID][]object
	// An owner that was made before blindUntil may have dependents here that this process has never seen.
	// It is zero if the kind has been listed before.
	blindUntil time.Time
}

var endOfTime = time.Unix(1<<40, 0)

// holds reports whether an owner has to wait until the kind can be listed. Any other owner goes on without it.
func (g gap) holds(owner object) bool {
	if creationOf(owner).Before(g.blindUntil) {
		return true
	}
	return slices.ContainsFunc(g.lastSeen[owner.GetUID()], func(d object) bool { return verdictOn(owner) != waiting || blocks(d, owner) })
}

// creationOf returns the zero time for an object whose cached form does not tell.
func creationOf(o object) time.Time {
	if stamped, ok := o.Object.(interface{ GetCreationTimestamp() metav1.Time }); ok {
		return stamped.GetCreationTimestamp().Time
	}
	return time.Time{}
}

// holding returns a gap that an owner has to wait for.
func (s *census) holding(owner object) (gap, bool) {
	i := slices.IndexFunc(s.gaps, func(g gap) bool { return g.holds(owner) })
	if i < 0 {
		return gap{}, false
	}
	return s.gaps[i], true
}

func (g gap) explainHold(p *loop.Pass, owner object) {
	text := fmt.Sprintf("waits for %s, which may hold dependents of it and cannot be listed: %v", g.name, g.cause)
	if !p.Rehearsal() {
		owner.kind.Warn(p, owner.Object, "DependentsCannotBeListed", "The deletion %s", text)
		return
	}
	owner.kind.Explain(p, owner.Object, loop.Finding{
		Text: "it is being deleted, and " + text, Stuck: true,
		Advice: "bring back the API's server or its conversion webhook or, if it is gone for good, delete its APIService or CRD",
	})
}

// warnOfGaps tells of the kinds that an owner goes on without.
func (s *census) warnOfGaps(p *loop.Pass, owner object) {
	var names []string
	for _, g := range s.gaps {
		names = append(names, g.name)
	}
	if len(names) > 0 {
		slices.Sort(names)
		owner.kind.Warn(p, owner.Object, "DependentsNotChecked",
			"Going on without %s, which cannot be listed and had no dependent to wait for", strings.Join(names, ", "))
	}
}

var apiServices = loop.Typed[*unstructured.Unstructured](loop.API{
	Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService", Resource: "apiservices",
})

// apiService is the part of an APIService that tells when it went down.
type apiService struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Status   struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// gapOfAPI describes an aggregated API that does not answer, and whose kinds this process does not know.
func (c *collector) gapOfAPI(p *loop.Pass, api schema.GroupVersion) gap {
	g := gap{name: api.String(), cause: errUnavailable, blindUntil: endOfTime}
	stored, found, _ := loop.Connect(c.loop, apiServices).Live(p, loop.Key{Name: api.Version + "." + api.Group})
	var service apiService
	if found && runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &service) == nil {
		g.blindUntil = service.servedUntil()
	}
	return g
}

// servedUntil returns a time since which the API has not been served, so that no younger owner can have a dependent in it.
func (s apiService) servedUntil() time.Time {
	// The API server checks a new APIService at once. One that fails that check has never been served.
	const firstCheck = 2 * time.Second
	for _, condition := range s.Status.Conditions {
		if condition.Type != "Available" || condition.Status != metav1.ConditionFalse {
			continue
		}
		if condition.LastTransitionTime.Sub(s.Metadata.CreationTimestamp.Time) <= firstCheck {
			return time.Time{}
		}
		return condition.LastTransitionTime.Add(time.Second) // Stored times are rounded down to the second.
	}
	return endOfTime
}
