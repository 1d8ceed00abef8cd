package poolstatus

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	resourcev1alpha3 "k8s.io/api/resource/v1alpha3"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"
)

// maxEntries is the API's limit on the length of either summary.
const maxEntries = 32

type amounts[K comparable] map[K]resource.Quantity

func (a amounts[K]) add(key K, amount resource.Quantity) {
	sum := a[key].DeepCopy()
	sum.Add(amount)
	a[key] = sum
}

func negative(amount resource.Quantity) resource.Quantity {
	negated := amount.DeepCopy()
	negated.Neg()
	return negated
}

// summarizeShareable sums the capacity of the devices that several claims may use at once. It returns nil if there are none.
func summarizeShareable(all []device) *resourcev1alpha3.ShareableSummaryStatus {
	shareable := slices.DeleteFunc(slices.Clone(all), func(d device) bool { return !ptr.Deref(d.AllowMultipleAllocations, false) })
	if len(shareable) == 0 {
		return nil
	}
	var untouched, partlyUsed int32
	total, consumed := amounts[resourcev1.QualifiedName]{}, amounts[resourcev1.QualifiedName]{}
	for _, d := range shareable {
		used := amounts[resourcev1.QualifiedName]{}
		for _, given := range d.allocations {
			for name, amount := range given.ConsumedCapacity {
				used.add(name, amount)
			}
		}
		hasRoom := len(d.Capacity) == 0
		for name, capacity := range d.Capacity {
			total.add(name, capacity.Value)
			consumed.add(name, used[name])
			hasRoom = hasRoom || capacity.Value.Cmp(used[name]) > 0
		}
		if len(d.allocations) == 0 {
			untouched++
		} else if hasRoom {
			partlyUsed++
		}
	}

	summary := &resourcev1alpha3.ShareableSummaryStatus{FullyAvailableDevices: &untouched, PartiallyAvailableDevices: &partlyUsed}
	names := slices.Sorted(maps.Keys(total))
	for _, name := range names[:min(len(names), maxEntries)] {
		available := total[name].DeepCopy()
		available.Sub(consumed[name])
		if available.Sign() < 0 {
			available.Set(0)
		}
		summary.Capacity = append(summary.Capacity, resourcev1alpha3.ShareableCapacityStatus{
			Name: string(name), Total: new(total[name]), Consumed: new(consumed[name]), Available: &available,
		})
	}
	return summary
}

// A counter is one amount that the partitions of a physical device draw on.
type counter struct{ set, name string }

type partitionType struct{ attribute, value string }

// summarizePartitions says of each type of partition how many more could be allocated, if no other type were.
func summarizePartitions(published []*resourcev1.ResourceSlice, all []device, defaultAttribute string) (summary []resourcev1alpha3.PartitionTypeStatus) {
	left := amounts[counter]{}
	for _, s := range published {
		for _, set := range s.Spec.SharedCounters {
			for name, c := range set.Counters {
				left.add(counter{set.Name, name}, c.Value)
			}
		}
	}
	byType := map[partitionType][]device{}
	for _, d := range all {
		if len(d.allocations) > 0 {
			consume(left, d)
		}
		if kind, isPartition := typeOf(d, defaultAttribute); isPartition {
			byType[kind] = append(byType[kind], d)
		}
	}
	types := slices.SortedFunc(maps.Keys(byType), func(a, b partitionType) int {
		return cmp.Or(cmp.Compare(a.attribute, b.attribute), cmp.Compare(a.value, b.value))
	})
	for _, kind := range types[:min(len(types), maxEntries)] {
		summary = append(summary, resourcev1alpha3.PartitionTypeStatus{
			Attribute: kind.attribute, Type: kind.value,
			Total: new(int32(len(byType[kind]))), Allocatable: new(countFitting(byType[kind], maps.Clone(left))),
		})
	}
	return summary
}

func typeOf(d device, defaultAttribute string) (partitionType, bool) {
	attribute := cmp.Or(string(ptr.Deref(d.slice.Spec.PartitionTypeAttribute, "")), defaultAttribute)
	inOwnDomain := strings.TrimPrefix(attribute, d.slice.Spec.Driver+"/") // A driver may leave its own domain out.
	value := cmp.Or(d.Attributes[resourcev1.QualifiedName(attribute)].StringValue, d.Attributes[resourcev1.QualifiedName(inOwnDomain)].StringValue)
	return partitionType{attribute, ptr.Deref(value, "")}, ptr.Deref(value, "") != "" && len(d.ConsumesCounters) > 0
}

// countFitting takes the available devices in turn, for as long as their counters last.
func countFitting(candidates []device, left amounts[counter]) (n int32) {
	for _, d := range candidates {
		if d.isAvailable() && fits(left, d) {
			consume(left, d)
			n++
		}
	}
	return n
}

func fits(left amounts[counter], d device) bool {
	for _, use := range d.ConsumesCounters {
		for name, c := range use.Counters {
			if c.Value.Cmp(left[counter{use.CounterSet, name}]) > 0 {
				return false
			}
		}
	}
	return true
}

func consume(left amounts[counter], d device) {
	for _, use := range d.ConsumesCounters {
		for name, c := range use.Counters {
			left.add(counter{use.CounterSet, name}, negative(c.Value))
		}
	}
}
