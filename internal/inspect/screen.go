package inspect

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"k8s.io/apimachinery/pkg/util/duration"
)

// Screen gathers lines of text for a person. All that it is given is made printable.
type Screen struct {
	Colour bool
	// Now is the time from which others are told as "in 5m" or "5m ago".
	Now  time.Time
	text strings.Builder
}

type style string

const (
	plain   style = ""
	heading style = "\x1b[1m"
	alarm   style = "\x1b[31m"
	advice  style = "\x1b[36m"
)

const maxLine = 600

func (s *Screen) line(look style, format string, args ...any) {
	text := Printable(fmt.Sprintf(format, args...))
	if len(text) > maxLine {
		text = strings.ToValidUTF8(text[:maxLine], "") + "…"
	}
	if s.Colour && look != plain {
		text = string(look) + text + "\x1b[0m"
	}
	s.text.WriteString(text + "\n")
}

// section begins one, set off from what went before.
func (s *Screen) section(look style, title string) {
	if s.text.Len() > 0 {
		s.line(plain, "")
	}
	s.line(look, "%s", title)
}

// list prints a section of lines, unless there are none. Past a limit other than 0 it only counts them.
func (s *Screen) list(look style, title string, lines []string, limit int) {
	if len(lines) > 0 {
		s.section(look, title)
	}
	for i, line := range lines {
		if i == limit && limit > 0 {
			s.line(plain, "  and %d more; -o json has them all", len(lines)-limit)
			break
		}
		s.line(plain, "  %s", line)
	}
}

func (s *Screen) String() string { return s.text.String() }

// Printable escapes what a terminal would act on, since names and messages hold any text.
func Printable(text string) string {
	return escape(text, func(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") })
}

// PrintableJSON escapes the control characters that JSON allows in a string.
func PrintableJSON(encoded []byte) string {
	return escape(string(encoded), func(r rune) (escaped string) {
		if r == '\n' {
			return "\n"
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
		return escaped
	})
}

func escape(text string, as func(rune) string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(as(r))
		}
	}
	return out.String()
}

// when words a time as "in 5m" or "5m ago".
func when(t, now time.Time) string {
	if ahead := t.Sub(now); ahead > 0 {
		return "in " + duration.HumanDuration(ahead)
	}
	return duration.HumanDuration(now.Sub(t)) + " ago"
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// deadline words when a loop will act, to follow what it will do.
func deadline(due time.Time, proviso string, now time.Time) string {
	text := " now"
	if due.After(now) {
		text = " " + when(due, now) + ", at " + stamp(due)
	}
	if proviso != "" {
		text += " (" + proviso + ")"
	}
	return text
}

// counted words a number of things whose plural ends in s.
func counted(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}
