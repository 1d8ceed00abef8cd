// Package shrink cuts a failing sequence down to the items that its failure needs.
package shrink

import "slices"

// Sequence returns a subsequence that still fails, and from which no single item can be dropped. The whole must fail.
// A try may take a minute, so long stretches are dropped first, and no subsequence is tried twice.
func Sequence[T any](items []T, fails func([]T) bool) []T {
	kept := make([]int, len(items))
	for i := range kept {
		kept[i] = i
	}
	var passed [][]int
	stillFails := func(candidate []int) bool {
		if slices.ContainsFunc(passed, func(tried []int) bool { return slices.Equal(tried, candidate) }) {
			return false
		}
		if fails(at(items, candidate)) {
			return true
		}
		passed = append(passed, candidate)
		return false
	}
	for length := len(kept) / 2; length > 1; length /= 2 {
		kept = dropStretches(kept, length, stillFails)
	}
	// An item may have been needed only by another that was dropped after it.
	for {
		shorter := dropStretches(kept, 1, stillFails)
		if len(shorter) == len(kept) {
			return at(items, kept)
		}
		kept = shorter
	}
}

// dropStretches goes through kept once, and drops each stretch of a length without which it still fails.
func dropStretches(kept []int, length int, fails func([]int) bool) []int {
	for start := 0; start < len(kept); {
		end := min(start+length, len(kept))
		if rest := slices.Concat(kept[:start], kept[end:]); fails(rest) {
			kept = rest
		} else {
			start = end
		}
	}
	return kept
}

func at[T any](items []T, indexes []int) []T {
	chosen := make([]T, len(indexes))
	for i, index := range indexes {
		chosen[i] = items[index]
	}
	return chosen
}
