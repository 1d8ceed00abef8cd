package torture

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/minikcm/minikcm/test/lab"
)

// listed matches the fields in which the managers may differ. docs/reliability.md gives the reasons.
var listed = regexp.MustCompile(strings.Join([]string{
	accidents.String(),
	`\.message: `,
	`annotations\.kubernetes\.io/description`,
}, "|"))

var hurried = []string{"--kube-api-qps=500", "--kube-api-burst=500", "--pvclaimbinder-sync-period=2s"}

// TestCompareWithUpstream has users do the same in two clusters, and compares them after each action.
func TestCompareWithUpstream(t *testing.T) {
	t.Parallel()
	reference := newRig(t)
	reference.start(lab.Upstream(), hurried...)
	subject := newRig(t)
	leader := subject.start(lab.Subject(), election...)
	t.Run("steady", func(t *testing.T) { compare(t, reference, subject) })
	t.Run("swapped", func(t *testing.T) {
		done := make(chan struct{})
		go func() {
			defer close(done)
			compare(t, reference, subject)
		}()
		t.Logf("%d swaps", swap(t, subject, leader, done))
		<-done
	})
	subject.conclude()
}

// swap hands the cluster to upstream and back, at random moments, until done is closed.
func swap(t *testing.T, r *rig, leader manager, done <-chan struct{}) (swaps int) {
	for d := dice(t.Name()); ; swaps++ {
		next := r.start([]string{lab.Upstream(), lab.Subject()}[swaps%2], slices.Concat(election, hurried)...)
		select {
		case <-done:
			next.Kill()
			return swaps
		case <-time.After(time.Duration(8+d.IntN(15)) * time.Second):
		}
		leader.Signal(pick(d, syscall.SIGTERM, syscall.SIGKILL))
		if err := lab.Poll(lab.Startup, func() error { return lab.Want(r.leader.Load() == next.gate, "no new leader") }); err != nil {
			t.Error(err)
		}
		leader = next
	}
}

func compare(t *testing.T, reference, subject *rig) {
	const users, steps = 16, 20
	var all sync.WaitGroup
	for i := range users {
		all.Go(func() {
			t.Run(fmt.Sprint("user-", i), func(t *testing.T) {
				// An action that came too early for one manager can leave another state, and rightly so.
				// A real difference recurs at a slower pace. A broken invariant or a lost pod gets no second try.
				if err := follow(t, steps, lull, reference, subject); err != nil {
					t.Logf("trying again, since %v", err)
					lab.Must(t, follow(t, steps, 3*lull, reference, subject))
				}
			})
		})
	}
	all.Wait()
}

// follow returns the first difference. It takes a cluster for settled once that has been still for some time.
func follow(t *testing.T, steps int, stillness time.Duration, reference, subject *rig) error {
	want, got := reference.newTrial(t, &script{}), subject.newTrial(t, &script{})
	for _, tr := range []*trial{want, got} {
		defer tr.retire()
		tr.storageNode("a")
		tr.storageNode("b")
		tr.drive(tr.attacher, tr.mounter)
	}
	var parted []string
	agree := func() error {
		return lab.Poll(*recovery, func() (err error) {
			parted, err = same(want, got, stillness)
			return err
		})
	}
	var history []string
	err := agree()
	for u := newUser(dice(t.Name())); err == nil && parted == nil && len(history) < steps; {
		a := u.next()
		history = append(history, a.text)
		before, beforeThere := pods(got.view()), pods(want.view())
		if here, there := a.do(got), a.do(want); apierrors.ReasonForError(here) != apierrors.ReasonForError(there) {
			err = fmt.Errorf("the answer is %q, and with upstream %q", fmt.Sprint(here), fmt.Sprint(there))
		} else if err = agree(); err == nil && !slices.Contains(parted, recreatedDaemonSet.why) {
			if here, there := survivors(got, before), survivors(want, beforeThere); here < there {
				t.Fatalf("%d of the pods of %s live on, and with upstream %d, after\n%s", here, got.name, there, strings.Join(history, "\n"))
			}
		}
	}
	if parted != nil {
		t.Logf("stopping after %d actions: %s", len(history), strings.Join(parted, "; "))
	}
	if err != nil {
		return fmt.Errorf("%s differs from upstream's %s after\n%s\n%w", got.name, want.name, strings.Join(history, "\n"), err)
	}
	return nil
}

// same passes a difference that partings explain, and returns their reasons.
func same(want, got *trial, stillness time.Duration) (parted []string, _ error) {
	got.requireNoBreach()
	if err := errors.Join(want.still(stillness), got.still(stillness)); err != nil {
		return nil, err
	}
	here, there := got.witness.Portrait(got.name, false).Without(listed), want.witness.Portrait(want.name, false).Without(listed)
	if parted = excuse(got.witness.View(got.name), want.witness.View(want.name), here, there); parted != nil {
		return parted, nil
	}
	return nil, here.Differs(there)
}

func survivors(tr *trial, before []*corev1.Pod) int {
	return len(pods(tr.view(), func(p *corev1.Pod) bool {
		return slices.ContainsFunc(before, func(old *corev1.Pod) bool { return old.UID == p.UID })
	}))
}
