package leaderelection

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/internal/kube"
)

// ErrNotLeader refuses a write, and ends a term.
var ErrNotLeader = errors.New("this process does not hold the Lease")

// Fence returns nil only until the renew deadline has passed since the last successful renewal was sent.
func (e *Elector) Fence() error {
	// The wall clock is asked too, because the monotonic one stands still while a machine is suspended.
	if until, now := e.writeUntil.Load(), time.Now(); until != nil && now.Before(*until) && now.Round(0).Before(*until) {
		return nil
	}
	return ErrNotLeader
}

// Overdue returns an error if a term has not been ended long after its Lease lapsed. Hold ends it at the
// renew deadline, so this means that the process is wedged.
func (e *Elector) Overdue() error {
	const tolerance = 20 * time.Second // Upstream's health check allows the same.
	until := e.writeUntil.Load()
	if until != nil && time.Since(*until) > e.config.LeaseDuration-e.config.RenewDeadline+tolerance {
		return errors.New("the Lease has lapsed, and this process has not noticed")
	}
	return nil
}

// Hold renews the Lease until ctx ends, when it returns nil, or until the term is lost.
// A term that is lost stays lost: the fence never opens again.
//
// It calls stepDown, perhaps more than once, when a coordinated election prefers another candidate.
// It goes on renewing meanwhile, so that the caller can let its writes end before it calls Release.
func (e *Elector) Hold(ctx context.Context, stepDown func(preferred string)) error {
	var last error
	for pause := e.config.RetryPeriod; ; {
		deadline := *e.writeUntil.Load()
		if !timing.Sleep(ctx, min(pause, time.Until(deadline))) {
			return nil
		}
		if e.Fence() != nil {
			e.depose()
			return errors.Join(fmt.Errorf("%w: it was not renewed within %v", ErrNotLeader, e.config.RenewDeadline), last)
		}
		attempt, cancel := context.WithDeadline(ctx, deadline)
		last = e.asHolder(attempt, e.renew)
		cancel()
		if errors.Is(last, ErrNotLeader) {
			e.depose()
			return last
		}
		if preferred := e.preferredRival(e.lease); preferred != "" {
			stepDown(preferred)
		}
		pause = e.config.RetryPeriod
		if last != nil {
			pause /= 4
		}
	}
}

// asHolder makes a write, and once more if the Lease has changed but is still ours, as after a lost reply.
func (e *Elector) asHolder(ctx context.Context, write func(context.Context) error) error {
	err := write(ctx)
	if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && !apierrors.IsAlreadyExists(err) {
		return err
	}
	if err := e.read(ctx); err != nil {
		return err
	}
	if e.lease != nil && holderOf(e.lease) != e.config.Identity {
		return fmt.Errorf("%w: its holder is now %q", ErrNotLeader, holderOf(e.lease))
	}
	return write(ctx)
}

func (e *Elector) depose() {
	e.writeUntil.Store(nil)
	e.leading.Set(0)
}

// Release gives the Lease up, with a note for the next leader. Call it after Hold has returned, with no write in flight.
func (e *Elector) Release(ctx context.Context, note string) error {
	e.depose()
	return e.asHolder(ctx, func(ctx context.Context) error {
		return e.write(ctx, func(lease *coordinationv1.Lease) {
			lease.Spec.HolderIdentity, lease.Spec.LeaseDurationSeconds = new(""), new(int32(1))
			lease.Spec.RenewTime = new(metav1.NowMicro())
			if note != "" {
				metav1.SetMetaDataAnnotation(&lease.ObjectMeta, noteKey, stamp(lease)+note)
			}
		})
	})
}

// Announcement returns a function that records upstream's event about a new leader. Call it between Acquire and Hold.
func (e *Elector) Announcement() func(context.Context) error {
	now := metav1.Now()
	event := &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: e.config.Namespace, Name: fmt.Sprintf("%s.%x", e.config.Name, now.UnixNano())},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: kube.Leases.GroupVersion().String(), Kind: kube.Leases.Kind, Namespace: e.config.Namespace, Name: e.config.Name, UID: e.lease.UID,
		},
		Type: corev1.EventTypeNormal, Reason: "LeaderElection", Message: e.config.Identity + " became leader",
		Source: corev1.EventSource{Component: e.client.Component()}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
	target := kube.Target{API: kube.Events, Namespace: e.config.Namespace}
	return func(ctx context.Context) error {
		_, err := kube.Exchange(ctx, e.client, http.MethodPost, target, event)
		return err
	}
}
