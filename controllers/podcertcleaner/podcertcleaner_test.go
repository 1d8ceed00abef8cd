package podcertcleaner

import (
	"fmt"
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func TestCleaner(t *testing.T) {
	const ref = "podcertificaterequest/web"
	createdAt := func(d time.Duration) []string {
		return []string{fmt.Sprintf(`{kind: PodCertificateRequest, metadata: {name: web, creationTimestamp: %q}}`, looptest.At(d))}
	}
	beta := api
	beta.Version = "v1beta1"

	looptest.Run(t, loop.Spec{Setup: Setup}, []looptest.Row{{
		Name:  "a request is deleted after fifteen minutes",
		Given: createdAt(-14 * time.Minute),
		For:   59 * time.Second,
		Check: func(w *looptest.World) { w.ExpectFindings(ref, "it will be cleaned up") },
		Then:  []looptest.Step{{Want: []looptest.Call{looptest.Delete(ref)}}},
	}, {
		Name:   "a beta version that appears is used without a restart",
		Before: func(w *looptest.World) { w.Withdraw("podcertificaterequest") },
		Then: []looptest.Step{{For: 2 * time.Minute, Want: []looptest.Call{looptest.Delete(ref)}, Do: func(w *looptest.World) {
			w.Serve(beta)
			w.Add(createdAt(-time.Hour)...)
		}}},
	}, {
		Name:   "the beta version is used where it is the newest",
		Before: func(w *looptest.World) { w.Serve(beta) },
		Given:  createdAt(-time.Hour),
		Want:   []looptest.Call{looptest.Delete(ref)},
	}})
}
