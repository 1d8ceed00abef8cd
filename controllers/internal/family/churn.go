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
	// infancy is how long after its creation a pod's deletion counts as a loss.
	infancy = 3 * time.Second
	// It takes fightDepth lost pods, each made after the last was lost, or floodDepth if floodSize are lost in all.
	fightDepth, floodDepth, floodSize = 6, 3, 50
	// A streak ends after streakMemory without a loss. During a fight it outlasts the longest rest between two passes.
	streakMemory, fightMemory = 5 * time.Second, 40 * time.Second
	// probeSize is the most pods that a pass creates after half as many were lost in the last round of a fight.
	probeSize = 8
)

// churn notices owners whose new pods are deleted as fast as they are made. The runtime cannot, since each has a new name.
// Its times are on the real clock, as the runtime's brake is.
type churn struct {
	mu       sync.Mutex
	newborns *lru.Cache // newborn by the pod's UID
	streaks  *lru.Cache // *losses by the owner's UID
}

type newborn struct {
	owner types.UID
	seen  time.Time
	depth int // of its owner's losses at that time
}

type losses struct {
	depth, total int
	// born and lost count the pods since the last round of the fight, or else since the first loss.
	born, lost int
	expires    time.Time
}

func newChurn() *churn {
	const pods, owners = 1 << 12, 1 << 12
	return &churn{newborns: lru.New(pods), streaks: lru.New(owners)}
}

// observe takes a change of a pod that has, or had, a controller.
func (c *churn) observe(old, current *pod.Pod, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old == nil {
		born := newborn{owner: loop.ControllerOf(current).UID, seen: now}
		if streak := c.streakOf(born.owner, now); streak != nil {
			streak.born++
			born.depth = streak.depth
		}
		c.newborns.Add(current.UID, born)
		return
	}
	survived := current != nil && (current.Ready() || current.Finished())
	if !survived && current != nil && !current.Terminating() {
		return
	}
	known, young := c.newborns.Get(old.UID)
	c.newborns.Remove(old.UID)
	if born, _ := known.(newborn); young && !survived && now.Sub(born.seen) < infancy {
		c.lose(born, now)
	}
}

func (c *churn) lose(born newborn, now time.Time) {
	streak := c.streakOf(born.owner, now)
	if streak == nil {
		streak, born.depth = &losses{}, 0
		c.streaks.Add(born.owner, streak)
	}
	streak.depth = max(streak.depth, born.depth+1)
	streak.lost++
	streak.total++
	if until := now.Add(streakMemory); until.After(streak.expires) {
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
