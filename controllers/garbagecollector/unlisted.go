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

// unlisted describes a kind, or a whole aggregated API, that could not be listed.
type unlisted struct {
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
func (u unlisted) holds(owner object) bool {
	if creationOf(owner).Before(u.blindUntil) {
		return true
	}
	return slices.ContainsFunc(u.lastSeen[owner.GetUID()], func(d object) bool { return stateOf(owner) != waiting || blocks(d, owner) })
}

// creationOf returns the zero time for an object whose cached form does not tell.
func creationOf(o object) time.Time {
	if stamped, ok := o.Object.(interface{ GetCreationTimestamp() metav1.Time }); ok {
		return stamped.GetCreationTimestamp().Time
	}
	return time.Time{}
}

// holding returns an unlisted kind that an owner has to wait for.
func (live *liveDependents) holding(owner object) (unlisted, bool) {
	i := slices.IndexFunc(live.unlisted, func(u unlisted) bool { return u.holds(owner) })
	if i < 0 {
		return unlisted{}, false
	}
	return live.unlisted[i], true
}

func (u unlisted) describeWait() string {
	return fmt.Sprintf("waits for %s, which may hold dependents of it and cannot be listed: %v", u.name, u.cause)
}

// warnOfUnlisted tells of the kinds that an owner goes on without.
func (live *liveDependents) warnOfUnlisted(p *loop.Pass, owner object) {
	var names []string
	for _, u := range live.unlisted {
		names = append(names, u.name)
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

// unlistedAPI describes an aggregated API that does not answer, and whose kinds this process does not know.
func (c *collector) unlistedAPI(p *loop.Pass, api schema.GroupVersion) unlisted {
	u := unlisted{name: api.String(), cause: errUnavailable, blindUntil: endOfTime}
	stored, found, _ := loop.Connect(c.loop, apiServices).Live(p, loop.Key{Name: api.Version + "." + api.Group})
	var service apiService
	if found && runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &service) == nil {
		u.blindUntil = service.servedUntil()
	}
	return u
}

// servedUntil returns a time since which the API has not been served, so that no younger owner can have a dependent in it.
func (live apiService) servedUntil() time.Time {
	// The API server checks a new APIService at once. One that fails that check has never been served.
	const firstCheck = 2 * time.Second
	for _, condition := range live.Status.Conditions {
		if condition.Type != "Available" || condition.Status != metav1.ConditionFalse {
			continue
		}
		if condition.LastTransitionTime.Sub(live.Metadata.CreationTimestamp.Time) <= firstCheck {
			return time.Time{}
		}
		return condition.LastTransitionTime.Add(time.Second) // Stored times are rounded down to the second.
	}
	return endOfTime
}
