package resourceclaim

import (
	"math/rand/v2"
	"strings"
	"testing"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

func TestMayDeallocate(t *testing.T) {
	for name, row := range map[string]struct {
		reserved, remaining        int
		finalizer, deleted, wanted bool
	}{
		"the last pod has ended":     {reserved: 2, finalizer: true, wanted: true},
		"deleted, and unused":        {finalizer: true, deleted: true, wanted: true},
		"one pod remains":            {reserved: 2, remaining: 1, finalizer: true},
		"deleted, and in use":        {reserved: 1, remaining: 1, finalizer: true, deleted: true},
		"the scheduler is half way":  {finalizer: true},
		"someone else has allocated": {reserved: 1},
	} {
		claim := &resourcev1.ResourceClaim{}
		claim.Status.ReservedFor = make([]resourcev1.ResourceClaimConsumerReference, row.reserved)
		if row.finalizer {
			claim.Finalizers = []string{resourcev1.Finalizer}
		}
		if row.deleted {
			claim.DeletionTimestamp = &metav1.Time{}
		}
		if got := mayDeallocate(claim, row.remaining); got != row.wanted {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestGeneratedNamesAreValid(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 2000 {
		podName := strings.Repeat([]string{"a.", "a-", "ab"}[random.IntN(3)], random.IntN(126)) + "z"
		name := namePrefix(podName, strings.Repeat("r", 1+random.IntN(63))) + "xxxxx"
		if problems := validation.IsDNS1123Subdomain(name); len(problems) > 0 || len(name) > 63 {
			t.Fatalf("%q: %v", name, problems)
		}
	}
}
