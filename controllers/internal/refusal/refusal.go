// Package refusal words the failure of some writes for an event or a condition.
package refusal

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/minikcm/minikcm/loop"
)

var quotedGeneratedName = regexp.MustCompile(`"([a-z0-9.-]+)[bcdfghjklmnpqrstvwxz2456789]{5}"`)

// Describe words the first true failure among some joined errors. It leaves out the random end of
// a name that was generated from prefix, so that the same refusal reads the same and is not written again.
func Describe(err error, prefix string) string {
	first, _, _ := strings.Cut(firstFailure(err).Error(), "\n")
	return quotedGeneratedName.ReplaceAllStringFunc(first, func(quoted string) string {
		const suffix, longestPrefix = len(`abcde"`), 58
		if quoted[1:len(quoted)-suffix] != prefix[:min(len(prefix), longestPrefix)] {
			return quoted
		}
		return `"` + prefix + `"`
	})
}

type joined interface {
	error
	Unwrap() []error
}

// firstFailure passes over races and postponed requests, which say nothing about the object.
func firstFailure(err error) error {
	several, ok := errors.AsType[joined](err)
	if !ok {
		return err
	}
	all := several.Unwrap()
	if i := slices.IndexFunc(all, func(err error) bool { return !loop.Routine(err) }); i >= 0 {
		return firstFailure(all[i])
	}
	return err
}
