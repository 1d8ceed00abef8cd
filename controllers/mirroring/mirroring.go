// Package mirroring copies the Endpoints that people write for a Service without a selector into EndpointSlices.
package mirroring

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/minikcm/minikcm/controllers/internal/backends"
	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/controllers/internal/refusal"
	"github.com/minikcm/minikcm/controllers/internal/slicing"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

// Config holds the loop's settings.
type Config struct {
	// MaxEndpoints is the most addresses that are mirrored from one subset.
	MaxEndpoints int
	// BatchPeriod is how long changes are gathered before they are written.
	BatchPeriod time.Duration
}

type controller struct {
	Config
	services  *loop.Kind[*corev1.Service]
	endpoints *loop.PackedKind[*corev1.Endpoints]
	keeper    *slicing.Keeper
}

// Setup watches Services, Endpoints and slices.
func (cfg Config) Setup(l *loop.Loop) {
	l.ReportAs("endpoint-slice-mirroring-controller")
	c := &controller{Config: cfg, services: loop.Watch(l, kinds.Services), endpoints: loop.WatchPacked(l, kinds.Endpoints)}
	c.keeper = slicing.NewKeeper(l, "endpointslicemirroring-controller.k8s.io")
	queue := loop.NewQueue(l, "endpoint_slice_mirroring", c.reconcile)
	c.keeper.Repair(queue, cfg.BatchPeriod)
	c.services.OnChange(func(old, current *corev1.Service) {
		if manual(old) != manual(current) {
			queue.Add(loop.KeyOf(cmp.Or(current, old)))
		}
	})
	c.endpoints.Cache.OnLaterChange(func(old, current *loop.Packed[*corev1.Endpoints]) {
		key := loop.KeyOf(cmp.Or(current, old))
		s, _ := c.services.Get(key.Namespace, key.Name)
		switch {
		case !manual(s):
		case cfg.BatchPeriod > 0:
			queue.AddAfter(key, cfg.BatchPeriod)
		default:
			queue.Reset(key) // The edit may have mended what was refused.
		}
	})
}

func manual(s *corev1.Service) bool { return s != nil && len(s.Spec.Selector) == 0 }

func mirrored(s *corev1.Service, e *corev1.Endpoints) bool {
	return manual(s) && e != nil && e.Labels[discoveryv1.LabelSkipMirror] != "true" && !backends.IsLock(e.ObjectMeta)
}

func (c *controller) reconcile(p *loop.Pass, key loop.Key) error {
	s, _ := c.services.Get(key.Namespace, key.Name)
	e, _ := c.endpoints.Get(key.Namespace, key.Name)
	have := c.keeper.Of(key)
	if !mirrored(s, e) {
		return c.withdraw(p, key, have)
	}
	groups, invalid, dropped := groupsOf(e.Subsets, c.MaxEndpoints)
	if len(invalid) > 0 {
		c.endpoints.Warn(p, e, "InvalidIPAddress", "Not mirroring what is no IP address: %q", invalid[:min(len(invalid), 10)])
	}
	if dropped > 0 {
		c.endpoints.Warn(p, e, "TooManyAddressesToMirror", "%d addresses are over the limit of %d in a subset", dropped, c.MaxEndpoints)
	}
	want := &slicing.Want{
		Service: key, Owner: new(objects.ControllerRef(c.endpoints.API(), e)), Closing: loop.Terminating(e),
		Labels: map[string]string{}, Annotations: map[string]string{}, Groups: groups, Size: c.MaxEndpoints,
		Undone: func(cause string) { c.endpoints.Undone(p, e, "%s", cause) },
	}
	maps.Copy(want.Labels, e.Labels)
	maps.Copy(want.Annotations, e.Annotations)
	delete(want.Annotations, corev1.EndpointsLastChangeTriggerTime)
	delete(want.Annotations, corev1.LastAppliedConfigAnnotation)
	err := c.keeper.Keep(p, have, want)
	if err != nil && !loop.Routine(err) {
		cause := refusal.Describe(err, key.Name+"-")
		c.endpoints.Warn(p, e, "FailedToUpdateEndpointSlices", "Cannot write the EndpointSlices of the Endpoints %s: %s", key, cause)
	}
	return err
}

// withdraw deletes slices once the API server confirms that they mirror nothing.
func (c *controller) withdraw(p *loop.Pass, key loop.Key, have []*slicing.Slice) error {
	if len(have) == 0 {
		return nil
	}
	s, _, serviceErr := c.services.Live(p, key)
	e, _, endpointsErr := c.endpoints.Live(p, key)
	if err := cmp.Or(serviceErr, endpointsErr); err != nil {
		return fmt.Errorf("checking that there is nothing to mirror: %w", err)
	}
	if mirrored(s, e) {
		p.Recheck()
		return nil
	}
	cause := loop.CauseAt(c.endpoints.API(), key)
	if e == nil {
		cause = cause.Deleted()
	}
	return c.keeper.Delete(p.Because("NothingToMirror", cause, "its Endpoints or their Service are gone, or are no longer mirrored"), have)
}
