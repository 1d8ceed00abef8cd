package inspect

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2/textlogger"

	"github.com/minikcm/minikcm/internal/runtime/record"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/meta"
)

func TestWhy(t *testing.T) {
	// subject reads "kind/name", or "kind/name#n" for another object of that name.
	subject := func(text string) record.Subject {
		kind, name, _ := strings.Cut(text, "/")
		name, _, _ = strings.Cut(name, "#")
		return record.Subject{Kind: kind, Namespace: "shop", Name: name, UID: types.UID(text)}
	}
	line := func(second int, action meta.Action, object, cause, root string, deleted bool) record.Entry {
		return record.Entry{
			At: time.Unix(int64(second), 0), Loop: "loop", Action: action, Object: subject(object), Reason: "Reason",
			Cause: record.Cause{Subject: subject(cause), Deleted: deleted}, Root: record.Cause{Subject: subject(root), Deleted: deleted},
		}
	}
	collected := func(second int, object, cause, root string) record.Entry {
		return line(second, meta.Delete, object, cause, root, true)
	}
	deployment := collected(1, "deployment.apps/web", "configmap/app", "configmap/app")
	set := collected(2, "replicaset.apps/web", "deployment.apps/web", "configmap/app")
	pod := collected(3, "pod/web", "replicaset.apps/web", "configmap/app")
	absent := deployment
	absent.Reason = "OwnerMissing"
	const whole = "configmap/app -n shop was deleted|└─ deployment/web|   └─ replicaset/web|      └─ pod/web -n shop: delete by loop at 1970-01-01T00:00:03Z"

	for _, row := range []struct {
		name, asked string
		log         []record.Entry
		want        string
	}{
		{"a chain", "pods/web", []record.Entry{deployment, set, pod}, whole + "|no delete of configmap/app|audit log"},
		{"logs that are joined out of order", "pod/web", []record.Entry{pod, set, deployment}, whole},
		{"a restart on the way", "pod/web", []record.Entry{deployment, set, collected(3, "pod/web", "replicaset.apps/web", "replicaset.apps/web")}, whole},
		{"a log that begins late", "pod/web", []record.Entry{pod}, "configmap/app -n shop was deleted|replicaset/web -n shop was deleted|pod/web"},
		{
			"a cause that was deleted later is no step", "pod/web",
			[]record.Entry{line(1, meta.Delete, "pod/web", "replicaset.apps/web", "deployment.apps/web", false), set},
			"deployment/web -n shop\n└─ replicaset/web -n shop\n   └─ pod/web",
		},
		{
			"the last of several namesakes", "pod/web",
			[]record.Entry{collected(1, "pod/web#1", "job.batch/a", "job.batch/a"), pod, collected(2, "pod/web#2", "job.batch/b", "job.batch/b")},
			"replicaset/web|00:00:03Z|has deleted: 2.",
		},
		{
			"owners in a cycle", "cm/a",
			[]record.Entry{collected(1, "configmap/a", "configmap/b", "configmap/b"), collected(2, "configmap/b", "configmap/a", "configmap/b")},
			"configmap/a -n shop: delete",
		},
		{"an owner that was only found to be absent", "deploy/web", []record.Entry{absent}, "configmap/app -n shop was not found|another UID"},
		{"the root", "cm/app", []record.Entry{deployment, set, pod}, "did not delete|other objects: 3.|audit log"},
		{
			"only a finalizer", "pvc/data",
			[]record.Entry{line(1, meta.RemoveFinalizer, "persistentvolumeclaim/data", "persistentvolumeclaim/data", "persistentvolumeclaim/data", true)},
			"did not delete persistentvolumeclaim/data|remove finalizer|audit log",
		},
		{"another kind of that name", "svc/web", []record.Entry{pod}, "did not delete|is from 1970-01-01T00:00:03Z"},
		{"an unknown kind", "pdo/web", []record.Entry{pod}, `whether there is a kind "pdo"`},
		{"no record", "pod/web", nil, "does not show|no line of the record"},
	} {
		t.Run(row.name, func(t *testing.T) {
			var log bytes.Buffer
			for _, e := range row.log {
				e.Log(textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(&log))))
			}
			kind, name, _ := strings.Cut(row.asked, "/")
			history, err := Why(&log, kind, loop.Key{Namespace: "shop", Name: name})
			if err != nil {
				t.Fatal(err)
			}
			screen := &Screen{}
			history.Print(screen)
			rest := screen.String()
			for phrase := range strings.SplitSeq(row.want, "|") {
				var found bool
				if _, rest, found = strings.Cut(rest, phrase); !found {
					t.Fatalf("%q is missing or out of place in:\n%s", phrase, screen)
				}
			}
		})
	}
}
