package garbagecollector

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/loop"
)

func TestWhichDeletionsAnUnlistedKindHoldsUp(t *testing.T) {
	const orphan, foreground = metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents
	identity := func(o *metav1.PartialObjectMetadata) loop.Object { return o }
	anyKind := &kind{Client: loop.Connect(&loop.Loop{}, loop.Projected(loop.API{}, identity))}
	created := metav1.Unix(1000, 0)
	sawDependent := func(owner types.UID, blocking bool) unlisted {
		dependent := &metav1.ObjectMeta{Namespace: "ns", OwnerReferences: []metav1.OwnerReference{{UID: owner, BlockOwnerDeletion: &blocking}}}
		return unlisted{lastSeen: map[types.UID][]object{owner: {{Object: dependent}}}}
	}
	for name, c := range map[string]struct {
		unlisted unlisted
		holds    []string
	}{
		"no dependent was seen":               {unlisted{}, nil},
		"another owner's dependent was seen":  {sawDependent("other", true), nil},
		"a dependent was seen":                {sawDependent("owner", false), []string{orphan}},
		"a blocking dependent was seen":       {sawDependent("owner", true), []string{orphan, foreground}},
		"the kind has never been listed":      {unlisted{blindUntil: endOfTime}, []string{orphan, foreground}},
		"the API went down after the owner":   {unlisted{blindUntil: created.Add(time.Second)}, []string{orphan, foreground}},
		"the API went down before it existed": {unlisted{blindUntil: created.Time}, nil},
	} {
		for _, finalizer := range []string{orphan, foreground} {
			owner := &metav1.ObjectMeta{Namespace: "ns", UID: "owner", CreationTimestamp: created, DeletionTimestamp: &created, Finalizers: []string{finalizer}}
			if holds := c.unlisted.holds(object{owner, anyKind}); holds != slices.Contains(c.holds, finalizer) {
				t.Errorf("%s, %s: holds is %v", name, finalizer, holds)
			}
		}
	}
}

func TestUntilWhenAnAPIWasServed(t *testing.T) {
	for name, c := range map[string]struct {
		available metav1.ConditionStatus
		since     int64
		want      time.Time
	}{
		"it failed its first check": {metav1.ConditionFalse, 1001, time.Time{}},
		"it went down later":        {metav1.ConditionFalse, 5000, time.Unix(5001, 0)},
		"it counts as available":    {metav1.ConditionTrue, 1001, endOfTime},
	} {
		service := apiService{Metadata: metav1.ObjectMeta{CreationTimestamp: metav1.Unix(1000, 0)}}
		service.Status.Conditions = []metav1.Condition{{Type: "Available", Status: c.available, LastTransitionTime: metav1.Unix(c.since, 0)}}
		if got := service.servedUntil(); !got.Equal(c.want) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestOnlyAnAPIWhoseKindsAreUnknownCountsAsUnlisted(t *testing.T) {
	down := &loop.Catalog{}
	for _, group := range []string{"seen.example.com", "unseen.example.com", "metrics.k8s.io", "external.metrics.k8s.io"} {
		down.Unavailable = append(down.Unavailable, schema.GroupVersion{Group: group, Version: "v1"})
	}
	o := newOutages()
	o.follow(&loop.Catalog{Offers: []loop.Offer{{API: loop.API{Group: "seen.example.com"}}}}, nil)
	o.follow(down, nil)
	if got := o.neverSeen(down, nil); !slices.Equal(got, down.Unavailable[1:2]) {
		t.Errorf("got %v", got)
	}
}
