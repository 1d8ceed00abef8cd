package statefulset

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/controllers/internal/revision"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

type option = func(*appsv1.StatefulSetSpec)

func parallel(s *appsv1.StatefulSetSpec) { s.PodManagementPolicy = appsv1.ParallelPodManagement }
func fromOne(s *appsv1.StatefulSetSpec)  { s.Ordinals = &appsv1.StatefulSetOrdinals{Start: 1} }
func keepOne(s *appsv1.StatefulSetSpec)  { s.UpdateStrategy.RollingUpdate.Partition = new(int32(1)) }
func twoDown(s *appsv1.StatefulSetSpec) {
	s.UpdateStrategy.RollingUpdate.MaxUnavailable = new(intstr.FromInt32(2))
}

// observedOf takes a letter for each ordinal: N is new and O old, both in lower case
// if the pod is not ready; f has failed, t is terminating and a dash is missing.
func observedOf(replicas int32, letters string, options ...option) *observed {
	set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "db", UID: "set"}, Spec: appsv1.StatefulSetSpec{Replicas: &replicas}}
	set.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{}
	for _, apply := range options {
		apply(&set.Spec)
	}
	var pods []*pod.Pod
	for i, letter := range strings.Split(letters, "") {
		p := &corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodRunning}}
		p.Name, p.UID, p.Labels = fmt.Sprint("db-", i), "pod", map[string]string{appsv1.StatefulSetRevisionLabel: strings.ToUpper(letter)}
		switch letter {
		case "-":
			continue
		case "N", "O":
			p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		case "f":
			p.Status.Phase = corev1.PodFailed
		case "t":
			p.DeletionTimestamp = &metav1.Time{}
		}
		pods = append(pods, pod.Project(p))
	}
	latest := &revision.Revision{ObjectMeta: metav1.ObjectMeta{Name: "N"}}
	return Config{}.observe(set, pods, &revision.History{Latest: latest, Equal: []*revision.Revision{latest}}, time.Time{})
}

func TestPlan(t *testing.T) {
	for name, tc := range map[string]struct {
		r    *observed
		want string // the ordinals to create, and to remove
	}{
		"one at a time":                        {observedOf(3, "N"), "[1] []"},
		"not past an unready pod":              {observedOf(3, "n"), "[] []"},
		"never beside a terminating pod":       {observedOf(2, "Nt", parallel), "[] []"},
		"a failed pod makes way":               {observedOf(2, "fN"), "[] [0]"},
		"ten is above nine":                    {observedOf(9, "NNNNNNNNNNN"), "[] [10]"},
		"scaling down halts in trouble":        {observedOf(0, "nnn"), "[] []"},
		"the only unhealthy pod may go":        {observedOf(1, "NNn"), "[] [2]"},
		"scaling comes before updating":        {observedOf(2, "OOO"), "[] [2]"},
		"in parallel":                          {observedOf(3, "n-fNt", parallel), "[1] [2 3]"},
		"a start ordinal leaves the lower out": {observedOf(2, "NN", parallel, fromOne), "[2] [0]"},
		"the partition counts from the start":  {observedOf(2, "-ON", fromOne, keepOne), "[] []"},
		"an update waits for the last":         {observedOf(3, "OOn", parallel), "[] []"},
		"maxUnavailable":                       {observedOf(4, "OOOO", twoDown), "[] [3 2]"},
		"maxUnavailable counts those down":     {observedOf(4, "OOOn", parallel, twoDown), "[] [2]"},
	} {
		next, removed := tc.r.plan(), []int{}
		for _, p := range slices.Concat(next.deleteFinished, next.deleteUnwanted) {
			removed = append(removed, ordinalOf(p))
		}
		if got := fmt.Sprint(next.create, removed); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestAHugeSetIsStartedInBatches(t *testing.T) {
	if got := len(observedOf(1<<31-1, "NO", parallel, twoDown).plan().create); got != family.MaxPerPass {
		t.Errorf("%d pods in one pass", got)
	}
}

func TestPVCOwners(t *testing.T) {
	type policy = appsv1.PersistentVolumeClaimRetentionPolicyType
	for _, tc := range []struct {
		whenDeleted, whenScaled policy
		replicas                int32
		had, want               types.UID
	}{
		{"Retain", "Retain", 0, "set", ""},
		{"Delete", "Retain", 0, "", "set"},
		{"Retain", "Delete", 1, "pod", ""},
		{"Retain", "Delete", 0, "", "pod"},
		{"Delete", "Delete", 0, "set", "pod"},
		{"Delete", "Delete", 1, "pod", "set"},
		{"Delete", "Delete", 0, "operator", "operator"},
	} {
		r := observedOf(tc.replicas, "N")
		r.Spec.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenDeleted: tc.whenDeleted, WhenScaled: tc.whenScaled}
		var had []metav1.OwnerReference
		if tc.had != "" {
			had = append(had, metav1.OwnerReference{UID: tc.had, Controller: new(true)})
		}
		owners, _ := r.pvcOwners(had, r.pods[0], metav1.OwnerReference{UID: r.UID, Controller: new(true)})
		var got types.UID
		for _, owner := range owners {
			got += owner.UID
		}
		if got != tc.want {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
}
