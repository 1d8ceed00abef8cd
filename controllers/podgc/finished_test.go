package podgc

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/loop/kinds/pod"
)

func TestSurplusTakesEvictedPodsAndThenTheOldest(t *testing.T) {
	failed := func(name string, created int64, reason string) *pod.Pod {
		return &pod.Pod{Name: name, Created: time.Unix(created, 0), Status: &pod.Status{Phase: corev1.PodFailed, Reason: reason}}
	}
	for keep, want := range map[int][]string{5: nil, 3: nil, 2: {"evicted"}, 1: {"evicted", "old"}} {
		var got []string
		for _, p := range surplus([]*pod.Pod{failed("new", 2, ""), failed("old", 1, ""), failed("evicted", 3, "Evicted")}, keep) {
			got = append(got, p.Name)
		}
		if !slices.Equal(got, want) {
			t.Errorf("keeping %d removes %q", keep, got)
		}
	}
}
