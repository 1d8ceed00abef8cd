package replicaset

import (
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

var now = time.Unix(10_000, 0)

func podAged(seconds int, status pod.Status) *pod.Pod {
	at := now.Add(-time.Duration(seconds) * time.Second)
	return &pod.Pod{Meta: &pod.Meta{}, Status: &status, Created: at, ReadyChanged: at}
}

var (
	ready    = pod.Status{Phase: corev1.PodRunning, Conditions: []pod.Condition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	pending  = pod.Status{Phase: corev1.PodPending}
	rejected = pod.Status{Phase: corev1.PodFailed, Reason: "OutOfcpu"}
	crashed  = pod.Status{Phase: corev1.PodFailed, States: []pod.ContainerState{{Exit: &pod.Exit{Code: 1}}}}
)

func TestBackOff(t *testing.T) {
	var storm []*pod.Pod
	for age := range 100 {
		storm = append(storm, podAged(age, rejected))
	}
	for _, c := range []struct {
		name string
		pods []*pod.Pod
		want time.Duration
	}{
		{"one rejection", []*pod.Pod{podAged(0, rejected)}, 0},
		{"pods that ran and failed", []*pod.Pod{podAged(0, crashed), podAged(1, crashed), podAged(2, crashed)}, 0},
		{"one burst", []*pod.Pod{podAged(0, rejected), podAged(0, rejected), podAged(0, rejected)}, time.Second},
		{"three rounds", []*pod.Pod{podAged(0, rejected), podAged(2, rejected), podAged(3, rejected), podAged(60, ready)}, 4 * time.Second},
		{"a pod admitted since", []*pod.Pod{podAged(0, ready), podAged(1, rejected), podAged(2, rejected)}, 0},
		{"a storm", storm, maxPause},
	} {
		if until := backoffAfterRejections(c.pods).until; max(until.Sub(now), 0) != c.want {
			t.Errorf("%s: the pause ends in %v, not %v", c.name, until.Sub(now), c.want)
		}
	}
}

func TestStatusCounts(t *testing.T) {
	leaving := podAged(60, ready)
	leaving.Deletion = &pod.Deletion{}
	pods := []*pod.Pod{podAged(60, ready), podAged(4, ready), podAged(7, ready), podAged(0, pending), podAged(0, crashed), leaving}
	rs := &appsv1.ReplicaSet{Spec: appsv1.ReplicaSetSpec{MinReadySeconds: 10}}
	rs.Generation = 3

	got, next := statusOf(rs, pods, nil, now), family.NextAvailable(pods, rs.Spec.MinReadySeconds, now)
	want := appsv1.ReplicaSetStatus{Replicas: 4, FullyLabeledReplicas: 4, ReadyReplicas: 3, AvailableReplicas: 1, TerminatingReplicas: new(int32(1)), ObservedGeneration: 3}
	if diff := cmp.Diff(want, got); diff != "" || next.Sub(now) != 3*time.Second {
		t.Errorf("the next pod is due in %v; difference:\n%s", next.Sub(now), diff)
	}

	rs.Status, rs.Status.TerminatingReplicas = want, nil
	if got := statusOf(rs, pods, nil, now); !cmp.Equal(got, rs.Status) {
		t.Errorf("a field that the server drops is offered again: %+v", got)
	}
}

func TestAFailureIsWrittenOnce(t *testing.T) {
	first := withFailure(nil, &failure{"FailedCreate", "quota: 5 used"}, now)
	again := withFailure(first, &failure{"FailedCreate", "quota: 6 used"}, now.Add(time.Minute))
	if len(first) != 1 || !cmp.Equal(first, again) || len(withFailure(again, nil, now)) != 0 {
		t.Errorf("first %+v, then %+v", first, again)
	}
}

func TestTerminatingReplicasIsOfferedOnlyWithAnotherChange(t *testing.T) {
	leaving := podAged(0, ready)
	leaving.Deletion = &pod.Deletion{}
	for name, tc := range map[string]struct {
		stored appsv1.ReplicaSetStatus
		want   *int32
	}{
		"the server has dropped it":  {appsv1.ReplicaSetStatus{}, nil},
		"the pod has just been told": {appsv1.ReplicaSetStatus{Replicas: 1}, new(int32(1))},
		"upstream left a count":      {appsv1.ReplicaSetStatus{TerminatingReplicas: new(int32(7))}, new(int32(1))},
	} {
		got := statusOf(&appsv1.ReplicaSet{Status: tc.stored}, []*pod.Pod{leaving}, nil, now).TerminatingReplicas
		if diff := cmp.Diff(tc.want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestAPostponedRequestNeitherSetsNorClearsAFailure(t *testing.T) {
	healthy, failing, quota := &appsv1.ReplicaSet{}, &appsv1.ReplicaSet{}, &failure{"FailedCreate", "quota"}
	failing.Status.Conditions = withFailure(nil, quota, now)
	for name, c := range map[string]struct {
		rs   *appsv1.ReplicaSet
		err  error
		want *failure
	}{
		"postponed while healthy":    {healthy, kube.ErrNoSeat, nil},
		"postponed while failing":    {failing, kube.ErrNoSeat, quota},
		"postponed beside a refusal": {healthy, errors.Join(kube.ErrNoSeat, errors.New("quota")), quota},
		"created":                    {failing, nil, nil},
	} {
		if got := failureOf("FailedCreate", c.err, c.rs); !ptr.Equal(got, c.want) {
			t.Errorf("%s: the failure is %v, not %v", name, got, c.want)
		}
	}
}
