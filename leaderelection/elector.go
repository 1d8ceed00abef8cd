// Package leaderelection holds the Lease that kube-controller-manager holds, so that the two exclude each other.
//
// client-go's elector polls, does not stop a deposed leader's writes, and releases without
// waiting for them. This one watches the Lease, fences writes, and hands over cleanly.
// It is package minikcm's; other programs only fill in a [Config].
package leaderelection

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/internal/base/telemetry"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/internal/kube"
)

// noteKey is the annotation in which a leader that releases leaves a note for the next.
const noteKey = "minikcm.io/handover"

// preferencePatience is how long a vacant Lease is left for its preferredHolder. The API server hands it over within seconds,
// but leaves the field behind if that candidate has gone, and then somebody else must lead.
const preferencePatience = 30 * time.Second

// Elector campaigns for one term.
type Elector struct {
	config  Config
	client  *kube.Client
	leading prometheus.Gauge

	lease  *coordinationv1.Lease // as last seen; nil if there was none
	freeAt time.Time             // by our own clock, since rivals' clocks cannot be trusted

	writeUntil atomic.Pointer[time.Time]
	failure    atomic.Pointer[error]
}

// New returns an elector that does not lead yet.
func New(config Config, client *kube.Client, metrics prometheus.Registerer) *Elector {
	status := telemetry.Gauge(metrics, "leader_election_master_status", "1 while this process holds the Lease.", "name")
	return &Elector{config: config, client: client, leading: status.WithLabelValues(config.Name)}
}

// Problem returns why the Lease could not be read or taken at the last attempt, or nil.
func (e *Elector) Problem() error { return ptr.Deref(e.failure.Load(), nil) }

// Acquire waits for the Lease. It returns the last leader's note, if that left one, or ctx's error.
func (e *Elector) Acquire(ctx context.Context) (note string, err error) {
	logger := klog.FromContext(ctx)
	for failures := 0; ctx.Err() == nil; {
		err := e.read(ctx)
		if err == nil {
			e.failure.Store(nil)
			err = e.awaitVacancy(ctx)
		}
		if err == nil {
			note = noteOf(e.lease)
			err = e.take(ctx)
		}
		if err == nil {
			e.leading.Set(1)
			return note, nil
		}
		if errors.Is(err, errStillHeld) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
			failures = 0
			timing.Sleep(ctx, timing.Backoff(1, min(e.config.RetryPeriod, 100*time.Millisecond), time.Second))
			continue
		}
		e.failure.Store(&err)
		failures++
		if failures%30 == 1 && ctx.Err() == nil {
			logger.Error(err, "Cannot campaign for the Lease; trying again", "lease", klog.KRef(e.config.Namespace, e.config.Name))
		}
		timing.Sleep(ctx, timing.Backoff(failures, 200*time.Millisecond, e.config.RetryPeriod))
	}
	return "", ctx.Err()
}

func (e *Elector) target(name string) kube.Target {
	return kube.Target{API: kube.Leases, Namespace: e.config.Namespace, Name: name}
}

func (e *Elector) read(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, e.config.RenewDeadline/2)
	defer cancel()
	lease, err := kube.Exchange[coordinationv1.Lease](ctx, e.client, http.MethodGet, e.target(e.config.Name), nil)
	if err != nil && !kube.Absent(err) {
		return err
	}
	e.observe(lease)
	return nil
}

func holderOf(lease *coordinationv1.Lease) string {
	if lease == nil {
		return ""
	}
	return ptr.Deref(lease.Spec.HolderIdentity, "")
}

// observe restarts the wait whenever the Lease has changed. If it was deleted, its last holder may not know that yet.
func (e *Elector) observe(lease *coordinationv1.Lease) {
	if lease != nil && (e.lease == nil || lease.ResourceVersion != e.lease.ResourceVersion) {
		e.freeAt = time.Time{}
		if wait := e.waitFor(lease); wait > 0 {
			e.freeAt = time.Now().Add(wait)
		}
	}
	e.lease = lease
}

// waitFor returns how long the Lease must stay as it is before this candidate may take it.
func (e *Elector) waitFor(lease *coordinationv1.Lease) (wait time.Duration) {
	if holder := holderOf(lease); holder != "" && holder != e.config.Identity {
		wait = e.config.LeaseDuration
		if seconds := lease.Spec.LeaseDurationSeconds; seconds != nil {
			wait = time.Duration(*seconds) * time.Second
		}
	}
	if e.preferredRival(lease) != "" {
		wait += preferencePatience
	}
	return wait
}

// preferredRival returns the other candidate that a coordinated election wants to lead, or "".
func (e *Elector) preferredRival(lease *coordinationv1.Lease) string {
	if !e.config.Coordinated || lease == nil || ptr.Deref(lease.Spec.PreferredHolder, "") == e.config.Identity {
		return ""
	}
	return ptr.Deref(lease.Spec.PreferredHolder, "")
}

var (
	errStillHeld = errors.New("the Lease is held")
	errVacant    = errors.New("the Lease is vacant")
)

// awaitVacancy follows the Lease until it is released or lapses. A watch that lags does no harm,
// because the claim then carries a stale resourceVersion. Where there is no watch, it amounts to polling.
func (e *Elector) awaitVacancy(ctx context.Context) error {
	if time.Now().Before(e.freeAt) && e.lease != nil {
		watching, stop := context.WithCancel(ctx)
		lapse := time.AfterFunc(time.Until(e.freeAt), stop)
		selection := kube.Selection{API: kube.Leases, Namespace: e.config.Namespace, Fields: fields.OneTermEqualSelector(metav1.ObjectNameField, e.config.Name).String()}
		_ = e.client.Watch(watching, selection, e.lease.ResourceVersion, 10*time.Minute, func() {}, func(kind watch.EventType, raw kube.Raw) error {
			if kind == watch.Bookmark {
				return nil
			}
			lease := &coordinationv1.Lease{}
			if err := raw.Into(lease); err != nil || kind == watch.Deleted {
				return errStillHeld
			}
			e.observe(lease)
			if e.freeAt.IsZero() {
				return errVacant
			}
			lapse.Reset(time.Until(e.freeAt))
			return nil
		})
		lapse.Stop()
		stop()
	}
	if remaining := time.Until(e.freeAt); remaining > 0 {
		timing.Sleep(ctx, min(remaining, e.config.RetryPeriod))
		return errStillHeld
	}
	return ctx.Err()
}

// take begins a term. It drops a preference that has been waited out, which would otherwise end the term at once.
func (e *Elector) take(ctx context.Context) error {
	return e.claim(ctx, func(lease *coordinationv1.Lease) {
		lease.Spec.AcquireTime = new(metav1.NowMicro()) // The Lease may still name this candidate, from a term that it has lost.
		if e.config.Coordinated {
			lease.Spec.PreferredHolder = nil
		}
	})
}

func (e *Elector) renew(ctx context.Context) error {
	return e.claim(ctx, func(*coordinationv1.Lease) {})
}

// claim takes or renews the Lease as it was last seen, and moves the fence on.
func (e *Elector) claim(ctx context.Context, edit func(*coordinationv1.Lease)) error {
	sent := time.Now()
	err := e.write(ctx, func(lease *coordinationv1.Lease) {
		edit(lease)
		if holderOf(lease) != e.config.Identity {
			lease.Spec.HolderIdentity, lease.Spec.AcquireTime = &e.config.Identity, &metav1.MicroTime{Time: sent}
			lease.Spec.LeaseTransitions = new(ptr.Deref(lease.Spec.LeaseTransitions, -1) + 1)
		}
		// Rounded up: rivals must never wait less than the renew deadline.
		lease.Spec.LeaseDurationSeconds = new(int32((e.config.LeaseDuration + time.Second - 1) / time.Second))
		lease.Spec.RenewTime = &metav1.MicroTime{Time: sent}
		delete(lease.Annotations, noteKey)
		e.describe(lease)
	})
	if err == nil {
		e.writeUntil.Store(new(sent.Add(e.config.RenewDeadline)))
	}
	return err
}

func (e *Elector) write(ctx context.Context, edit func(*coordinationv1.Lease)) error {
	ctx, cancel := context.WithTimeout(ctx, e.config.RenewDeadline/2)
	defer cancel()
	method, target, lease := http.MethodPut, e.target(e.config.Name), e.lease.DeepCopy()
	if lease == nil {
		method, target = http.MethodPost, e.target("")
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: e.config.Namespace, Name: e.config.Name}}
	}
	edit(lease)
	written, err := kube.Exchange(ctx, e.client, method, target, lease)
	if err == nil {
		e.observe(written)
	}
	return err
}

// noteOf trusts a note only if nobody has held the Lease since it was left. Upstream keeps annotations that it does not know.
func noteOf(lease *coordinationv1.Lease) string {
	if lease == nil || holderOf(lease) != "" {
		return ""
	}
	if note, current := strings.CutPrefix(lease.Annotations[noteKey], stamp(lease)); current {
		return note
	}
	return ""
}

func stamp(lease *coordinationv1.Lease) string {
	return ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{}).UTC().Format(metav1.RFC3339Micro) + " "
}
