package poolstatus

import (
	"fmt"
	"maps"
	"slices"
	"time"

	resourcev1 "k8s.io/api/resource/v1"
	resourcev1alpha3 "k8s.io/api/resource/v1alpha3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/devices"
)

type (
	result = resourcev1.DeviceRequestAllocationResult
	rule   = resourcev1.DeviceTaintRule
)

// pools holds one driver's pools by name.
type pools map[string]*pool

type pool struct {
	// slices holds those of the highest generation.
	slices []*resourcev1.ResourceSlice
	// allocations holds what the claims have been given, by the device's name.
	allocations map[string][]result
}

func (p *pool) spec() resourcev1.ResourceSliceSpec { return p.slices[0].Spec }

func (p *pool) isComplete() bool { return int64(len(p.slices)) >= p.spec().Pool.ResourceSliceCount }

func (all pools) addSlice(s *resourcev1.ResourceSlice) {
	switch known := all[s.Spec.Pool.Name]; {
	case known == nil || known.spec().Pool.Generation < s.Spec.Pool.Generation:
		all[s.Spec.Pool.Name] = &pool{[]*resourcev1.ResourceSlice{s}, map[string][]result{}}
	case known.spec().Pool.Generation == s.Spec.Pool.Generation:
		known.slices = append(known.slices, s)
	}
}

// addAllocation leaves out admin access, which takes a device from nobody.
func (all pools) addAllocation(driver string, claim *resourcev1.ResourceClaim) {
	for _, given := range devices.Results(claim) {
		if p := all[given.Pool]; p != nil && given.Driver == driver && !ptr.Deref(given.AdminAccess, false) {
			p.allocations[given.Device] = append(p.allocations[given.Device], given)
		}
	}
}

func (all pools) anyIncomplete() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(all)), func(p *pool) bool { return !p.isComplete() })
}

func answer(
	spec resourcev1alpha3.ResourcePoolStatusRequestSpec, all pools, rules []*rule, now time.Time,
) *resourcev1alpha3.ResourcePoolStatusRequestStatus {
	status := &resourcev1alpha3.ResourcePoolStatusRequestStatus{
		PoolCount: new(int32(len(all))),
		Conditions: []metav1.Condition{{
			Type: resourcev1alpha3.ResourcePoolStatusRequestConditionComplete, Status: metav1.ConditionTrue, Reason: "CalculationComplete",
			Message: fmt.Sprintf("Pools that match the request: %d", len(all)), LastTransitionTime: metav1.NewTime(now),
		}},
	}
	names := slices.Sorted(maps.Keys(all))
	limit := int(ptr.Deref(spec.Limit, resourcev1alpha3.ResourcePoolStatusRequestLimitDefault))
	for _, name := range names[:min(len(names), limit)] {
		status.Pools = append(status.Pools, all[name].status(rules, ptr.Deref(spec.DefaultPartitionTypeAttribute, "")))
	}
	return status
}

// A device is either allocated, or unavailable because of a taint, or available.
type device struct {
	resourcev1.Device
	slice       *resourcev1.ResourceSlice
	allocations []result
	tainted     bool
}

func (d device) isAvailable() bool { return len(d.allocations) == 0 && !d.tainted }

func (p *pool) devices(rules []*rule) (all []device) {
	for _, s := range p.slices {
		for _, listed := range s.Spec.Devices {
			id := devices.ID{Pool: devices.PoolOf(s), Name: listed.Name}
			tainted := slices.ContainsFunc(listed.Taints, barsAllocation) ||
				slices.ContainsFunc(rules, func(r *rule) bool { return devices.Selects(r, id) && barsAllocation(r.Spec.Taint) })
			all = append(all, device{listed, s, p.allocations[listed.Name], tainted})
		}
	}
	return all
}

func barsAllocation(t resourcev1.DeviceTaint) bool {
	return t.Effect == resourcev1.DeviceTaintEffectNoSchedule || t.Effect == resourcev1.DeviceTaintEffectNoExecute
}

func (p *pool) status(rules []*rule, defaultAttribute string) resourcev1alpha3.PoolStatus {
	spec := p.spec()
	status := resourcev1alpha3.PoolStatus{Driver: spec.Driver, PoolName: spec.Pool.Name, Generation: spec.Pool.Generation}
	if !slices.ContainsFunc(p.slices, func(s *resourcev1.ResourceSlice) bool { return !ptr.Equal(s.Spec.NodeName, spec.NodeName) }) {
		status.NodeName = spec.NodeName
	}
	if !p.isComplete() {
		status.ValidationError = new(fmt.Sprintf("Only %d of the pool's %d slices have been published", len(p.slices), spec.Pool.ResourceSliceCount))
		return status
	}
	all := p.devices(rules)
	var allocated, available, unavailable int32
	for _, d := range all {
		switch {
		case len(d.allocations) > 0:
			allocated++
		case d.tainted:
			unavailable++
		default:
			available++
		}
	}
	status.ResourceSliceCount, status.TotalDevices = new(int32(len(p.slices))), new(int32(len(all)))
	status.AllocatedDevices, status.AvailableDevices, status.UnavailableDevices = &allocated, &available, &unavailable
	status.ShareableSummary = summarizeShareable(all)
	status.PartitionSummary = summarizePartitions(p.slices, all, defaultAttribute)
	return status
}
