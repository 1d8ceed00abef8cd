package autoscaler

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func TestExplain(t *testing.T) {
	const ref = "horizontalpodautoscaler/web"
	looptest.Run(t, loop.Spec{Setup: settings.Setup}, []looptest.Row{{
		Name: "without metrics it names no wanted size",
		Check: func(w *looptest.World) {
			w.Stop()
			w.Add(withPods(web, autoscaler(cpu))...)
			w.ExpectFindings(ref, "its target has 2 replicas, and it leaves that as it is",
				"AbleToScale is True*", "ScalingActive is False: FailedGetResourceMetric*")
		},
	}, {
		Name: "without a target it names no size at all",
		Check: func(w *looptest.World) {
			w.Stop()
			w.Add(autoscaler(cpu))
			w.ExpectFindings(ref, "AbleToScale is False: FailedGetScale*")
		},
	}, {
		Name: "a false ScaledToZero is no fault", Before: serving("50m"),
		Check: func(w *looptest.World) {
			w.Stop()
			w.Add(withPods(web, looptest.With(autoscaler(cpu), `{status: {conditions: [{type: ScaledToZero, status: "False"}]}}`))...)
			w.ExpectFindings(ref, "its target has 2*", "AbleToScale*", "ScalingActive is True*", "ScalingLimited*", "ScaledToZero is False*")
			for _, finding := range w.Findings(ref) {
				if finding.Stuck {
					w.T.Errorf("%q counts as stuck", finding.Text)
				}
			}
		},
	}})
}

func TestOnlyMissingRightsAreADenial(t *testing.T) {
	forbidden, down := apierrors.NewForbidden(corev1.Resource("pods"), "", errors.New("no")), apierrors.NewServiceUnavailable("down")
	for name, row := range map[string]struct {
		seen observation
		want error
	}{
		"of the scale": {observation{scaleErr: forbidden}, forbidden},
		"of a metric":  {observation{readings: []reading{{err: down}, {err: forbidden}}}, forbidden},
		"an outage":    {observation{readings: []reading{{err: down}}}, nil},
	} {
		if got := row.seen.denial(); !errors.Is(got, row.want) {
			t.Errorf("%s: got %v, want %v", name, got, row.want)
		}
	}
}
