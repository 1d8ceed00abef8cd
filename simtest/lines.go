package simtest

import (
	"bytes"
	"strings"
)

// A lineWriter passes on what is written to it in whole lines, and leaves out the blank ones.
type lineWriter struct {
	each    func(line string)
	last    string
	partial []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	rest := p
	for {
		line, after, whole := bytes.Cut(rest, []byte("\n"))
		w.partial = append(w.partial, line...)
		if !whole {
			return len(p), nil
		}
		w.flush()
		rest = after
	}
}

// flush ends the current line.
func (w *lineWriter) flush() {
	line := string(w.partial)
	w.partial = w.partial[:0]
	if strings.TrimSpace(line) != "" {
		w.last = line
		w.each(line)
	}
}
