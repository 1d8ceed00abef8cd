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
		var pvs []*corev1.PersistentVolume
		for i := range 12 {
			pvs = append(pvs, newVolume(fmt.Sprint("v", i), size()))
		}
		pvs[0].Spec.ClaimRef = &corev1.ObjectReference{Namespace: "ns", Name: "c0"}
		pvcs, firstHolder := map[string]*corev1.PersistentVolumeClaim{}, map[string]types.UID{}
		pass := func(pvc *corev1.PersistentVolumeClaim, crash bool) {
			pv := cmp.Or(bestPrebound(pvc, pvs), bestFree(pvc, pvs))
			if pv == nil {
				return
			}
			setClaimRef(pv, pvc)
			if !crash {
				setVolumeName(pvc, pv)
			}
		}
		for step := range 40 {
			name := fmt.Sprint("c", random.IntN(4))
			switch pvc := pvcs[name]; {
			case pvc == nil:
				pvcs[name] = newClaim(name, size())
				pvcs[name].UID = types.UID(fmt.Sprint(step))
			case random.IntN(5) == 0:
				delete(pvcs, name)
			default:
				pass(pvc, random.IntN(2) == 0)
			}
			for _, pv := range pvs {
				ref := pv.Spec.ClaimRef
				if ref == nil || ref.UID == "" {
					continue
				}
				firstHolder[pv.Name] = cmp.Or(firstHolder[pv.Name], ref.UID)
				if firstHolder[pv.Name] != ref.UID {
					t.Fatalf("seed %d: %s went to a second claim", seed, pv.Name)
				}
				pvc := pvcs[ref.Name]
				if alive := pvc != nil && pvc.UID == ref.UID; alive != (planPV(pv, pvc) == keepPV) {
					t.Fatalf("seed %d: %s has the fate %d, and its claim's being alive is %t", seed, pv.Name, planPV(pv, pvc), alive)
				}
			}
		}
		for _, pvc := range pvcs {
			begun := slices.IndexFunc(pvs, func(pv *corev1.PersistentVolume) bool { return firstHolder[pv.Name] == pvc.UID })
			pass(pvc, false)
			if begun >= 0 && pvc.Spec.VolumeName != pvs[begun].Name {
				t.Fatalf("seed %d: %s began with %s and ended with %q", seed, pvc.Name, pvs[begun].Name, pvc.Spec.VolumeName)
			}
		}
	}
}

func TestPlanForAPVWhosePVCTookAnother(t *testing.T) {
	pvc := newClaim("c", "1Gi")
	pvc.Spec.VolumeName = "other"
	for _, row := range []struct {
		annotation string
		policy     corev1.PersistentVolumeReclaimPolicy
		want       pvAction
	}{
		{provisionedBy, corev1.PersistentVolumeReclaimDelete, releasePV},
		{provisionedBy, corev1.PersistentVolumeReclaimRetain, unbindPV},
		{boundByController, corev1.PersistentVolumeReclaimDelete, unbindPV},
	} {
		pv := newVolume("v", "1Gi", promise("c", "c"))
		pv.Annotations, pv.Spec.PersistentVolumeReclaimPolicy = map[string]string{row.annotation: "x"}, row.policy
		if got := planPV(pv, pvc); got != row.want {
			t.Errorf("%v: got %d", row, got)
		}
	}
}

// offerTo is the part of a PVC's pass that deals with offers.
func offerTo(o *offers, pvc string) string {
	key := loop.Key{Name: pvc}
	return nameOf(o.make(key, []*corev1.PersistentVolume{newVolume("small", "1Gi"), newVolume("large", "2Gi")}, o.withdraw(key)))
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
	if len(o.byPVC)+len(o.byPV) > 0 {
		t.Errorf("%v and %v are left", o.byPVC, o.byPV)
	}
}
