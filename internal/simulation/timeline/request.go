package timeline

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/internal/kube"
)

const (
	// SkipAnnotation asks the simulation that holds the Lease to skip a duration. It removes the annotation when that is done.
	SkipAnnotation = "simulate.minikcm.io/skip"
	// AheadAnnotation tells how far the simulation's clock is ahead of the real one.
	AheadAnnotation = "simulate.minikcm.io/ahead"
	// ErrorAnnotation tells why the last skip has failed.
	ErrorAnnotation = "simulate.minikcm.io/error"

	// RenewPeriod is how often a simulation renews its Lease.
	RenewPeriod = time.Second
	// LeaseDuration is how long a simulation can fail to do that before it is taken for killed.
	LeaseDuration = 5 * time.Second
	// Longest is the most that one skip may take the clock forward.
	Longest = 10 * 365 * 24 * time.Hour

	pollPeriod = 10 * time.Millisecond
)

// Lease is held by the simulation that runs on a cluster.
var Lease = kube.Target{API: kube.Leases, Namespace: metav1.NamespaceSystem, Name: "minikcm-simulation"}

var errNoSimulation = errors.New("no simulation is running on this cluster")

// ReadLease gets the simulation's Lease.
func ReadLease(ctx context.Context, client *kube.Client) (*coordinationv1.Lease, error) {
	return kube.Exchange[coordinationv1.Lease](ctx, client, http.MethodGet, Lease, nil)
}

// CheckSkip returns an error for a duration that cannot be skipped.
func CheckSkip(d time.Duration) error {
	if d < 0 || d > Longest {
		return fmt.Errorf("cannot skip %v: the clock moves only forward, and by ten years at most", d)
	}
	return nil
}

// ParseSkip reads a duration that is to be skipped.
func ParseSkip(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("cannot skip %q: write a duration such as 90s or 24h", text)
	}
	return d, CheckSkip(d)
}

// Ahead returns how far the clock of a cluster's simulation is ahead. That is 0 if there is none, or if it cannot be asked.
func Ahead(ctx context.Context, client *kube.Client) time.Duration {
	lease, err := ReadLease(ctx, client)
	if err != nil {
		return 0
	}
	ahead, _ := time.ParseDuration(lease.Annotations[AheadAnnotation]) // The annotation is absent before the first skip.
	return ahead
}

// RequestSkip has the simulation of a cluster skip d, and waits until it has. Requests that meet take turns.
func RequestSkip(ctx context.Context, client *kube.Client, d time.Duration) error {
	for {
		lease, err := awaitNoRequest(ctx, client)
		if err != nil {
			return err
		}
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, SkipAnnotation, d.String())
		_, err = kube.Exchange(ctx, client, http.MethodPut, Lease, lease)
		if err == nil {
			break
		}
		if !apierrors.IsConflict(err) {
			return fmt.Errorf("asking for the skip: %w", err)
		}
	}
	lease, err := awaitNoRequest(ctx, client)
	if err == nil && lease.Annotations[ErrorAnnotation] != "" {
		return errors.New(lease.Annotations[ErrorAnnotation])
	}
	return err
}

func awaitNoRequest(ctx context.Context, client *kube.Client) (*coordinationv1.Lease, error) {
	// It is longer than the Lease lasts, since a skip can keep a small machine busy.
	const patience = 4 * LeaseDuration
	var version string
	var changedAt time.Time
	for {
		lease, err := ReadLease(ctx, client)
		switch {
		case kube.Absent(err):
			return nil, errNoSimulation
		case err != nil:
			return nil, fmt.Errorf("reading the simulation's Lease: %w", err)
		case !metav1.HasAnnotation(lease.ObjectMeta, SkipAnnotation):
			return lease, nil
		case lease.ResourceVersion != version:
			version, changedAt = lease.ResourceVersion, time.Now()
		case time.Since(changedAt) > patience:
			return nil, errNoSimulation
		}
		if !timing.Sleep(ctx, pollPeriod) {
			return nil, ctx.Err()
		}
	}
}
