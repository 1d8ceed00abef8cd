// Package fair has a waiting line in which nobody gains by queueing more.
package fair

import "container/list"

// Line serves its lanes in turn, and the items of each lane in the order in which they came. The zero value is empty.
type Line[K comparable, V any] struct {
	lanes map[K]*lane[K, V]
	turns list.List // of *lane
}

type lane[K comparable, V any] struct {
	key   K
	items []V
}

// Empty reports whether nothing waits.
func (l *Line[K, V]) Empty() bool { return len(l.lanes) == 0 }

// Push adds an item to the end of a lane.
func (l *Line[K, V]) Push(key K, item V) {
	if l.lanes == nil {
		l.lanes = map[K]*lane[K, V]{}
	}
	if l.lanes[key] == nil {
		l.lanes[key] = &lane[K, V]{key: key}
		l.turns.PushBack(l.lanes[key])
	}
	l.lanes[key].items = append(l.lanes[key].items, item)
}

// Pop takes the first item of the next lane that may be served. A lane that is passed over keeps its place.
func (l *Line[K, V]) Pop(mayServe func(K) bool) (item V, ok bool) {
	for turn := l.turns.Front(); turn != nil; turn = turn.Next() {
		next := turn.Value.(*lane[K, V])
		if !mayServe(next.key) {
			continue
		}
		item, next.items[0] = next.items[0], item
		next.items = next.items[1:]
		if len(next.items) > 0 {
			l.turns.MoveToBack(turn)
		} else {
			l.turns.Remove(turn)
			delete(l.lanes, next.key)
		}
		return item, true
	}
	return item, false
}
