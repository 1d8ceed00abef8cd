package selinux

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/minikcm/minikcm/loop"
)

// explainer works each disk's conflicts out once, since a dry run explains all of its pods in turn.
func (c *controller) explainer() func(*loop.Explanation, *labelledPod) error {
	byPod := sync.OnceValue(func() map[*labelledPod][]conflict {
		disks, found := sets.New[disk](), map[*labelledPod][]conflict{}
		for _, target := range c.pods.List("") {
			disks.Insert(c.disksOf(target)...)
		}
		for d := range disks {
			for _, first := range firstConflicts(c.usersOf(d)) {
				found[first.own.pod] = append(found[first.own.pod], first)
			}
		}
		return found
	})
	return func(e *loop.Explanation, target *labelledPod) error {
		for _, first := range byPod()[target] {
			e.Add(loop.Finding{Text: first.String(), Advice: "give both the same label, or set seLinuxChangePolicy: Recursive on both"})
		}
		return nil
	}
}
