package options

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// Explain adds to an error from parsing the given flags what the user probably meant.
func Explain(flags *pflag.FlagSet, err error) error {
	var unknown *pflag.NotExistError
	if !errors.As(err, &unknown) {
		return err
	}
	var names []string
	flags.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	// With one dash, a long name is read as a row of shorthands.
	typed := unknown.GetSpecifiedName()
	if shorthands := unknown.GetSpecifiedShortnames(); shorthands != "" {
		typed, _, _ = strings.Cut(shorthands, "=")
	}
	if name, ok := nearest(typed, names); ok {
		return fmt.Errorf("%w: did you mean --%s?", err, name)
	}
	return fmt.Errorf("%w: see --help", err)
}

// nearest returns the name that takes the fewest edits to reach, if that is few enough for a slip.
func nearest(typed string, names []string) (best string, ok bool) {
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
