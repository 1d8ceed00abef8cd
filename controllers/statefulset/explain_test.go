package statefulset

import (
	"strings"
	"testing"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func TestExplain(t *testing.T) {
	looptest.Run(t, loop.Spec{Setup: Config{}.Setup}, []looptest.Row{{
		Name: "a rollback waits behind the pod that the bad template broke",
		Check: func(w *looptest.World) {
			w.Stop()
			w.Add(db, revisionOne, strings.ReplaceAll(revisionOne, "one", "bad"),
				member("db-0", unready, `{metadata: {labels: {controller-revision-hash: db-bad}}}`))
			w.ExpectFindings("statefulset/db", "*not ready: 1 of 1", "the pod db-0 was made from another template*", "of 1 pods*")
		},
	}, {
		Name: "a revision that is not adopted holds everything up",
		Check: func(w *looptest.World) {
			w.Stop()
			w.Add(db, looptest.With(revisionOne, `{metadata: {ownerReferences: null}}`), member("db-0"))
			w.ExpectFindings("statefulset/db", "it has yet to adopt the ControllerRevision db-one*", "of 1 pods*")
		},
	}})
}
