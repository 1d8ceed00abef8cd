package garbagecollector

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/meta"
)

func TestPlanCollectionOverEveryMixOfOwners(t *testing.T) {
	names := map[ownerState]types.UID{unknown: "unknown", staying: "staying", waiting: "waiting", gone: "gone", orphaned: "orphaned"}
	for mix := range 1 << len(names) {
		owners := map[ownerState][]types.UID{}
		for v, uid := range names {
			if mix&(1<<v) != 0 {
				owners[v] = []types.UID{uid}
			}
		}
		isGarbage, drop := planCollection(owners)
		protected := len(owners[staying])+len(owners[unknown])+len(owners[orphaned]) > 0
		if isGarbage != (len(owners) > 0 && !protected) {
			t.Errorf("%v: isGarbage is %v", owners, isGarbage)
		}
		if slices.Contains(drop, "staying") || slices.Contains(drop, "unknown") {
			t.Errorf("%v: drops %v", owners, drop)
		}
		if len(owners[staying]) > 0 && len(owners[waiting]) > 0 && !slices.Contains(drop, "waiting") {
			t.Errorf("%v: the owner would wait for ever", owners)
		}
	}
}

func TestPolicy(t *testing.T) {
	for _, c := range []struct {
		finalizer  string
		ownerWaits bool
		want       metav1.DeletionPropagation
	}{
		{"example.com/other", false, metav1.DeletePropagationBackground},
		{metav1.FinalizerOrphanDependents, false, metav1.DeletePropagationOrphan},
		{metav1.FinalizerDeleteDependents, false, metav1.DeletePropagationForeground},
		{metav1.FinalizerOrphanDependents, true, metav1.DeletePropagationOrphan},
		{"example.com/other", true, metav1.DeletePropagationForeground},
	} {
		if got := policyFor(&metav1.ObjectMeta{Finalizers: []string{c.finalizer}}, c.ownerWaits); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestNamesStayTextInTheGraph(t *testing.T) {
	if got, want := quote("a\\\"]; x -> y\n"), `"a\\\"]; x -> y\n"`; got != want {
		t.Errorf("got %s", got)
	}
}

func TestAnAbsenceHoldsOnlyWithinOneContact(t *testing.T) {
	v, noted := newAbsentOwners(), time.Unix(100, 0)
	before, after := noted.Add(-time.Second), noted.Add(time.Second)
	deleted, orphaning := identity{uid: "deleted"}, identity{uid: "orphaning"}
	v.noteOrphaning(orphaning)
	v.noteAbsence(orphaning, noted)
	v.noteAbsence(deleted, noted)
	got := []ownerState{v.recall(deleted, before), v.recall(orphaning, before), v.recall(deleted, after), v.recall(orphaning, after)}
	if want := []ownerState{gone, orphaned, unknown, unknown}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := v.ofAbsent(orphaning); got != orphaned {
		t.Errorf("an owner that is found absent again has the state %v", got)
	}
}

func TestOnlyAKindThatIsKnownToLackTheVerbIsUndeletable(t *testing.T) {
	for name, c := range map[string]struct {
		offers []loop.Offer
		want   bool
	}{
		"it has the verb":        {[]loop.Offer{{API: widgets, Verbs: []string{"list", "delete"}}}, true},
		"it lacks the verb":      {[]loop.Offer{{API: widgets, Verbs: []string{"list", "watch"}}}, false},
		"its API is unavailable": {nil, true},
	} {
		if got := deletable(meta.NewCatalog(c.offers, nil), widgets); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
