package nodeipam

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
)

func TestAPoolGivesEveryFreePartOnceAndNoOther(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		cluster := netip.MustParsePrefix([]string{"10.244.128.0/18", "fd00:0:0:ff80::/61"}[seed%2])
		p := &pool{Range: Range{cluster, cluster.Bits() + random.IntN(7)}}
		p.reset(nil)
		var parts, held []netip.Prefix
		for p.seek() {
			parts = append(parts, p.take())
		}
		if len(parts) != p.size() {
			t.Fatalf("seed %d: %v has the parts %v", seed, p.Range, parts)
		}
		for range random.IntN(4) { // of any length, as after a change of the mask
			held = append(held, netip.PrefixFrom(parts[random.IntN(len(parts))].Addr(), p.NodeBits-3+random.IntN(6)))
		}
		p.reset(held)
		p.next = random.IntN(p.size())
		for p.seek() {
			part := p.take()
			if !cluster.Contains(part.Addr()) || part != part.Masked() || slices.ContainsFunc(held, part.Overlaps) {
				t.Fatalf("seed %d: %v was given beside %v", seed, part, held)
			}
			held = append(held, part)
		}
		for _, part := range parts {
			if !slices.ContainsFunc(held, part.Overlaps) {
				t.Fatalf("seed %d: %v was never given", seed, part)
			}
		}
	}
}

func TestNoFamilyIsTakenWhileAnotherIsExhausted(t *testing.T) {
	four, six := &pool{Range: Range{netip.MustParsePrefix("10.0.0.0/24"), 24}}, &pool{Range: Range{netip.MustParsePrefix("fd00::/64"), 64}}
	four.reset(nil)
	six.reset([]netip.Prefix{netip.MustParsePrefix("fd00::/8")})
	if parts, err := takeEach([]*pool{four, six}); err == nil || !four.seek() {
		t.Errorf("took %v, with the error %v", parts, err)
	}
}
