package family

import (
	"regexp"
	"strings"
)

var quotedGeneratedName = regexp.MustCompile(`"([a-z0-9.-]+)[bcdfghjklmnpqrstvwxz2456789]{5}"`)

// Refusal words the first of some failed creates for an event or a condition. It leaves out the random end of
// a name that was generated from prefix, so that the same refusal reads the same and is not written again.
func Refusal(err error, prefix string) string {
	first, _, _ := strings.Cut(err.Error(), "\n")
	return quotedGeneratedName.ReplaceAllStringFunc(first, func(quoted string) string {
		const suffix, longestPrefix = len(`abcde"`), 58
		if quoted[1:len(quoted)-suffix] != prefix[:min(len(prefix), longestPrefix)] {
			return quoted
		}
		return `"` + prefix + `"`
	})
}
