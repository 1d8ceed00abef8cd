package leaderelection

import (
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A note is read back whole, but only from the very Lease on which it was left.
func FuzzNote(f *testing.F) {
	f.Add("pods=12", "", int64(1_800_000_000_000_000), int32(0))
	f.Add("2027-01-15T08:00:00.000001Z pods=1", "", int64(1_800_000_000_000_000), int32(1))
	f.Add("pods=12", "another", int64(0), int32(0))
	f.Fuzz(func(t *testing.T, note, holder string, left int64, later int32) {
		lease := &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{HolderIdentity: &holder, RenewTime: new(metav1.NewMicroTime(time.UnixMicro(left)))}}
		lease.Annotations = map[string]string{noteKey: stamp(lease) + note}
		lease.Spec.RenewTime.Time = lease.Spec.RenewTime.Add(time.Duration(later) * time.Microsecond)
		if holder != "" || later != 0 {
			note = ""
		}
		if got := noteOf(lease); got != note {
			t.Errorf("the note is %q, not %q", got, note)
		}
	})
}
