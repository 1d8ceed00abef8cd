package job

import (
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var wellFormedSpan = regexp.MustCompile(`^(\+?\d+)(?:-(?:(\+?\d+|-0+))?)?$`)

// listed is the slow way to tell whether a list names an index.
func listed(text string, index int) bool {
	return slices.ContainsFunc(strings.Split(text, ","), func(part string) bool {
		match := wellFormedSpan.FindStringSubmatch(part)
		if match == nil {
			return false
		}
		if match[2] == "" {
			match[2] = match[1]
		}
		first, firstErr := strconv.Atoi(match[1])
		last, lastErr := strconv.Atoi(match[2])
		return firstErr == nil && lastErr == nil && first <= index && index <= last
	})
}

func FuzzIndexes(f *testing.F) {
	f.Add("1,3-5,4-9", "0-3", int32(8))
	f.Add("0-2147483646", "2147483646", int32(math.MaxInt32))
	f.Add("9223372036854775807,5-9223372036854775807,-1,3-1,,x", "", int32(100))
	f.Fuzz(func(t *testing.T, text, otherText string, completions int32) {
		limit := int(max(completions, 0))
		set, other := parseIndexes(text, limit), parseIndexes(otherText, limit)
		if again := parseIndexes(set.String(), limit); !slices.Equal(again, set) || set.count() > limit {
			t.Fatalf("%v is written as %q, which reads as %v", set, set, again)
		}
		const few = 40
		count, both := 0, 0
		for index := range few {
			if want := index < limit && listed(text, index); set.has(index) != want {
				t.Fatalf("%v has %d: %v", set, index, !want)
			} else if want {
				count++
				if other.has(index) {
					both++
				}
			}
		}
		if limit <= few && (set.count() != count || set.overlap(other) != both) {
			t.Errorf("%v counts %d, of which %d are in %v", set, set.count(), set.overlap(other), other)
		}
	})
}

func FuzzNumberAnnotation(f *testing.F) {
	for _, text := range []string{"", "0", "7", "-3", "2147483647", "2147483648", "0x1", "1_0"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, ok := new(big.Int).SetString(text, 10)
		usable := ok && want.Sign() >= 0 && want.BitLen() < 32
		if got := number(text); usable && int64(got) != want.Int64() || !usable && got >= 0 {
			t.Errorf("%q reads as %d", text, got)
		}
	})
}
