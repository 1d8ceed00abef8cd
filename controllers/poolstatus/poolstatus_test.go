package poolstatus

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

const (
	ref = "resourcepoolstatusrequest/ask"
	ask = `{kind: ResourcePoolStatusRequest, metadata: {name: ask}, spec: {driver: gpu.example}}`
)

func sliceOf(name, devices string, patches ...string) string {
	return looptest.With(fmt.Sprintf(`{kind: ResourceSlice, metadata: {name: %s},
		spec: {driver: gpu.example, nodeName: worker, pool: {name: rack, generation: 2, resourceSliceCount: 1}, devices: [%s]}}`, name, devices),
		patches...)
}

func allocated(results ...string) string {
	const inRack = "{driver: gpu.example, pool: rack, "
	return `{kind: ResourceClaim, metadata: {name: gpu}, status: {allocation: {devices: {results: [` +
		inRack + strings.Join(results, "}, "+inRack) + `}]}}}}`
}

func answered(fields string) []looptest.Call {
	return []looptest.Call{looptest.UpdateStatus(ref).With(`{status: {conditions: [{type: Complete}], %s}}`, fields)}
}

func TestRequests(t *testing.T) {
	const (
		taint     = "taints: [{key: k, effect: NoSchedule}]"
		shareable = "allowMultipleAllocations: true, capacity: {memory: {value: 8}}"
	)
	partition := func(name, profile string, memory int) string {
		return fmt.Sprintf(`{name: %s, attributes: {profile: {string: %s}}, consumesCounters: [{counterSet: g, counters: {memory: {value: %d}}}]},`,
			name, profile, memory)
	}

	looptest.Run(t, loop.Spec{Setup: Setup}, []looptest.Row{{
		Name: "each device of the newest generation is counted once",
		Given: []string{
			ask, sliceOf("new", `{name: a}, {name: b, `+taint+`}, {name: c, `+taint+`}, {name: d}, {name: e}`),
			sliceOf("old", `{name: z}`, `{spec: {pool: {generation: 1}}}`), sliceOf("foreign", `{name: x}`, `{spec: {driver: other.example}}`),
			allocated("device: a", "device: b", "device: e, adminAccess: true"),
			`{kind: DeviceTaintRule, metadata: {name: d}, spec: {deviceSelector: {device: d}, taint: {key: k, effect: NoExecute}}}`,
		},
		Want: answered(`poolCount: 1, pools: [{nodeName: worker, totalDevices: 5, allocatedDevices: 2, unavailableDevices: 2, availableDevices: 1}]`),
	}, {
		Name:  "the limit keeps the first pools",
		Given: []string{looptest.With(ask, `{spec: {limit: 1}}`), sliceOf("one", ""), sliceOf("two", "", `{spec: {pool: {name: attic}}}`)},
		Want:  answered(`poolCount: 2, pools: [{poolName: attic}]`),
	}, {
		Name:  "a pool that lacks a slice is waited for, and then reported without counts",
		Given: []string{ask, sliceOf("half", `{name: a}`, `{spec: {pool: {resourceSliceCount: 2}}}`)},
		For:   4 * time.Second,
		Then:  []looptest.Step{{For: 2 * time.Second, Want: answered(`pools: [{validationError: "Only 1 of*", totalDevices: null}]`)}},
	}, {
		Name: "shareable devices have their capacity summed",
		Given: []string{
			ask, sliceOf("shared", fmt.Sprintf(`{name: a, %s}, {name: b, %[1]s}, {name: c, %[1]s}`, shareable)),
			allocated("device: a, consumedCapacity: {memory: 3}", "device: b, consumedCapacity: {memory: 8}"),
		},
		Want: answered(`pools: [{shareableSummary: {fullyAvailableDevices: 1, partiallyAvailableDevices: 1,
			capacity: [{name: memory, total: "24", consumed: "11", available: "13"}]}}]`),
	}, {
		Name: "partitions are allocatable while their counters last",
		Given: []string{
			looptest.With(ask, `{spec: {defaultPartitionTypeAttribute: gpu.example/profile}}`), allocated("device: h0"),
			sliceOf("parts", partition("f", "Full", 8)+partition("h0", "Half", 4)+partition("h1", "Half", 4)+partition("h2", "Half", 4),
				`{spec: {sharedCounters: [{name: g, counters: {memory: {value: 8}}}]}}`),
		},
		Want: answered(`pools: [{partitionSummary: [{type: Full, total: 1, allocatable: 0}, {type: Half, total: 3, allocatable: 1}]}]`),
	}, {
		Name:  "an answer is deleted after an hour",
		Given: []string{ask},
		For:   time.Hour - time.Second,
		Want:  answered(`poolCount: 0`),
		Check: func(w *looptest.World) { w.ExpectFindings(ref, "it has been answered*") },
		Then:  []looptest.Step{{For: 2 * time.Second, Want: []looptest.Call{looptest.Delete(ref)}}},
	}, {
		Name:  "a request without an answer is deleted after a day",
		Given: []string{looptest.With(ask, fmt.Sprintf(`{metadata: {creationTimestamp: %q}}`, looptest.At(-24*time.Hour)))},
		Want:  []looptest.Call{looptest.Delete(ref)},
	}})
}
