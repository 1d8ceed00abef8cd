package fair

import (
	"slices"
	"testing"
)

func TestLanesTakeTurns(t *testing.T) {
	var l Line[byte, string]
	for _, item := range []string{"a1", "a2", "a3", "b1", "c1", "c2"} {
		l.Push(item[0], item)
	}
	first, _ := l.Pop(func(lane byte) bool { return lane == 'c' })
	got := []string{first}
	for !l.Empty() {
		item, _ := l.Pop(func(byte) bool { return true })
		got = append(got, item)
	}
	if want := []string{"c1", "a1", "b1", "c2", "a2", "a3"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
