package autoscaler

import (
	"testing"

	"sigs.k8s.io/yaml"
)

func TestWhoseZeroItIs(t *testing.T) {
	const (
		marked   = `{type: ScaledToZero, status: "True"}`
		unmarked = `{type: ScaledToZero, status: "False"}`
		active   = `{type: ScalingActive, status: "True"}`
		disabled = `{type: ScalingActive, status: "False", reason: ScalingDisabled}`
		failing  = `{type: ScalingActive, status: "False", reason: FailedGetExternalMetric}`
	)
	for name, c := range map[string]struct {
		minimum        int32
		status         string
		theAutoscalers bool
	}{
		"it says so":                          {0, "conditions: [" + marked + "]", true},
		"it says so, and the minimum is up":   {2, "conditions: [" + marked + "]", true},
		"it is new":                           {0, "", false},
		"a person has just stopped it":        {0, "currentReplicas: 2, desiredReplicas: 2, conditions: [" + active + "]", false},
		"a person stopped it earlier":         {0, "conditions: [" + disabled + "]", false},
		"a person stopped it without metrics": {0, "currentReplicas: 2, conditions: [" + failing + "]", false},
		"an older manager has just scaled it": {0, "currentReplicas: 1, conditions: [" + active + ", " + unmarked + "]", true},
		"an older manager lost its metrics":   {0, "conditions: [" + failing + "]", true},
		"it may not reach zero":               {1, "conditions: [" + failing + "]", false},
	} {
		a := &hpa{}
		a.Spec.MinReplicas = &c.minimum
		if err := yaml.UnmarshalStrict([]byte("{"+c.status+"}"), &a.Status); err != nil {
			t.Fatal(err)
		}
		if got := scaledToZero(a); got != c.theAutoscalers {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
