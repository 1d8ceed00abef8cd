// Package balancer keeps a load balancer in the cloud for each Service of that type, and gives the Service its address.
//
// It reads Services and Nodes, and writes a Service's finalizer and status. All calls about one
// Service are made by its one key, so an update for new nodes cannot bring a deleted balancer back.
package balancer

import (
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/cloud/internal/provider"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

const (
	finalizer = "service.kubernetes.io/load-balancer-cleanup"
	// nodeBatch lets nodes that come or go together cost each balancer one call.
	nodeBatch = time.Second
	// updatePause does the same for a stream of them, as when a node pool is replaced.
	updatePause = 5 * time.Second
)

// Config holds the loop's settings.
type Config struct{ Provider *provider.Provider }

type controller struct {
	provider *provider.Provider
	services *loop.Kind[*corev1.Service]
	nodes    *loop.Kind[*corev1.Node]
	queue    *loop.Queue[loop.Key]
	known    ledger
	dryRun   bool
}

// Setup watches Services and Nodes. It reconciles a Service when it changes, and each one that has a balancer when the backends change.
func (config Config) Setup(l *loop.Loop) {
	config.Provider.Attach(l)
	l.ReportAs("service-controller")
	c := &controller{
		provider: config.Provider, services: loop.Watch(l, kinds.Services), nodes: loop.Watch(l, provider.Nodes), dryRun: l.DryRun(),
	}
	c.queue = loop.NewQueue(l, "service", c.reconcile)
	c.services.OnChange(c.serviceChanged)
	c.nodes.OnLaterChange(c.nodeChanged)
	loop.Explainer(c.services, c.explain)
}

func (c *controller) serviceChanged(old, current *corev1.Service) {
	switch {
	case !concerned(old) && !concerned(current):
	case old == nil:
		c.queue.Add(loop.KeyOf(current))
	case current == nil, wantsBalancer(old) != wantsBalancer(current), !sameBalancer(old, current):
		// A Service has no generation, by which the runtime would see that an edit may have mended what failed.
		c.queue.Reset(loop.KeyOf(old))
	default:
		c.queue.Add(loop.KeyOf(current))
	}
}

func (c *controller) nodeChanged(old, current *corev1.Node) {
	if changesBackends(old, current) {
		for _, key := range c.known.keys() {
			c.queue.AddAfter(key, nodeBatch)
		}
	}
}

func (c *controller) reconcile(p *loop.Pass, key loop.Key) error {
	if c.provider.Balancers == nil {
		return nil
	}
	service, exists := c.services.Get(key.Namespace, key.Name)
	// A provider may name the balancer after the Service, so that of an earlier Service of this name goes first.
	if earlier := c.known.get(key).service; earlier != nil && (!exists || earlier.UID != service.UID) {
		gone := p.Because("ServiceDeleted", c.services.Cause(earlier).Deleted(), "its Service is gone")
		if deleted, err := c.deleteBalancer(gone, earlier); !deleted {
			return err
		}
		c.known.forget(key)
	}
	if !exists {
		return nil
	}
	c.services.About(p, service)
	switch {
	case wantsBalancer(service):
		return c.keep(p, service)
	case needsCleanup(service, c.known.get(key)):
		return c.cleanUp(p, service)
	default:
		return nil
	}
}

// keep brings a Service's balancer and status up to date.
func (c *controller) keep(p *loop.Pass, service *corev1.Service) error {
	if c.dryRun && established(service) {
		return nil // A new leader ensures each balancer once, and a plan shows what an established one would do.
	}
	// The finalizer comes first, so that no crash can leak a balancer.
	service, err := c.addFinalizer(p, service)
	if err != nil {
		return fmt.Errorf("adding the finalizer: %w", err)
	}
	// The Service is noted before the nodes are read, so that any later change of theirs wakes it.
	b := c.known.get(loop.KeyOf(service))
	b.ensured = b.ensured && sameBalancer(b.service, service)
	b.service, b.deleted = service, false
	c.known.set(b)

	backends := backendsOf(c.nodes.List(""))
	wanted := digestOf(backends)
	switch {
	case !b.ensured:
		err = c.ensure(p, &b, backends)
		// A bad edit must not leave a balancer that works with the nodes of that time.
		if err != nil && !loop.Routine(err) && established(service) && b.backends != wanted {
			err = errors.Join(err, c.update(p, &b, backends))
		}
	case b.backends == wanted:
	case p.Now().Before(b.updatedAt.Add(updatePause)):
		p.WakeAt(b.updatedAt.Add(updatePause))
	default:
		err = c.update(p, &b, backends)
	}
	if err == nil {
		err = c.publish(p, &b)
	}
	c.known.set(b)
	return err
}

func (c *controller) ensure(p *loop.Pass, b *balancer, backends []*corev1.Node) error {
	c.services.Event(p, b.service, "EnsuringLoadBalancer", "Ensuring the load balancer")
	c.warnIfEmpty(p, b.service, backends)
	wanted := digestOf(backends)
	status, err := c.provider.Balancers.Ensure(p, b.service, backends)
	if err != nil {
		return c.failed(p, b.service, "SyncLoadBalancerFailed", "ensuring the load balancer", err)
	}
	b.ensured, b.backends = true, wanted
	b.status, b.published = status, false
	c.services.Event(p, b.service, "EnsuredLoadBalancer", "Ensured the load balancer")
	return nil
}

func (c *controller) update(p *loop.Pass, b *balancer, backends []*corev1.Node) error {
	c.warnIfEmpty(p, b.service, backends)
	wanted := digestOf(backends)
	if err := c.provider.Balancers.Update(p, b.service, backends); err != nil {
		b.ensured = false // The balancer may be gone, and only an ensure would make it again.
		return c.failed(p, b.service, "UpdateLoadBalancerFailed", "updating the load balancer's backends", err)
	}
	b.backends, b.updatedAt = wanted, p.Now()
	c.services.Event(p, b.service, "UpdatedLoadBalancer", "Updated the load balancer's backends")
	return nil
}

// publish writes the status that the last ensure has returned. If that fails, its retry costs no call to the cloud.
// It writes it again only if the address is gone, as after a brief change of type, and so fights no other writer.
func (c *controller) publish(p *loop.Pass, b *balancer) error {
	stored := b.service.Status.LoadBalancer
	due := !b.published || len(stored.Ingress) == 0
	if due && b.status != nil && !sameStatus(*b.status, stored) {
		status := loop.Fields{"loadBalancer": loop.Fields{"ingress": b.status.Ingress}}
		if _, err := c.services.Patch(p, b.service, loop.Patch{Subresource: "status", Fields: loop.Fields{"status": status}}); err != nil {
			return c.failed(p, b.service, "SyncLoadBalancerFailed", "writing the load balancer's address", err)
		}
	}
	b.published = true
	return nil
}

// cleanUp deletes the balancer of a Service that no longer wants one, and then lets the Service go.
func (c *controller) cleanUp(p *loop.Pass, service *corev1.Service) error {
	why := p.Because("ServiceChanged", c.services.Cause(service), "its Service no longer asks for one")
	if loop.Terminating(service) {
		why = p.Because("ServiceDeleted", c.services.Cause(service).Deleted(), "its Service is being deleted")
	}
	if deleted, err := c.deleteBalancer(why, service); !deleted {
		return err
	}
	if err := c.removeFinalizer(p, service); err != nil {
		return fmt.Errorf("removing the finalizer: %w", err)
	}
	c.known.forget(loop.KeyOf(service))
	return nil
}

func (c *controller) removeFinalizer(p *loop.Pass, service *corev1.Service) error {
	if !loop.HasFinalizer(service, finalizer) {
		return nil
	}
	fields := loop.Fields{"metadata": loop.Fields{"$deleteFromPrimitiveList/finalizers": []string{finalizer}}}
	if service.Spec.LoadBalancerClass == nil { // Otherwise the status is another controller's.
		fields["status"] = loop.Fields{"loadBalancer": loop.Fields{"ingress": nil}}
	}
	released := p.Because("LoadBalancerDeleted", loop.Itself, "its load balancer has been deleted")
	_, err := c.services.Patch(released, service, loop.Patch{Subresource: "status", Strategic: true, Fields: fields})
	return err
}

// deleteBalancer deletes nothing if the API server says that the Service wants its balancer after all.
func (c *controller) deleteBalancer(p *loop.Pass, service *corev1.Service) (deleted bool, err error) {
	if c.known.get(loop.KeyOf(service)).deleted {
		return true, nil
	}
	unwanted, err := c.services.Confirm(p, loop.KeyOf(service), func(live *corev1.Service, found bool) bool {
		return !found || live.UID != service.UID || !wantsBalancer(live)
	})
	if !unwanted {
		return false, err
	}
	c.known.set(balancer{service: service}) // A delete that fails may leave half a balancer.
	c.services.Event(p, service, "DeletingLoadBalancer", "Deleting the load balancer")
	if err := c.provider.Balancers.Delete(p, service); err != nil {
		// Upstream reports this as a failed sync, and alerts go by that reason.
		c.warn(p, service, "SyncLoadBalancerFailed", "deleting the load balancer", err)
		return false, c.failed(p, service, "DeleteLoadBalancerFailed", "deleting the load balancer", err)
	}
	c.known.set(balancer{service: service, deleted: true})
	c.services.Event(p, service, "DeletedLoadBalancer", "Deleted the load balancer")
	return true, nil
}

// addFinalizer goes through the status, which is all of a Service that the account may write.
func (c *controller) addFinalizer(p *loop.Pass, service *corev1.Service) (*corev1.Service, error) {
	if loop.HasFinalizer(service, finalizer) {
		return service, nil
	}
	metadata := loop.Fields{"finalizers": append(slices.Clone(service.Finalizers), finalizer)}
	return c.services.Patch(p, service, loop.Patch{Subresource: "status", IfUnchanged: true, Fields: loop.Fields{"metadata": metadata}})
}

func (c *controller) warnIfEmpty(p *loop.Pass, service *corev1.Service, backends []*corev1.Node) {
	if len(backends) == 0 {
		c.services.Warn(p, service, "UnAvailableLoadBalancer", "No node can be a backend of the load balancer")
	}
}

// failed tells the Service's owner of an error, and returns it with what was being done.
func (c *controller) failed(p *loop.Pass, service *corev1.Service, reason, doing string, err error) error {
	c.warn(p, service, reason, doing, err)
	return fmt.Errorf("%s: %w", doing, err)
}

func (c *controller) warn(p *loop.Pass, service *corev1.Service, reason, doing string, err error) {
	if !loop.Routine(err) {
		c.services.Warn(p, service, reason, "Error %s: %s", doing, provider.Brief(err))
	}
}
