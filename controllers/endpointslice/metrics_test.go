package endpointslice

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func TestMetrics(t *testing.T) {
	figures := func(want string) func(*looptest.World) {
		return func(w *looptest.World) {
			var got []float64
			for name := range strings.FieldsSeq("endpoints_desired num_endpoint_slices desired_endpoint_slices services_count_by_traffic_distribution") {
				got = append(got, w.Metric("endpoint_slice_controller_"+name))
			}
			if fmt.Sprint(got) != want {
				w.T.Errorf("the gauges are %v, want %s", got, want)
			}
		}
	}
	looptest.Run(t, loop.Spec{Setup: Config{MaxEndpoints: 2}.Setup}, []looptest.Row{{
		Name: "the gauges count a Service for as long as it exists",
		Given: []string{
			looptest.With(service, `{spec: {trafficDistribution: PreferSameZone}}`),
			nodeIn("a", "east"), nodeIn("b", "east"), nodeIn("c", "east"), webPod("a", 1), webPod("b", 2), webPod("c", 3),
		},
		For:   3 * time.Second,
		Want:  []looptest.Call{looptest.Create("endpointslice/web-*").Times(2)},
		Check: figures("[3 2 2 1]"),
		Then:  []looptest.Step{{Do: func(w *looptest.World) { w.Remove("service/web") }, Check: figures("[0 0 0 0]")}},
	}})
}
