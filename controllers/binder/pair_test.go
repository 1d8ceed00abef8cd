package binder

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/loop"
)

// Claims come and go under a few names, and each pass may crash between its writes.
func TestVolumesNeverChangeHandsAndHalfBoundPairsAreCompleted(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		size := func() string { return fmt.Sprint(1+random.IntN(4), "Gi") }
		var volumes []*pv
		for i := range 12 {
			volumes = append(volumes, newVolume(fmt.Sprint("v", i), size()))
		}
		volumes[0].Spec.ClaimRef = &corev1.ObjectReference{Namespace: "ns", Name: "c0"}
		claims, firstHolder := map[string]*pvc{}, map[string]types.UID{}
		pass := func(claim *pvc, crash bool) {
			v := cmp.Or(bestPromised(claim, volumes), bestFree(claim, volumes))
			if v == nil {
				return
			}
			if pointAtClaim(v, claim); !crash {
				pointAtVolume(claim, v)
			}
		}
		for step := range 40 {
			name := fmt.Sprint("c", random.IntN(4))
			switch claim := claims[name]; {
			case claim == nil:
				claims[name] = newClaim(name, size())
				claims[name].UID = types.UID(fmt.Sprint(step))
			case random.IntN(5) == 0:
				delete(claims, name)
			default:
				pass(claim, random.IntN(2) == 0)
			}
			for _, v := range volumes {
				ref := v.Spec.ClaimRef
				if ref == nil || ref.UID == "" {
					continue
				}
				if firstHolder[v.Name] = cmp.Or(firstHolder[v.Name], ref.UID); firstHolder[v.Name] != ref.UID {
					t.Fatalf("seed %d: %s went to a second claim", seed, v.Name)
				}
				claim := claims[ref.Name]
				if alive := claim != nil && claim.UID == ref.UID; alive != (fateOf(v, claim) == kept) {
					t.Fatalf("seed %d: %s has the fate %d, and its claim's being alive is %t", seed, v.Name, fateOf(v, claim), alive)
				}
			}
		}
		for _, claim := range claims {
			begun := slices.IndexFunc(volumes, func(v *pv) bool { return firstHolder[v.Name] == claim.UID })
			if pass(claim, false); begun >= 0 && claim.Spec.VolumeName != volumes[begun].Name {
				t.Fatalf("seed %d: %s began with %s and ended with %q", seed, claim.Name, volumes[begun].Name, claim.Spec.VolumeName)
			}
		}
	}
}

func TestFateOfAVolumeWhoseClaimTookAnother(t *testing.T) {
	claim := newClaim("c", "1Gi")
	claim.Spec.VolumeName = "other"
	for _, row := range []struct {
		annotation string
		policy     corev1.PersistentVolumeReclaimPolicy
		want       fate
	}{
		{provisionedBy, corev1.PersistentVolumeReclaimDelete, released},
		{provisionedBy, corev1.PersistentVolumeReclaimRetain, unbound},
		{boundByController, corev1.PersistentVolumeReclaimDelete, unbound},
	} {
		v := newVolume("v", "1Gi", promise("c", "c"))
		v.Annotations, v.Spec.PersistentVolumeReclaimPolicy = map[string]string{row.annotation: "x"}, row.policy
		if got := fateOf(v, claim); got != row.want {
			t.Errorf("%v: got %d", row, got)
		}
	}
}

// offerTo is the part of a claim's pass that deals with offers.
func offerTo(o *offers, claim string) string {
	key := loop.Key{Name: claim}
	return nameOf(o.make(key, []*pv{newVolume("small", "1Gi"), newVolume("large", "2Gi")}, o.withdraw(key)))
}

func TestAVolumeIsOfferedToOneClaimAtATime(t *testing.T) {
	o := &offers{}
	got := []string{offerTo(o, "a"), offerTo(o, "b"), offerTo(o, "c")}
	o.withdraw(loop.Key{Name: "a"})
	got = append(got, offerTo(o, "c"))
	if !slices.Equal(got, []string{"small", "large", "", "small"}) {
		t.Errorf("got %q", got)
	}
}

func TestAStalledOfferIsOthersLastResortAndItsOwnClaimsFirst(t *testing.T) {
	o, refused := &offers{}, loop.Key{Name: "refused"}
	offerTo(o, refused.Name)
	if !o.stall(refused) {
		t.Error("the first failure is not news")
	}
	got := []string{offerTo(o, "b"), offerTo(o, "c"), offerTo(o, "d"), offerTo(o, refused.Name)}
	if !slices.Equal(got, []string{"large", "small", "", "small"}) {
		t.Errorf("got %q", got)
	}
	if o.stall(refused) {
		t.Error("the second failure is news")
	}
	for _, name := range []string{refused.Name, "b", "c", "d"} {
		o.withdraw(loop.Key{Name: name})
	}
	if len(o.byClaim)+len(o.byVolume) > 0 {
		t.Errorf("%v and %v are left", o.byClaim, o.byVolume)
	}
}
