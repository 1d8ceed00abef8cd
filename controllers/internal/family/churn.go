package family

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// A pod is lost if it is deleted within moments, before it has been ready or has finished. That leaves out
// quick Jobs, drains and rollouts. Losses are a fight only if the replacements are lost too, time after time.
const (
	// lossWindow is how long after its creation a pod's deletion counts as a loss.
	lossWindow = 3 * time.Second
	// It takes fightDepth lost pods, each made after the last was lost, or floodDepth if floodSize are lost in all.
	fightDepth, floodDepth, floodSize = 6, 3, 50
	// A streak ends after streakMemory without a loss. During a fight it outlasts the longest rest between two passes.
	streakMemory, fightMemory = 5 * time.Second, 40 * time.Second
	// probeSize is the most pods that a pass creates after half as many were lost in the last round of a fight.
	probeSize = 8
)

// churn notices owners whose new pods are deleted as fast as they are created. The runtime's own detection of fights
// cannot see that, because each pod has a new name. Like that detection, churn runs on the real clock.
type churn struct {
	mu      sync.Mutex
	newPods *lru.Cache // newPod by the pod's UID
	streaks *lru.Cache // *losses by the owner's UID
}

type newPod struct {
	owner types.UID
	seen  time.Time
	depth int // This is the depth of its owner's losses when the pod was first seen.
}

// losses counts the pods that an owner has lost in a row.
type losses struct {
	// depth is the longest chain of lost pods in which each was created after the one before was lost.
	depth, total int
	// born and lost count the pods since the last round of the fight, or else since the first loss.
	born, lost int
	expires    time.Time
}

func newChurn() *churn {
	const pods, owners = 1 << 12, 1 << 12
	return &churn{newPods: lru.New(pods), streaks: lru.New(owners)}
}

// observe takes a change of a pod that has, or had, a controller.
func (c *churn) observe(old, current *pod.Pod, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old == nil {
		born := newPod{owner: loop.ControllerOf(current).UID, seen: now}
		if streak := c.streakOf(born.owner, now); streak != nil {
			streak.born++
			born.depth = streak.depth
		}
		c.newPods.Add(current.UID, born)
		return
	}
	survived := current != nil && (current.Ready() || current.Finished())
	if !survived && current != nil && !current.Terminating() {
		return
	}
	known, young := c.newPods.Get(old.UID)
	c.newPods.Remove(old.UID)
	if born, _ := known.(newPod); young && !survived && now.Sub(born.seen) < lossWindow {
		c.lose(born, now)
	}
}

func (c *churn) lose(born newPod, now time.Time) {
	streak := c.streakOf(born.owner, now)
	if streak == nil {
		streak, born.depth = &losses{}, 0
		c.streaks.Add(born.owner, streak)
	}
	streak.depth = max(streak.depth, born.depth+1)
	streak.lost++
	streak.total++
	until := now.Add(streakMemory)
	if until.After(streak.expires) {
		streak.expires = until
	}
}

func (c *churn) streakOf(owner types.UID, now time.Time) *losses {
	known, _ := c.streaks.Get(owner)
	if streak, ok := known.(*losses); ok && now.Before(streak.expires) {
		return streak
	}
	return nil
}

// forget ends an owner's streak. After an edit the owner may delete new pods itself, as when it is scaled down.
func (c *churn) forget(owner types.UID) { c.streaks.Remove(owner) }

// nextRound is for a pass that is about to create pods. It reports whether that is a round of a fight, and how many it may create.
func (c *churn) nextRound(owner types.UID, now time.Time) (fight bool, limit int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	streak := c.streakOf(owner, now)
	if streak == nil || streak.depth < fightDepth && (streak.depth < floodDepth || streak.total < floodSize) {
		return false, MaxPerPass
	}
	born, lost := streak.born, streak.lost
	if lost*2 <= born { // Most pods live, so the owner is getting somewhere.
		return false, MaxPerPass
	}
	streak.born, streak.lost, streak.expires = 0, 0, now.Add(fightMemory)
	if lost*2 >= probeSize {
		return true, probeSize
	}
	return true, MaxPerPass
}
