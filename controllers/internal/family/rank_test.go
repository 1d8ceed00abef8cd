package family

import (
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/loop/kinds/pod"
)

func TestOrderOfDeletion(t *testing.T) {
	now := time.Unix(1_000_000, 0)
	var want []*pod.Pod
	add := func(name string, change func(*pod.Pod)) {
		p := &pod.Pod{
			Name: name, NodeName: "alone", Created: now.Add(-time.Hour), ReadyChanged: now.Add(-time.Hour), Meta: &pod.Meta{},
			Spec:   &pod.Spec{Containers: []pod.Container{{Name: "proxy", Role: pod.Sidecar}}},
			Status: &pod.Status{Phase: corev1.PodRunning, Conditions: []pod.Condition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
		}
		change(p)
		want = append(want, p)
	}
	add("unscheduled", func(p *pod.Pod) { p.NodeName = "" })
	add("pending", func(p *pod.Pod) { p.Phase = corev1.PodPending })
	add("unknown", func(p *pod.Pod) { p.Phase = corev1.PodUnknown })
	add("unready", func(p *pod.Pod) { p.Conditions = nil })
	add("cheap", func(p *pod.Pod) { p.Annotations = map[string]string{corev1.PodDeletionCost: "-1"} })
	add("crowded", func(p *pod.Pod) { p.NodeName = "crowded" })
	add("newly ready", func(p *pod.Pod) { p.ReadyChanged = now.Add(-time.Minute) })
	add("restarted", func(p *pod.Pod) { p.States = []pod.ContainerState{{Restarts: 1}} })
	add("sidecar restarted", func(p *pod.Pod) { p.States = []pod.ContainerState{{Name: "proxy", Init: true, Restarts: 9}} })
	add("young", func(p *pod.Pod) { p.Created = now.Add(-time.Minute) })
	add("with a cost that does not parse", func(p *pod.Pod) { p.Annotations = map[string]string{corev1.PodDeletionCost: "-9999999999"} })
	add("dear", func(p *pod.Pod) { p.Annotations = map[string]string{corev1.PodDeletionCost: "1"} })

	for seed := range uint64(20) {
		got := slices.Clone(want)
		rand.New(rand.NewPCG(seed, 0)).Shuffle(len(got), func(i, j int) { got[i], got[j] = got[j], got[i] })
		SortForDeletion(got, map[string]int{"alone": 1, "crowded": 2}, now)
		for i := range got {
			if got[i] != want[i] {
				t.Fatalf("seed %d: place %d has %q, not %q", seed, i, got[i].Name, want[i].Name)
			}
		}
	}
}

func TestSlowStartStopsAfterTheBatchThatFails(t *testing.T) {
	for allowed, want := range map[int32]int32{0: 1, 1: 3, 5: 7, 100: 20} {
		var tries atomic.Int32
		err := slowStart(make([]struct{}, 20), func(struct{}) error {
			if tries.Add(1) > allowed {
				return errors.New("quota")
			}
			return nil
		}, never)
		if tries.Load() != want || (err == nil) != (allowed >= 20) {
			t.Errorf("with room for %d: %d tries and the error %v", allowed, tries.Load(), err)
		}
	}
}
