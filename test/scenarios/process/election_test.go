package process

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/test/lab"
)

func TestElectionLetsOneManagerWork(t *testing.T) {
	c := group(t)

	// succession has second wait behind first, and then take over from its crash.
	succession := func(t *testing.T, first, second string) {
		vacate(t, c)
		leader := stand(t, c, first)
		s := atWork(t, c)
		before := lease(t, c)
		lab.Must(t, lab.Want(ptr.Deref(before.LeaseDurationSeconds, 0) == int32(leaseDuration.Seconds()) && before.AcquireTime != nil,
			"%v", before.String()))

		standby := stand(t, c, second)
		c.Namespace(t)
		busy(s, "the standby is silent", standby.silent)
		now := lease(t, c)
		lab.Must(t, lab.Want(holder(t, c) == *before.HolderIdentity && now.RenewTime.After(before.RenewTime.Time) && now.AcquireTime.Equal(before.AcquireTime),
			"%v, then %v", before.String(), now.String()))
		lab.Must(t, caller{}.gets(standby.URL+"/healthz", 200)())
		_, metrics := certified(t, c.CA, "admin", "system:masters").get(standby.URL + "/metrics")
		lab.Must(t, lab.Want(strings.Contains(metrics, `leader_election_master_status{name="kube-controller-manager"} 0`), "no leader_election_master_status of 0"))

		leader.Kill()
		last := lease(t, c)
		s.Scale("rs/web", 6)
		lab.Eventually(t, "the standby is at work", s.HasPods("web", 6))
		now = lease(t, c)
		lab.Must(t, lab.Want(*now.HolderIdentity != *last.HolderIdentity && ptr.Deref(now.LeaseTransitions,
			0) == ptr.Deref(last.LeaseTransitions, 0)+1 &&
			now.AcquireTime.Sub(last.RenewTime.Time) > leaseDuration-2*time.Second, "%v, then %v", last.String(), now.String()))
	}

	t.Run("it waits behind upstream and takes over when upstream crashes", func(t *testing.T) {
		lab.NeedsUpstream(t)
		succession(t, lab.Upstream(), lab.Subject())
	})

	t.Run("upstream waits behind it and takes over when it crashes", func(t *testing.T) {
		lab.NeedsUpstream(t)
		succession(t, lab.Subject(), lab.Upstream())
	})

	t.Run("a leader that cannot renew has stopped writing when its rival starts", func(t *testing.T) {
		vacate(t, c)
		leader := stand(t, c, lab.Subject(), "--leader-elect-renew-deadline=6s")
		s := atWork(t, c)
		stand(t, c, lab.Subject())
		first := holder(t, c)
		leader.cutOff.Store(true)
		lab.Eventually(t, "the rival has the Lease", func() error { return lab.Want(holder(t, c) != first, "%s", first) })
		leader.drain()
		busy(s, "the old leader is silent", leader.silent)
	})

	// A clean stop hands over at once, however long the lease.
	t.Run("on SIGTERM the leader releases the Lease and exits cleanly", func(t *testing.T) {
		lab.BeyondUpstream(t)
		vacate(t, c)
		long := []string{"--leader-elect-lease-duration=120s", "--leader-elect-renew-deadline=100s"}
		leader := stand(t, c, lab.Subject(), long...)
		s := atWork(t, c)
		standby := stand(t, c, lab.Subject(), long...)
		lab.Stays(t, 5*time.Second, "the standby is silent", standby.silent)
		first := holder(t, c)

		leader.Signal(syscall.SIGTERM)
		code, exited := leader.Wait(lab.Patience)
		if !exited || code != 0 {
			t.Errorf("exited=%v with status %d", exited, code)
		}
		lab.Must(t, lab.Want(holder(t, c) != first, "the Lease still held by %s", first))
		s.Delete("pod/" + s.Pods("web")[0].Name)
		lab.Eventually(t, "the standby has replaced the pod", s.HasPods("web", 1))
	})
}
