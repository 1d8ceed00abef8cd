package record

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/types"
	logsapi "k8s.io/component-base/logs/api/v1"
	jsonlogs "k8s.io/component-base/logs/json"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"

	"github.com/minikcm/minikcm/loop/meta"
)

var sample = Entry{
	At: time.Date(2026, 1, 2, 3, 4, 5, 6e6, time.UTC), Loop: "garbage-collector-controller", Action: meta.Delete,
	Object: Subject{"pod", "shop", "web-1", "uid-1"}, Reason: "OwnerDeleted", Detail: `its "owner" is gone, a=b {é}`,
	Cause: Cause{Subject{"replicaset.apps", "shop", "web", "uid-2"}, true}, Root: Cause{Subject{"node", "", "worker", ""}, false},
	Unconfirmed: true,
}

// inBothFormats returns what log writes in the text format and in the JSON format.
func inBothFormats(log func(klog.Logger)) map[string]string {
	var text, encoded bytes.Buffer
	log(textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(&text))))
	logger, _ := jsonlogs.NewJSONLogger(logsapi.VerbosityLevel(0), jsonlogs.AddNopSync(&encoded), nil, nil)
	log(logger)
	return map[string]string{"text": text.String(), "json": encoded.String()}
}

func readAll(t testing.TB, log io.Reader) (entries []Entry, damaged int) {
	damaged, err := Read(log, func(e Entry) { entries = append(entries, e) })
	if err != nil {
		t.Fatal(err)
	}
	return entries, damaged
}

func TestALineIsReadBackHoweverItWasKept(t *testing.T) {
	wrap := func(key string) func(string) string {
		return func(line string) string {
			wrapped, _ := json.Marshal(map[string]string{key: line, "stream": "stderr"})
			return string(wrapped)
		}
	}
	prefix := func(text string) func(string) string { return func(line string) string { return text + line } }
	for format, line := range inBothFormats(sample.Log) {
		for keeper, keep := range map[string]func(string) string{
			"as it is":              prefix(""),
			"journalctl":            prefix("Jan 02 03:04:05 cp-1 minikcm[812]: "),
			"journalctl -o json":    wrap("MESSAGE"),
			"the kubelet's file":    prefix("2026-01-02T03:04:05.006Z stderr F "),
			"Docker's file":         wrap("log"),
			"kubectl logs --prefix": prefix("[pod/kube-controller-manager-cp/kube-controller-manager] "),
			"among other lines":     prefix("\x00\xff {\n" + strings.Repeat(Message, longestLine) + "\nI0102 03:04:05.000000 1 a.go:1] \"Leading\"\n"),
			"with a BOM and CRLF":   func(line string) string { return "\ufeff" + strings.ReplaceAll(line, "\n", "\r\n") },
			"without a line end":    strings.TrimSpace,
			"by PowerShell": func(line string) string {
				encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(line)
				return encoded
			},
		} {
			got, damaged := readAll(t, strings.NewReader(keep(line)))
			if diff := cmp.Diff([]Entry{sample}, got); diff != "" || damaged > 0 {
				t.Errorf("%s, %s: %d damaged: %s", format, keeper, damaged, diff)
			}
		}
	}
}

func TestALineThatIsCutShortIsNeverMisread(t *testing.T) {
	confirmed := sample
	confirmed.Unconfirmed = false
	for format, line := range inBothFormats(confirmed.Log) {
		for length := range len(line) - 1 {
			got, damaged := readAll(t, strings.NewReader(line[:length]))
			if len(got) > 0 || strings.Contains(line[:length], Message+`"`) && damaged != 1 {
				t.Fatalf("%s: %q gives %v, and %d damaged", format, line[:length], got, damaged)
			}
		}
	}
}

func TestUsersTextCannotForgeALine(t *testing.T) {
	for _, forged := range inBothFormats(sample.Log) {
		hostile := sample
		hostile.Cause.Name = "a\n" + forged
		for format, log := range inBothFormats(func(logger klog.Logger) {
			logger.Info("Event", "message", forged)
			logger.Info("Event", "message", strings.TrimSpace(forged))
			logger.Error(fmt.Errorf("denied:\n%s", forged), "A key keeps failing")
			hostile.Log(logger)
		}) {
			if got, _ := readAll(t, strings.NewReader(log)); len(got) != 1 || got[0].Object != sample.Object {
				t.Errorf("%s: read %d entries from:\n%s", format, len(got), log)
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, line := range inBothFormats(sample.Log) {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, log string) {
		if got, damaged := readAll(t, strings.NewReader(log)); len(got)+damaged > strings.Count(log, "\n")+1 {
			t.Errorf("it has read %d entries and %d damaged lines", len(got), damaged)
		}
	})
}

func TestOriginsOutlastACascadeAndStayBounded(t *testing.T) {
	var origins Origins
	uid := func(n int) types.UID { return types.UID(fmt.Sprint(n)) }
	for n := range 3 * mostInEra {
		origins.Note(uid(n), Deleted, sample.Root)
	}
	if root, known := origins.Root(uid(2*mostInEra), Deleted); !known || root != sample.Root {
		t.Errorf("a recent root is %v", root)
	}
	if _, known := origins.Root(uid(2*mostInEra), 7); known {
		t.Error("a change of the spec has the root of the deletion")
	}
	if held := len(origins.recent) + len(origins.earlier); held > 2*mostInEra {
		t.Errorf("it holds %d roots", held)
	}
}

func TestAWaitEndsWithTheAnswerOrAfterASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var origins Origins
		time.AfterFunc(time.Millisecond, origins.Begin("quick"))
		defer origins.Begin("hanging")()
		began := time.Now()
		for _, row := range []struct {
			uid   types.UID
			until time.Duration
		}{{"other", 0}, {"quick", time.Millisecond}, {"hanging", time.Millisecond + answerPatience}} {
			origins.Await(row.uid)
			if waited := time.Since(began); waited != row.until {
				t.Errorf("the wait for %s has ended after %v", row.uid, waited)
			}
		}
	})
}
