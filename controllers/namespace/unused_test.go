package namespace

import (
	"fmt"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func TestNamespacesThatGoTogetherShareTheListsOfUnusedKinds(t *testing.T) {
	const together = 10
	startWith := func(w *looptest.World, settle time.Duration, objects ...string) {
		for i := range together {
			w.Add(terminating(fmt.Sprint("preview-", i)))
		}
		w.Add(objects...)
		w.Delay(looptest.Get("namespace/*"), time.Millisecond) // A shared list must begin later than the deletions have settled.
		w.Start(loop.Spec{Workers: together + 1, Setup: Config{Settle: settle}.Setup})
		w.Advance(100 * time.Millisecond)
	}
	start := func(w *looptest.World, objects ...string) { startWith(w, time.Millisecond, objects...) }
	t.Run("nothing is shared without a time to settle", func(t *testing.T) {
		looptest.Test(t, func(w *looptest.World) {
			startWith(w, 0)
			w.ExpectCount("namespace/*", 0)
			expectRequests(w, looptest.List("cronjob -n preview-0"), 1, 2)
			expectRequests(w, looptest.List("cronjob -n preview-1"), 1, 2)
		})
	})
	t.Run("one list serves all, and a kind that is used anywhere is listed in each", func(t *testing.T) {
		looptest.Test(t, func(w *looptest.World) {
			start(w, terminating("shop"), secret)
			w.ExpectCount("namespace/*", 0)
			w.ExpectCount("secret/* -n shop", 0)
			expectRequests(w, looptest.List("cronjob -n preview-0"), 1, 1)
			expectRequests(w, looptest.List("secret -n preview-0"), 2, 3)
		})
	})
	t.Run("an answer from before a namespace's deletion does not serve it", func(t *testing.T) {
		looptest.Test(t, func(w *looptest.World) {
			start(w)
			w.Add(secret, terminating("shop"), terminating("second"), terminating("third"))
			w.Advance(100 * time.Millisecond)
			w.ExpectCount("namespace/*", 0)
			w.ExpectCount("secret/* -n shop", 0)
		})
	})
	t.Run("a shared list that fails proves nothing", func(t *testing.T) {
		looptest.Test(t, func(w *looptest.World) {
			w.Fail(looptest.List("secret -n shop").Times(1), apierrors.NewServiceUnavailable("away"))
			start(w, terminating("shop"), secret)
			w.ExpectCount("secret/* -n shop", 0)
		})
	})
}
