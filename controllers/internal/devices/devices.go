// Package devices names the devices of Dynamic Resource Allocation, for the loops that count them and that act on their taints.
package devices

import resourcev1 "k8s.io/api/resource/v1"

// Pool is a driver's set of devices, which one or more ResourceSlices publish.
type Pool struct{ Driver, Name string }

// ID names one device.
type ID struct {
	Pool Pool
	Name string
}

func (d ID) String() string { return d.Pool.Driver + "/" + d.Pool.Name + "/" + d.Name }

// PoolOf returns the pool that a slice is part of.
func PoolOf(s *resourcev1.ResourceSlice) Pool { return Pool{s.Spec.Driver, s.Spec.Pool.Name} }

// Results returns the devices that a claim has been given.
func Results(c *resourcev1.ResourceClaim) []resourcev1.DeviceRequestAllocationResult {
	if c.Status.Allocation == nil {
		return nil
	}
	return c.Status.Allocation.Devices.Results
}

// Of returns the device that a result names.
func Of(r resourcev1.DeviceRequestAllocationResult) ID { return ID{Pool{r.Driver, r.Pool}, r.Device} }

// Selects reports whether a rule taints a device. One without a selector taints none. A part that a selector leaves unset matches anything.
func Selects(r *resourcev1.DeviceTaintRule, d ID) bool {
	matches := func(wanted *string, actual string) bool { return wanted == nil || *wanted == actual }
	s := r.Spec.DeviceSelector
	return s != nil && matches(s.Driver, d.Pool.Driver) && matches(s.Pool, d.Pool.Name) && matches(s.Device, d.Name)
}
