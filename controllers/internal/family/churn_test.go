package family

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// nursery makes one owner's pods, and shows their lives to a churn.
type nursery struct {
	*churn
	now  time.Time
	made int
}

func (n *nursery) create() *pod.Pod {
	n.made++
	p := pod.Project(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		UID: types.UID(fmt.Sprint(n.made)), OwnerReferences: []metav1.OwnerReference{{UID: "owner", Controller: new(true)}},
	}})
	n.observe(nil, p, n.now)
	return p
}

func (n *nursery) report(p *pod.Pod, status pod.Status) {
	changed := *p
	changed.Status = &status
	n.observe(p, &changed, n.now)
}

func (n *nursery) remove(p *pod.Pod) { n.observe(p, nil, n.now) }

func TestWhichChurnIsAFight(t *testing.T) {
	ready := pod.Status{Conditions: []pod.Condition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	for name, c := range map[string]struct {
		round func(*nursery)
		want  int // the rounds before a fight is declared, or 0 for never
	}{
		"each pod is deleted at once": {func(n *nursery) { n.remove(n.create()) }, fightDepth},
		"each is held by a finalizer": {func(n *nursery) {
			p := n.create()
			leaving := *p
			leaving.Deletion = &pod.Deletion{}
			n.observe(p, &leaving, n.now)
			n.remove(&leaving)
		}, fightDepth},
		"a hundred are swept away each time": {func(n *nursery) {
			var all []*pod.Pod
			for range 100 {
				all = append(all, n.create())
			}
			for _, p := range all {
				n.remove(p)
			}
		}, floodDepth},
		"a quick Job's pods finish": {func(n *nursery) {
			p := n.create()
			n.report(p, pod.Status{Phase: corev1.PodSucceeded})
			n.remove(p)
		}, 0},
		"a drain evicts ready pods": {func(n *nursery) {
			p := n.create()
			n.report(p, ready)
			n.remove(p)
		}, 0},
		"pending pods are deleted after a while": {func(n *nursery) {
			p := n.create()
			n.now = n.now.Add(lossWindow)
			n.remove(p)
		}, 0},
		"one is lost now and then": {func(n *nursery) {
			n.remove(n.create())
			n.now = n.now.Add(streakMemory)
		}, 0},
		"a few of many are preempted": {func(n *nursery) {
			n.remove(n.create())
			n.create()
			n.create()
		}, 0},
		"the owner is scaled up and down": {func(n *nursery) {
			p := n.create()
			n.forget("owner")
			n.remove(p)
		}, 0},
	} {
		n, got := &nursery{churn: newChurn()}, 0
		for round := 1; round <= 100 && got == 0; round++ {
			c.round(n)
			if fight, _ := n.nextRound("owner", n.now); fight {
				got = round
			}
		}
		if got != c.want {
			t.Errorf("%s: a fight is declared after %d rounds, not %d", name, got, c.want)
		}
	}
}

func TestAFightIsProbedUntilPodsLive(t *testing.T) {
	n := &nursery{churn: newChurn()}
	for range 20 {
		n.remove(n.create())
	}
	for round := range 3 {
		fight, limit := n.nextRound("owner", n.now)
		if !fight || limit != probeSize {
			t.Fatalf("round %d: fight is %v, with the limit %d", round, fight, limit)
		}
		for range limit {
			if p := n.create(); round < 2 {
				n.remove(p)
			}
		}
		n.now = n.now.Add(30 * time.Second)
	}
	if fight, limit := n.nextRound("owner", n.now); fight || limit != MaxPerPass {
		t.Errorf("after the probes have lived, fight is %v, with the limit %d", fight, limit)
	}
}
