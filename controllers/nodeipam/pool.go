package nodeipam

import (
	"fmt"
	"net/netip"
)

// A pool numbers the parts of a Range, and knows which are taken.
type pool struct {
	Range
	taken []byte // It has one bit for each part.
	// next is where the search for a free part begins. It wraps around, so that routes to a deleted Node have time to expire.
	next int
}

func (p *pool) size() int { return 1 << (p.NodeBits - p.Cluster.Bits()) }

// reset frees every part but those that overlap a reserved range.
func (p *pool) reset(reserved []netip.Prefix) {
	p.taken = make([]byte, (p.size()+7)/8)
	for _, prefix := range reserved {
		p.occupy(prefix)
	}
}

// occupy takes every part that overlaps a prefix of any length, and reports whether there is one.
func (p *pool) occupy(prefix netip.Prefix) bool {
	if !p.Cluster.Overlaps(prefix) {
		return false
	}
	first := p.firstPart(prefix)
	for i := range 1 << max(p.NodeBits-max(prefix.Bits(), p.Cluster.Bits()), 0) {
		p.taken[(first+i)/8] |= 1 << ((first + i) % 8)
	}
	return true
}

// firstPart returns the number of the first part that a prefix overlaps. The prefix must overlap the cluster's range.
func (p *pool) firstPart(prefix netip.Prefix) int {
	first, address := 0, prefix.Masked().Addr().AsSlice()
	for bit := p.Cluster.Bits(); bit < p.NodeBits; bit++ {
		first = first<<1 | int(address[bit/8]>>(7-bit%8)&1)
	}
	return first
}

// resumeAt makes the search go on from the highest of some ranges that lie in the pool.
func (p *pool) resumeAt(ranges []netip.Prefix) {
	for _, prefix := range ranges {
		if p.Cluster.Overlaps(prefix) {
			p.next = max(p.next, p.firstPart(prefix))
		}
	}
}

// seek moves next to a free part, if there is one.
func (p *pool) seek() bool {
	for range p.size() {
		if p.taken[p.next/8]&(1<<(p.next%8)) == 0 {
			return true
		}
		p.next = (p.next + 1) % p.size()
	}
	return false
}

// take takes the part that seek found.
func (p *pool) take() netip.Prefix {
	address := p.Cluster.Masked().Addr().AsSlice()
	for bit, rest := p.NodeBits-1, p.next; rest > 0; bit, rest = bit-1, rest>>1 {
		address[bit/8] |= byte(rest&1) << (7 - bit%8)
	}
	first, _ := netip.AddrFromSlice(address)
	part := netip.PrefixFrom(first, p.NodeBits)
	p.occupy(part)
	p.next = (p.next + 1) % p.size()
	return part
}

// takeEach takes a part of every pool or of none, since a Node's ranges can be set only once.
func takeEach(pools []*pool) (parts []string, err error) {
	for _, p := range pools {
		if !p.seek() {
			return nil, fmt.Errorf("no /%d is free in %v: delete a Node, or widen --cluster-cidr", p.NodeBits, p.Cluster)
		}
	}
	for _, p := range pools {
		parts = append(parts, p.take().String())
	}
	return parts, nil
}
