// Package spelling finds what a user probably meant to type.
package spelling

import (
	"slices"
	"strings"
)

// Nearest returns the name that takes the fewest edits to reach, if that is few enough for a slip.
func Nearest(typed string, names []string) (best string, ok bool) {
	typed = strings.ToLower(typed)
	fewest := len(typed)/3 + 1
	for _, name := range names {
		if n := edits(typed, name); n < fewest {
			best, fewest, ok = name, n, true
		}
	}
	return best, ok
}

// edits is the Levenshtein distance.
func edits(from, to string) int {
	costs := make([]int, len(to)+1)
	for j := range costs {
		costs[j] = j
	}
	for i := range len(from) {
		above := slices.Clone(costs)
		costs[0] = i + 1
		for j := range len(to) {
			replace := above[j]
			if from[i] != to[j] {
				replace++
			}
			costs[j+1] = min(replace, above[j+1]+1, costs[j]+1)
		}
	}
	return costs[len(to)]
}
