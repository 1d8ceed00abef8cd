// Package refusal describes why a batch of writes failed, for an Event or a condition.
package refusal

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/meta"
)

var quotedGeneratedName = regexp.MustCompile(`"([a-z0-9.-]+)[bcdfghjklmnpqrstvwxz2456789]{5}"`)

// Describe returns the text of the first real failure among some joined errors. It leaves out the random end of
// a name that was generated from prefix, so that the same refusal reads the same and is not written again.
func Describe(err error, prefix string) string {
	first, _, _ := strings.Cut(firstFailure(err).Error(), "\n")
	return quotedGeneratedName.ReplaceAllStringFunc(first, func(quoted string) string {
		const suffix = meta.GeneratedNameSuffix + len(`"`)
		if quoted[1:len(quoted)-suffix] != prefix[:min(len(prefix), meta.MaxGeneratedNamePrefix)] {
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
