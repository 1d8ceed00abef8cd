package job

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// indexes is a set of completion indexes, as ascending spans that do not touch. Its size does not grow with the Job's.
type indexes []span

type span struct{ first, last int }

// parseIndexes reads the API's form, such as "1,3-5". It drops what is malformed, and indexes from limit up.
func parseIndexes(text string, limit int) (set indexes) {
	for part := range strings.SplitSeq(text, ",") {
		from, to, _ := strings.Cut(part, "-")
		first, firstErr := strconv.Atoi(from)
		last, lastErr := strconv.Atoi(cmp.Or(to, from))
		last = min(last, limit-1)
		if firstErr == nil && lastErr == nil && first <= last {
			set = append(set, span{first, last})
		}
	}
	return set.with(nil)
}

func (set indexes) with(more []int) (merged indexes) {
	all := slices.Clone(set)
	for _, index := range more {
		all = append(all, span{index, index})
	}
	slices.SortFunc(all, func(a, b span) int { return a.first - b.first })
	for _, s := range all {
		if end := len(merged) - 1; end >= 0 && s.first <= merged[end].last+1 {
			merged[end].last = max(merged[end].last, s.last)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

// skip returns the lowest index from the given one up that is not in the set.
func (set indexes) skip(index int) int {
	i, _ := slices.BinarySearchFunc(set, index, func(s span, index int) int { return s.last - index })
	if i < len(set) && set[i].first <= index {
		return set[i].last + 1
	}
	return index
}

func (set indexes) has(index int) bool { return set.skip(index) != index }

func (set indexes) count() (n int) {
	for _, s := range set {
		n += s.last - s.first + 1
	}
	return n
}

// overlap counts the indexes that are in both sets.
func (set indexes) overlap(other indexes) int {
	return set.count() + other.count() - slices.Concat(set, other).with(nil).count()
}

func (set indexes) String() string {
	parts := make([]string, len(set))
	for i, s := range set {
		switch s.last - s.first {
		case 0:
			parts[i] = strconv.Itoa(s.first)
		case 1:
			parts[i] = fmt.Sprint(s.first, ",", s.last)
		default:
			parts[i] = fmt.Sprint(s.first, "-", s.last)
		}
	}
	return strings.Join(parts, ",")
}
