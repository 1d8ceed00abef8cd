package releases

import (
	"fmt"
	"testing"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

const broken = "{key: lab.example/broken, effect: NoExecute}"

func publish(s scene.Scene, devices string) {
	s.T.Helper()
	s.Create("resourceslice/$NS",
		"spec: {driver: $NS.example, nodeName: node-0, pool: {name: rack, generation: 1, resourceSliceCount: 1}, devices: ["+devices+"]}")
}

// runOn starts a pod that is named after the device which its claim has been given.
func runOn(s scene.Scene, device, tolerations string) {
	s.T.Helper()
	s.Create("claim/"+device, "spec: {devices: {requests: [{name: card, exactly: {deviceClassName: any, tolerations: ["+tolerations+"]}}]}}")
	s.Patch("claim/"+device, fmt.Sprintf(`status: {allocation: {devices: {results: [
		{request: card, driver: $NS.example, pool: rack, device: %s, tolerations: [%s]}]}}}`, device, tolerations), "status")
	s.AddPod(device, scene.PodBody{Node: "node-0", Spec: "resourceClaims: [{name: card, resourceClaimName: " + device + "}]"})
	s.Await("claim/"+device, "{.status.reservedFor[*].name}", device)
}

func TestATaintInASliceEvictsOnlyThatDevicesPod(t *testing.T) {
	lab.Since(t, 35)
	s := scene.Shared(t)
	runOn(s, "bad", "")
	runOn(s, "good", "")
	runOn(s, "tolerant", "{key: lab.example/broken, operator: Exists, effect: NoExecute}")
	s.HoldTerminating("bad")
	publish(s, "{name: bad, taints: ["+broken+"]}, {name: good}, {name: tolerant, taints: ["+broken+"]}")
	s.Await("pod/bad", scene.Condition("DisruptionTarget")+" {.metadata.deletionGracePeriodSeconds}", "True DeletionByDeviceTaintManager 30")
	s.AwaitEvent("bad", "DeviceTaintManagerEviction")
	s.KeepValue("the living pods", "good tolerant", func() any { return scene.Names(s.Pods("")) })
}

func TestATaintRuleEvictsAndReports(t *testing.T) {
	lab.Since(t, 36)
	s := scene.Shared(t)
	runOn(s, "card", "")
	s.Create("taintrule/$NS", "spec: {deviceSelector: {driver: $NS.example}, taint: {key: lab.example/broken, effect: None}}")
	s.Await("taintrule/$NS", scene.Condition("EvictionInProgress"), "False NoEffect")
	s.Patch("taintrule/$NS", "spec: {taint: {effect: NoExecute}}")
	s.AwaitGone("pod/card")
	s.Await("taintrule/$NS", scene.Condition("EvictionInProgress"), "False Completed")
}

func TestAPoolStatusRequestIsAnswered(t *testing.T) {
	lab.Since(t, 36)
	s := scene.Shared(t)
	publish(s, "{name: used}, {name: free}, {name: spare}")
	runOn(s, "used", "")
	s.Create("poolrequest/$NS", "spec: {driver: $NS.example}")
	s.Await("poolrequest/$NS", "{.status.pools[*]['totalDevices', 'allocatedDevices', 'availableDevices']} "+scene.Condition("Complete"),
		"3 1 2 True CalculationComplete")
}
