package loop

import (
	"maps"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestADoubtfulNameIsUsedOnceMoreByItsOwner(t *testing.T) {
	child := func(owner types.UID) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			GenerateName: strings.Repeat("w", 70), OwnerReferences: []metav1.OwnerReference{{UID: owner, Controller: new(true)}},
		}}
	}
	var n names
	lost := child("a")
	lost.Name = n.pick(lost)
	n.doubt(lost)
	other, again, next := n.pick(child("b")), n.pick(child("a")), n.pick(child("a"))
	if other == lost.Name || again != lost.Name || next == lost.Name || len(lost.Name) != 63 {
		t.Errorf("after %q was lost came %q for another owner, then %q and %q", lost.Name, other, again, next)
	}
}

func TestATrimmedObjectIsNeverSentBack(t *testing.T) {
	for name, r := range map[string]Resource[*corev1.ConfigMap]{
		"without a field": configMaps.Without("data"),
		"projected":       Projected(configMaps.API(), withoutData),
	} {
		if _, err := Connect(&Loop{}, r).Update(nil, configMap("a", "x", 1), func(*corev1.ConfigMap) {}); err == nil {
			t.Errorf("%s: the update was not refused", name)
		}
	}
}

func TestHandoverSurvivesItsNote(t *testing.T) {
	h := handover{"pods": 12, "replicasets.apps": 7}
	if got := parseHandover(h.String() + ",junk,nodes=x"); !maps.Equal(got, h) {
		t.Errorf("got %v", got)
	}
}
