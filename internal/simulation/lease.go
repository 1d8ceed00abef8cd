package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/simulation/timeline"
	"github.com/minikcm/minikcm/loop"
)

// A lease keeps a second simulation off the cluster, and carries the requests to skip time.
type lease struct {
	client *kube.Client
	uid    types.UID
}

const retryPause = 20 * time.Millisecond

// acquire creates the Lease. If there is one, it waits to see whether that is renewed, and replaces it if not.
func acquire(ctx context.Context, client *kube.Client) (*lease, error) {
	collection := kube.Target{API: timeline.Lease.API, Namespace: timeline.Lease.Namespace}
	for began := time.Now(); ; {
		created, err := kube.Exchange(ctx, client, http.MethodPost, collection, &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Name: timeline.Lease.Name},
			Spec: coordinationv1.LeaseSpec{
				HolderIdentity:       new("minikcm simulate"),
				LeaseDurationSeconds: new(int32(timeline.LeaseDuration.Seconds())),
				RenewTime:            new(metav1.NowMicro()),
			},
		})
		switch {
		case err == nil:
			return &lease{client, created.UID}, nil
		case apierrors.IsAlreadyExists(err):
			if err := removeIfAbandoned(ctx, client); err != nil {
				return nil, err
			}
		case apierrors.IsNotFound(err) && time.Since(began) < timeline.LeaseDuration && timing.Sleep(ctx, retryPause):
			// An API server that has just started answers before it has made kube-system.
		default:
			return nil, fmt.Errorf("taking the simulation's Lease: %w", err)
		}
	}
}

var errAnotherSimulation = errors.New("refusing to simulate: another simulation is running on this cluster, and renews the Lease " +
	timeline.Lease.Namespace + "/" + timeline.Lease.Name)

func removeIfAbandoned(ctx context.Context, client *kube.Client) error {
	var first *coordinationv1.Lease
	for began := time.Now(); time.Since(began) < timeline.LeaseDuration; {
		current, err := timeline.ReadLease(ctx, client)
		switch {
		case kube.Absent(err):
			return nil
		case err != nil:
			return fmt.Errorf("reading the simulation's Lease: %w", err)
		case first == nil:
			first = current
		case !current.Spec.RenewTime.Equal(first.Spec.RenewTime):
			return errAnotherSimulation
		}
		if !timing.Sleep(ctx, retryPause) {
			return ctx.Err()
		}
	}
	return remove(ctx, client, timeline.Lease, first.UID)
}

func (l *lease) renew(ctx context.Context) {
	for timing.Sleep(ctx, timeline.RenewPeriod) {
		if err := l.patch(ctx, loop.Fields{}, loop.Fields{"renewTime": metav1.NowMicro()}); err != nil {
			klog.FromContext(ctx).V(2).Info("Could not renew the simulation's Lease", "err", err)
		}
	}
}

// serve carries out the request that the Lease holds, each time that it is told that there may be one.
func (l *lease) serve(ctx context.Context, requests <-chan struct{}, skip func(context.Context, time.Duration) error) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-requests:
		}
		// The informer may be telling of a request that has been answered. If the read fails, the next renewal tells again.
		current, err := timeline.ReadLease(ctx, l.client)
		if err != nil || !metav1.HasAnnotation(current.ObjectMeta, timeline.SkipAnnotation) {
			continue
		}
		d, err := timeline.ParseSkip(current.Annotations[timeline.SkipAnnotation])
		if err == nil {
			err = skip(ctx, d)
		}
		answer := loop.Fields{timeline.SkipAnnotation: nil, timeline.ErrorAnnotation: nil}
		if err != nil {
			klog.FromContext(ctx).Error(err, "Could not skip time")
			answer[timeline.ErrorAnnotation] = err.Error()
		}
		// A request that stayed would be carried out again.
		for l.annotate(ctx, answer) != nil && timing.Sleep(ctx, timeline.RenewPeriod) {
			continue
		}
	}
}

func (l *lease) annotate(ctx context.Context, annotations loop.Fields) error {
	return l.patch(ctx, annotations, loop.Fields{})
}

func (l *lease) patch(ctx context.Context, annotations, spec loop.Fields) error {
	body, err := json.Marshal(loop.Fields{"metadata": loop.Fields{"uid": l.uid, "annotations": annotations}, "spec": spec})
	if err != nil {
		return err
	}
	_, err = l.client.Do(ctx, kube.Request{Method: http.MethodPatch, Target: timeline.Lease, ContentType: string(types.MergePatchType), Body: body})
	if err != nil {
		return fmt.Errorf("writing the simulation's Lease: %w", err)
	}
	return nil
}
