// Package servicecidr marks each ServiceCIDR as ready, and holds up its deletion while a Service's address depends on it.
package servicecidr

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

const (
	finalizer = "networking.k8s.io/service-cidr-finalizer"
	// grace is the time that every API server gets to see a deletion, and to stop giving out the range's addresses.
	grace = 10 * time.Second
)

type (
	cidr    = networkingv1.ServiceCIDR
	address = metav1.PartialObjectMetadata // Of an IPAddress, only the name matters.
)

type controller struct {
	cidrs     *loop.Kind[*cidr]
	addresses *loop.Kind[*address]
}

// Setup watches ServiceCIDRs and IPAddresses. A range that is being deleted is reconciled when one of its addresses goes, or another range comes.
func Setup(l *loop.Loop) {
	c := &controller{loop.Watch(l, kinds.ServiceCIDRs), loop.Watch(l, loop.Metadata(kinds.IPAddresses.API()).Optional())}
	queue := loop.Reconcile(c.cidrs, "ipaddresses", c.reconcile)
	wakeLeaving := func(concerned func(*cidr) bool) {
		for _, r := range c.cidrs.List("") {
			if loop.Terminating(r) && concerned(r) {
				queue.AddAfter(loop.KeyOf(r), time.Second)
			}
		}
	}
	c.cidrs.OnLaterChange(func(old, _ *cidr) { wakeLeaving(func(*cidr) bool { return old == nil }) })
	c.addresses.OnLaterChange(func(old, current *address) {
		if current == nil {
			wakeLeaving(func(r *cidr) bool { return offers(r, old.Name) })
		}
	})
}

func (c *controller) reconcile(p *loop.Pass, r *cidr) error {
	if loop.Terminating(r) {
		return c.release(p, r)
	}
	r, err := c.cidrs.AddFinalizer(p, r, finalizer)
	if err != nil {
		return err
	}
	return c.report(p, r, metav1.Condition{Status: metav1.ConditionTrue, Message: "Kubernetes Service CIDR is ready"})
}

func (c *controller) release(p *loop.Pass, r *cidr) error {
	if !loop.HasFinalizer(r, finalizer) {
		return nil
	}
	needed, err := c.needed(p, r)
	if err != nil {
		return fmt.Errorf("looking for addresses in the range: %w", err)
	}
	if needed {
		return c.report(p, r, metav1.Condition{
			Status: metav1.ConditionFalse, Reason: networkingv1.ServiceCIDRReasonTerminating,
			Message: "Services still have addresses that only this range covers: delete them, or add a range that covers them",
		})
	}
	if due := r.DeletionTimestamp.Add(grace); p.Now().Before(due) {
		p.WakeAt(due)
		return nil
	}
	_, err = c.cidrs.RemoveFinalizer(p.Because("Unused", loop.Itself, "no address depends on this range"), r, finalizer)
	return err
}

// needed asks the API server whether a Service has an address in r that no lasting range covers.
func (c *controller) needed(p *loop.Pass, r *cidr) (needed bool, err error) {
	all, err := c.cidrs.LiveList(p, loop.Filter{})
	if err != nil {
		return false, err
	}
	err = c.addresses.LiveEach(p, loop.Filter{Labels: networkingv1.LabelManagedBy + "=ipallocator.k8s.io"}, func(a *address) {
		covers := func(other *cidr) bool { return !loop.Terminating(other) && offers(other, a.Name) }
		if offers(r, a.Name) && !slices.ContainsFunc(all, covers) {
			needed = true
			if _, cached := c.addresses.Get("", a.Name); !cached {
				p.Recheck() // No watch may report the end of an address that the cache lacks.
			}
		}
	})
	return needed, err
}

// offers reports whether a Service may have an address from r, which rules out a network's own and its broadcast address.
func offers(r *cidr, address string) bool {
	ip, err := netip.ParseAddr(address)
	return err == nil && slices.ContainsFunc(r.Spec.CIDRs, func(text string) bool {
		prefix, err := netip.ParsePrefix(text)
		return err == nil && prefix.Contains(ip) && prefix.Contains(ip.Prev()) && (ip.Is6() || prefix.Contains(ip.Next()))
	})
}

func (c *controller) report(p *loop.Pass, r *cidr, ready metav1.Condition) error {
	ready.Type, ready.LastTransitionTime = networkingv1.ServiceCIDRConditionReady, metav1.NewTime(p.Now())
	if meta.IsStatusConditionPresentAndEqual(r.Status.Conditions, ready.Type, ready.Status) {
		return nil
	}
	_, err := c.cidrs.UpdateStatus(p, r, func(r *cidr) { meta.SetStatusCondition(&r.Status.Conditions, ready) })
	return err
}
