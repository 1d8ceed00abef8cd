package servicecidr

import (
	"fmt"
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func TestServiceCIDRs(t *testing.T) {
	const (
		ready = `{kind: ServiceCIDR, metadata: {name: extra, finalizers: [` + finalizer + `]},
			spec: {cidrs: [10.96.0.0/24]}, status: {conditions: [{type: Ready, status: "True"}]}}`
		inUse = `{kind: IPAddress, metadata: {name: 10.96.0.7, labels: {ipaddress.kubernetes.io/managed-by: ipallocator.k8s.io}}}`
	)
	deleting := looptest.With(ready, fmt.Sprintf(`{metadata: {deletionTimestamp: %q}}`, looptest.At(0)))
	released := []looptest.Call{looptest.Update("servicecidr/extra").With(`{metadata: {finalizers: []}}`)}
	held := []looptest.Call{looptest.UpdateStatus("servicecidr/extra").With(`{status: {conditions: [{status: "False", reason: Terminating}]}}`)}

	looptest.Run(t, loop.Spec{Setup: Setup}, []looptest.Row{{
		Name:  "a new range gets its finalizer, and is ready",
		Given: []string{`{kind: ServiceCIDR, metadata: {name: extra}, spec: {cidrs: [10.96.0.0/24]}}`},
		Want: []looptest.Call{
			looptest.Update("servicecidr/extra").With(`{metadata: {finalizers: [%s]}}`, finalizer),
			looptest.UpdateStatus("servicecidr/extra").With(`{status: {conditions: [{type: Ready, status: "True"}]}}`),
		},
	}, {
		Name:  "an unused one goes ten seconds after its deletion",
		Given: []string{deleting},
		For:   9 * time.Second,
		Then:  []looptest.Step{{Want: released}},
	}, {
		Name:  "an address holds it until that goes",
		Given: []string{deleting, inUse},
		For:   time.Hour,
		Want:  held,
		Then:  []looptest.Step{{Do: func(w *looptest.World) { w.Delete("ipaddress/10.96.0.7") }, For: 2 * time.Second, Want: released}},
	}, {
		Name:  "or until another range covers that",
		Given: []string{deleting, inUse},
		For:   time.Minute,
		Want:  held,
		Then: []looptest.Step{{
			Do: func(w *looptest.World) { w.Add(looptest.With(ready, `{metadata: {name: other}}`)) }, For: 2 * time.Second, Want: released,
		}},
	}, {
		Name:  "an address that the cache has not seen holds it too",
		Given: []string{deleting},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.HoldWatch("ipaddress")
				w.Add(inUse)
			},
			For: time.Minute, Want: held,
		}},
	}})
}
