package options

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/minikcm/minikcm/controllers/nodeipam"
)

type ipamFlags struct {
	allocator          string
	cluster, services  []netip.Prefix
	mask, mask4, mask6 int // 0 if not given
}

// A family is IPv4 or IPv6.
type family struct {
	name, maskFlag string
	defaultMask    int
	// maxSplit is the most bits between the cluster's mask and a node's. Each node range costs a bit of memory.
	maxSplit int
}

var (
	ipv4 = family{"IPv4", "node-cidr-mask-size-ipv4", 24, 24}
	ipv6 = family{"IPv6", "node-cidr-mask-size-ipv6", 64, 16}
)

func familyOf(prefix netip.Prefix) family {
	if prefix.Addr().Is4() {
		return ipv4
	}
	return ipv6
}

func (f *Flags) ipamRows() []row {
	i := &f.ipam
	return rowsOf([]row{
		{"allocate-node-cidrs", "false", boolean.into(&f.loops.AllocateNodeCIDRs), "Give each node a part of --cluster-cidr"},
		{"cluster-cidr", "", rangesInto(&i.cluster).of(f.cloudLoops(routeLoop)...), "Range of the pods; one of each family for dual-stack"},
		{"service-cluster-ip-range", "", rangesInto(&i.services), "Range of the Services, which no node gets"},
		{"node-cidr-mask-size", "", between(0, 128).into(&i.mask), "Mask of a node's part, with one family; without it, 24 or 64"},
		{ipv4.maskFlag, "", between(0, 32).into(&i.mask4), "Mask of a node's IPv4 part; without it, 24"},
		{ipv6.maskFlag, "", between(0, 128).into(&i.mask6), "Mask of a node's IPv6 part; without it, 64"},
		{"cidr-allocator-type", "RangeAllocator", text.into(&i.allocator), "Kind of allocator; there is no other"},
	}, ipamLoop)
}

// rangesInto makes a list whose last use counts, because upstream has these flags as plain strings.
func rangesInto(target *[]netip.Prefix) *value {
	list := cidr.listInto(target)
	store := list.store
	list.store = func(s string, _ bool) error { return store(s, false) }
	return list
}

func (f *Flags) resolveIPAM(*Config) (err error) {
	// With the loop off, these flags may describe what a cloud's own manager does.
	if !f.runs(ipamLoop) {
		return nil
	}
	f.loops.NodeIPAM.Services = f.ipam.services
	f.loops.NodeIPAM.Ranges, err = f.ipam.podRanges()
	return err
}

func (i ipamFlags) podRanges() (ranges []nodeipam.Range, err error) {
	switch {
	case i.allocator != "RangeAllocator":
		return nil, fmt.Errorf("--cidr-allocator-type: only RangeAllocator exists, not %q: leave a cloud's allocation to its own manager with --controllers=*,-nodeipam", i.allocator)
	case len(i.cluster) == 0:
		return nil, errors.New("--allocate-node-cidrs needs --cluster-cidr")
	case i.mask != 0 && (len(i.cluster) > 1 || i.mask4 != 0 || i.mask6 != 0):
		return nil, fmt.Errorf("--node-cidr-mask-size is for one family, and stands alone: use --%s and --%s", ipv4.maskFlag, ipv6.maskFlag)
	}
	if err := cmp.Or(onePerFamily("cluster-cidr", i.cluster), onePerFamily("service-cluster-ip-range", i.services)); err != nil {
		return nil, err
	}
	masks := map[family]int{ipv4: i.mask4, ipv6: i.mask6}
	for fam, mask := range masks {
		if mask != 0 && !slices.ContainsFunc(i.cluster, func(p netip.Prefix) bool { return familyOf(p) == fam }) {
			return nil, fmt.Errorf("--%s: --cluster-cidr has no %s range", fam.maskFlag, fam.name)
		}
	}
	for _, cluster := range i.cluster {
		fam := familyOf(cluster)
		flag, bits := fam.maskFlag, cmp.Or(masks[fam], fam.defaultMask)
		if i.mask != 0 {
			flag, bits = "node-cidr-mask-size", i.mask
		}
		if bits < cluster.Bits() || bits > cluster.Addr().BitLen() {
			return nil, fmt.Errorf("--%s: a /%d for each node does not fit in --cluster-cidr %v", flag, bits, cluster)
		}
		if bits-cluster.Bits() > fam.maxSplit {
			return nil, fmt.Errorf("--cluster-cidr: %v has too many /%d ranges to track: make it a /%d, or lower --%s", cluster, bits, bits-fam.maxSplit, flag)
		}
		ranges = append(ranges, nodeipam.Range{Cluster: cluster, NodeBits: bits})
	}
	return ranges, nil
}

func onePerFamily(flag string, prefixes []netip.Prefix) error {
	if len(prefixes) > 2 || len(prefixes) == 2 && familyOf(prefixes[0]) == familyOf(prefixes[1]) {
		return fmt.Errorf("--%s: %v has two ranges of one family: give at most one IPv4 and one IPv6 range", flag, prefixes)
	}
	return nil
}
