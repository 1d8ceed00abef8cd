package endpoints

import (
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func TestRestoredEndpointsWaitForTheirService(t *testing.T) {
	looptest.Run(t, loop.Spec{Setup: Config{}.Setup}, []looptest.Row{{
		Name: "even with the loop's label",
		Then: []looptest.Step{{For: time.Hour, Do: func(w *looptest.World) {
			w.Add(`{kind: Endpoints, metadata: {name: db, labels: {endpoints.kubernetes.io/managed-by: endpoint-controller}}}`)
		}}},
	}})
}
