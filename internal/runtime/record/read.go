package record

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/loop/meta"
)

// longestLine is far more than a line of the record takes. Longer lines are passed over without being held.
const longestLine = 64 << 10

// Read calls each for the entries in a log, and returns how many lines of the record were too damaged to be read.
// It takes the text and the JSON format, after any prefix that kubectl, journalctl or a container runtime adds. It ignores all other lines.
func Read(log io.Reader, each func(Entry)) (damaged int, err error) {
	lines := bufio.NewReaderSize(transform.NewReader(log, unicode.BOMOverride(transform.Nop)), longestLine)
	for continued := false; ; {
		line, tooLong, err := lines.ReadLine()
		if errors.Is(err, io.EOF) {
			return damaged, nil
		}
		if err != nil {
			return damaged, err
		}
		if !continued && !tooLong && bytes.Contains(line, []byte(Message)) {
			if f, isOurs := fieldsOf(string(line)); isOurs {
				if entry, whole := f.entry(); whole {
					each(entry)
				} else {
					damaged++
				}
			}
		}
		continued = tooLong
	}
}

// fields holds a line's values by their keys.
type fields map[string]string

// textHeader matches what klog puts before a message, with any prefix. A tab begins a further line of some other message's value.
var textHeader = regexp.MustCompile(`^[^\t"]*[IWEF]\d{4} \d\d:\d\d:\d\d\.\d+ +\d+ [^ \]]+\] `)

// fieldsOf reports whether a line is one of the record, and not just one that quotes it.
func fieldsOf(line string) (_ fields, isOurs bool) {
	if header := textHeader.FindString(line); header != "" {
		pairs, isOurs := strings.CutPrefix(line[len(header):], strconv.Quote(Message))
		return textFields(pairs), isOurs
	}
	start := strings.IndexByte(line, '{')
	if start < 0 || strings.ContainsAny(line[:start], "\t\"") {
		return nil, false
	}
	var object map[string]any
	if err := json.Unmarshal([]byte(line[start:]), &object); err != nil {
		return nil, strings.Contains(line, `"msg":"`+Message+`"`)
	}
	for _, key := range []string{"MESSAGE", "log"} { // journalctl -o json and Docker's log files wrap each line.
		if inner, wrapped := object[key].(string); wrapped {
			return fieldsOf(strings.TrimSpace(inner))
		}
	}
	f := fields{}
	for key, value := range object {
		f[key] = fmt.Sprint(value)
	}
	return f, f["msg"] == Message
}

// textFields reads pairs of the form key="value" or key=word, up to the first that is cut short.
func textFields(pairs string) fields {
	f := fields{}
	for {
		key, rest, found := strings.Cut(strings.TrimSpace(pairs), "=")
		if !found {
			return f
		}
		if !strings.HasPrefix(rest, `"`) {
			f[key], pairs, _ = strings.Cut(rest, " ")
			continue
		}
		quoted, err := strconv.QuotedPrefix(rest)
		if err != nil {
			return f
		}
		f[key], _ = strconv.Unquote(quoted) // QuotedPrefix has checked it.
		pairs = rest[len(quoted):]
	}
}

// entry relies on the time being the last value that every line has.
func (f fields) entry() (_ Entry, whole bool) {
	at, err := time.Parse(time.RFC3339, f["at"])
	entry := Entry{
		At: at, Loop: f["loop"], Action: meta.Action(f["action"]), Reason: f["reason"], Detail: f["detail"],
		Object:      subjectOf(f["object"], f["uid"]),
		Cause:       Cause{subjectOf(f["cause"], f["causeUID"]), f["causeGone"] == "true"},
		Root:        Cause{subjectOf(f["root"], f["rootUID"]), f["rootGone"] == "true"},
		Unconfirmed: f["unconfirmed"] != "",
	}
	return entry, err == nil && entry.Object.Name != ""
}

func subjectOf(path, uid string) Subject {
	s := Subject{UID: types.UID(uid)}
	s.Kind, s.Name, _ = strings.Cut(path, "/")
	if namespace, name, namespaced := strings.Cut(s.Name, "/"); namespaced {
		s.Namespace, s.Name = namespace, name
	}
	return s
}
