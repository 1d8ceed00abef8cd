package loop

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/lru"

	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/internal/kube"
)

// A fight is the same change, made to the same object again and again in quick succession: something undoes it each time.
// That cannot settle, so the key rests for longer and longer, and the object gets one warning.
const (
	// quickSuccession is the longest gap between two rounds, apart from the rest that the brake imposes.
	quickSuccession = 3 * time.Second
	// Comparing changes costs time, and a rollout writes often. So they are compared only from the watchedFrom'th quick write on.
	watchedFrom, repeatsOfAFight = 8, 3
	firstBrake, maxBrake         = 500 * time.Millisecond, 30 * time.Second
	// fightMemory is how many objects are remembered. One that is fought over is among the last that were written.
	fightMemory = 256
)

type fights struct {
	mu     sync.Mutex
	recent *lru.Cache // *fight by kube.Target
}

type fight struct {
	expires time.Time
	writes  int // in quick succession
	change  [sha256.Size]byte
	repeats int // of that change
}

// round counts a write, and returns in how many rounds its object has been fought over.
func (fs *fights) round(target kube.Target, count func(*fight)) (rounds int) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.recent == nil {
		fs.recent = lru.New(fightMemory)
	}
	cached, _ := fs.recent.Get(target)
	f, known := cached.(*fight)
	if !known || time.Now().After(f.expires) {
		f = &fight{}
		fs.recent.Add(target, f)
	}
	count(f)
	rounds = max(f.repeats-repeatsOfAFight+1, 0)
	f.expires = time.Now().Add(timing.Pause(rounds, firstBrake, maxBrake) + quickSuccession)
	return rounds
}

func (f *fight) count(change func() any) {
	f.writes++
	if f.writes < watchedFrom {
		return
	}
	described := change()
	encoded, _ := json.Marshal(described) // It has been encoded for the request already.
	switch digest := sha256.Sum256(encoded); {
	case described != nil && digest == f.change:
		f.repeats++
	case described != nil && f.writes == watchedFrom:
		f.change = digest
	default:
		*f = fight{}
	}
}

func (c *Client[T]) watchForFight(p *Pass, written T, target kube.Target, change func() any) {
	rounds := c.loop.fights.round(target, func(f *fight) { f.count(change) })
	c.brake(p, written, rounds, "Something, such as a webhook or another controller, keeps undoing the same change")
}

// Undone reports that something has undone what this pass has written for o, in a way that only the loop can see.
// Each time that this is repeated the key rests for twice as long, up to 30 seconds. The object gets one warning.
func (c *Client[T]) Undone(p *Pass, o T, format string, args ...any) {
	target := kube.Target{API: c.API(), Namespace: o.GetNamespace(), Name: o.GetName(), Subresource: "undone"}
	p.writer.fight(func() {
		rounds := c.loop.fights.round(target, func(f *fight) { f.repeats = max(f.repeats+1, repeatsOfAFight) })
		c.brake(p, o, rounds, fmt.Sprintf(format, args...))
	})
}

// ExpectOtherWriters says that others rightly change what this loop writes, so that a repeated write is not slowed down. Call it in Setup.
func (c *Client[T]) ExpectOtherWriters() { c.otherWriters = true }

func (c *Client[T]) brake(p *Pass, o T, rounds int, cause string) {
	if rounds == 1 {
		p.Logger().Info("A write keeps being undone, and will be repeated slowly", "kind", c.API().Kind, "object", KeyOf(o), "cause", cause)
		c.Warn(p, o, "WriteUndone", "%s. %s will repeat it slowly", cause, c.loop.spec.Name)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.writes.warned = p.writes.warned || rounds > 0 // The first round's warning stands for the whole fight.
	p.brake = max(p.brake, timing.Pause(rounds, firstBrake, maxBrake))
}

// difference returns the fields of after that are not as in before, or nil. Times are left out, since each round has new ones.
func difference(before, after runtime.Object) any {
	old, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(before) // Both have been encoded for the request already.
	current, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(after)
	return changed(old, current)
}

func changed(before, after any) any {
	changes := Fields{}
	note := func(name string, change any) {
		if change != nil {
			changes[name] = change
		}
	}
	switch after := after.(type) {
	case Fields:
		before, _ := before.(Fields)
		for name := range before {
			if _, kept := after[name]; !kept {
				note(name, "removed")
			}
		}
		for name, value := range after {
			note(name, changed(before[name], value))
		}
	case []any:
		before, _ := before.([]any)
		if len(before) != len(after) {
			note("length", len(after))
			before = make([]any, len(after))
		}
		for i, item := range after {
			note(fmt.Sprint(i), changed(before[i], item))
		}
	default:
		if !reflect.DeepEqual(before, after) && !isTime(after) {
			return after
		}
	}
	if len(changes) == 0 {
		return nil
	}
	return changes
}

func isTime(value any) bool {
	text, _ := value.(string)
	_, err := time.Parse(time.RFC3339, text)
	return err == nil
}
