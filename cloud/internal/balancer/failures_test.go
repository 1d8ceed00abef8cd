package balancer

import (
	"context"
	"fmt"
	"testing"
	"time"

	cloudapi "k8s.io/cloud-provider/api"

	"github.com/minikcm/minikcm/cloud/internal/fakecloud"
	"github.com/minikcm/minikcm/loop/looptest"
)

func TestFailedCallsBackOff(t *testing.T) {
	for name, c := range map[string]struct {
		err         error
		least, most int
	}{
		"from five seconds to five minutes": {errCloud, 17, 21},
		"by a RetryError's delay":           {cloudapi.NewRetryError("not yet", 7*time.Second), 515, 515},
		"if the cause looks like a race":    {context.Canceled, 17, 21},
	} {
		t.Run(name, func(t *testing.T) {
			looptest.Test(t, func(w *world) {
				fake := fakecloud.New()
				fake.Inject("Ensure", fakecloud.Fail(c.err))
				w.Add(looptest.With(web, finalized), nodeA)
				w.Start(fake.Spec(setup))
				for minute := range 60 { // Each new node wakes the Service.
					w.Add(fmt.Sprintf(`{kind: Node, metadata: {name: n%d}}`, minute))
					w.Advance(time.Minute)
				}
				if n := len(fake.TakeCalls()); n < c.least || n > c.most {
					t.Errorf("an hour has had %d calls, want %d to %d", n, c.least, c.most)
				}
			})
		})
	}
}

func TestOneSlowBalancerDelaysNoOther(t *testing.T) {
	looptest.Test(t, func(w *world) {
		fake := fakecloud.New()
		fake.Inject("Ensure slow", fakecloud.Hang)
		w.Add(looptest.With(served, `{metadata: {name: slow}}`), nodeA)
		w.Start(fake.Spec(setup))
		w.Advance(time.Millisecond)
		w.Add(served)
		w.Advance(1100 * time.Millisecond)
		fake.Expect(w, "Ensure slow", "Ensure web")
	})
}
