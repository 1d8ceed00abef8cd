// Package poolstatus answers each ResourcePoolStatusRequest once, with the numbers of a driver's devices by pool, and deletes it later.
//
// It caches the requests and DeviceTaintRules. An answer is final and is seldom asked for, so it is worked out from live
// lists of ResourceSlices and ResourceClaims.
package poolstatus

import (
	"fmt"
	"time"

	resourcev1 "k8s.io/api/resource/v1"
	resourcev1alpha3 "k8s.io/api/resource/v1alpha3"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/minikcm/minikcm/controllers/internal/served"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

const (
	answeredLifetime, unansweredLifetime = time.Hour, 24 * time.Hour
	// publishingPatience is how old a request may get while one of its pools lacks some of its slices.
	publishingPatience = 5 * time.Second
)

type request = resourcev1alpha3.ResourcePoolStatusRequest

var requests = loop.Typed[*request](loop.API{
	Group: resourcev1.GroupName, Version: "v1alpha3", Kind: "ResourcePoolStatusRequest", Resource: "resourcepoolstatusrequests",
}).Optional()

type controller struct {
	requests *loop.Kind[*request]
	slices   *loop.Client[*resourcev1.ResourceSlice]
	claims   *loop.Client[*resourcev1.ResourceClaim]
	rules    served.Kind[*resourcev1.DeviceTaintRule]
}

// Setup watches ResourcePoolStatusRequests, and reconciles each one when it changes and when it expires.
func Setup(l *loop.Loop) {
	c := &controller{
		requests: loop.Watch(l, requests), rules: served.Watch(l, kinds.DeviceTaintRules, "v1beta2"),
		slices: loop.Connect(l, kinds.ResourceSlices), claims: loop.Connect(l, kinds.ResourceClaims),
	}
	loop.Reconcile(c.requests, "resource_pool_status_request", c.reconcile)
	loop.Explainer(c.requests, explain)
}

func (c *controller) reconcile(p *loop.Pass, r *request) error {
	if loop.Terminating(r) {
		return nil
	}
	if !p.Now().Before(expiryOf(r)) {
		return c.requests.Delete(p.Because("Expired", loop.Itself, "it has been kept for as long as such requests are"), r, loop.IfUnchanged())
	}
	p.WakeAt(expiryOf(r))
	if r.Status != nil {
		return nil
	}

	pools, err := c.observe(p, r.Spec)
	if err != nil {
		return err
	}
	if pools.anyIncomplete() && p.Now().Before(r.CreationTimestamp.Add(publishingPatience)) {
		p.WakeAfter(time.Second)
		return nil
	}
	status := answer(r.Spec, pools, c.rules.Newest().List(""), p.Now())
	_, err = c.requests.UpdateStatus(p, r, func(r *request) { r.Status = status })
	return err
}

func (c *controller) observe(p *loop.Pass, spec resourcev1alpha3.ResourcePoolStatusRequestSpec) (pools, error) {
	found := pools{}
	ofDriver := loop.Filter{Fields: fields.OneTermEqualSelector(resourcev1.ResourceSliceSelectorDriver, spec.Driver).String()}
	err := c.slices.LiveEach(p, ofDriver, func(s *resourcev1.ResourceSlice) {
		if spec.PoolName == nil || *spec.PoolName == s.Spec.Pool.Name {
			found.addSlice(s)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listing the ResourceSlices of %s: %w", spec.Driver, err)
	}
	err = c.claims.LiveEach(p, loop.Filter{}, func(claim *resourcev1.ResourceClaim) { found.addAllocation(spec.Driver, claim) })
	if err != nil {
		return nil, fmt.Errorf("listing the ResourceClaims: %w", err)
	}
	return found, nil
}

func expiryOf(r *request) time.Time {
	if r.Status == nil || len(r.Status.Conditions) == 0 {
		return r.CreationTimestamp.Add(unansweredLifetime)
	}
	return r.Status.Conditions[0].LastTransitionTime.Add(answeredLifetime)
}
