// Package cloudnode gives a new Node its provider ID, labels and addresses from the cloud, and then removes the
// taint by which its kubelet has kept pods away. From then on it keeps the addresses up to date.
package cloudnode

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/minikcm/minikcm/cloud/internal/provider"
	"github.com/minikcm/minikcm/loop"
)

// Config holds the loop's settings.
type Config struct {
	Provider *provider.Provider
	// RefreshPeriod is the time between two questions about a node's addresses.
	RefreshPeriod time.Duration
}

type controller struct {
	Config
	nodes *loop.Kind[*corev1.Node]
	// There are two queues, so that a new node does not wait for the refresh of all the others.
	initializations, refreshes *loop.Queue[string]
	// answers keeps the cloud's answer over a conflict, which is common while a kubelet starts.
	answers     *loop.Memory[*cloudprovider.InstanceMetadata]
	refreshedAt *loop.Memory[time.Time]
}

// Setup watches Nodes. It initializes one that has the taint, and refreshes the others at intervals.
func (config Config) Setup(l *loop.Loop) {
	config.Provider.Attach(l)
	c := &controller{Config: config, nodes: loop.Watch(l, provider.Nodes)}
	c.answers = loop.NewMemory[*cloudprovider.InstanceMetadata](c.nodes)
	c.refreshedAt = loop.NewMemory[time.Time](c.nodes)
	c.initializations = loop.NewQueue(l, "Nodes", c.reconcileNew)
	c.refreshes = loop.NewQueue(l, "node_addresses", c.reconcileInitialized)
	c.nodes.OnChange(c.nodeChanged)
	loop.Explainer(c.nodes, c.explain)
}

// nodeChanged ignores a kubelet's reports, each of which would otherwise cost a call while a node cannot be initialized.
func (c *controller) nodeChanged(old, current *corev1.Node) {
	switch {
	case current == nil:
		c.initializations.Reset(old.Name)
		c.refreshes.Reset(old.Name)
	case !uninitialized(current):
		if old == nil || uninitialized(old) {
			c.refreshes.Add(current.Name)
		}
	case old == nil:
		c.initializations.Add(current.Name)
	case !uninitialized(old), old.Spec.ProviderID != current.Spec.ProviderID, providedIPs(old) != providedIPs(current):
		c.answers.Forget(current)
		c.initializations.Reset(current.Name)
	}
}

func (c *controller) reconcileNew(p *loop.Pass, name string) error {
	node, exists := c.nodes.Get("", name)
	if !exists || !uninitialized(node) || c.Provider.Instances == nil {
		return nil
	}
	err := c.initialize(p, node)
	if err != nil && !loop.Routine(err) {
		provider.BackOff(p)
		c.nodes.Warn(p, node, "FailedToInitializeNode", "The node keeps the taint %s: %s",
			cloudapi.TaintExternalCloudProvider, provider.Brief(err))
	}
	return err
}

func (c *controller) initialize(p *loop.Pass, node *corev1.Node) (err error) {
	instance, answered := c.answers.Forget(node)
	if !answered {
		instance, err = c.Provider.Instances.Metadata(p, node)
		if err != nil {
			return fmt.Errorf("asking the cloud about its instance: %w", err)
		}
	}
	// The addresses come first, so that the first pods find them.
	node, err = c.setAddresses(p, node, instance.NodeAddresses)
	if err == nil {
		err = c.finish(p, node, instance)
	}
	if loop.Routine(err) {
		c.answers.Set(node, instance)
	}
	return err
}

// finish sets the provider ID and the labels, and removes the taint, all in one write.
func (c *controller) finish(p *loop.Pass, node *corev1.Node, instance *cloudprovider.InstanceMetadata) error {
	spec := loop.Fields{"taints": provider.TaintsWithout(node, cloudapi.TaintExternalCloudProvider)}
	if node.Spec.ProviderID == "" {
		spec["providerID"] = instance.ProviderID
	}
	c.refreshedAt.Set(node, p.Now())
	fields := loop.Fields{"metadata": loop.Fields{"labels": labelsFor(node, instance)}, "spec": spec}
	if _, err := c.nodes.Patch(p, node, loop.Patch{Fields: fields, IfUnchanged: true}); err != nil {
		return fmt.Errorf("writing its provider ID and labels: %w", err)
	}
	c.nodes.Event(p, node, "Synced", "The node has been initialized from its instance")
	return nil
}

func (c *controller) reconcileInitialized(p *loop.Pass, name string) error {
	node, exists := c.nodes.Get("", name)
	if !exists || uninitialized(node) || c.Provider.Instances == nil {
		return nil
	}
	if last, known := c.refreshedAt.Get(node); known && p.Now().Before(last.Add(c.RefreshPeriod)) {
		p.WakeAt(last.Add(c.RefreshPeriod))
		return nil
	}
	c.nodes.About(p, node)
	if err := c.refresh(p, node); err != nil {
		p.BackOff(c.RefreshPeriod, c.RefreshPeriod) // The node works with the addresses that it has, so a failure is worth no extra call.
		return err
	}
	c.refreshedAt.Set(node, p.Now())
	p.WakeAfter(c.RefreshPeriod)
	return nil
}

func (c *controller) refresh(p *loop.Pass, node *corev1.Node) error {
	if labels := outdatedStableLabels(node); len(labels) > 0 {
		if _, err := c.nodes.Patch(p, node, loop.Patch{Fields: loop.Fields{"metadata": loop.Fields{"labels": labels}}}); err != nil {
			return fmt.Errorf("copying its beta labels: %w", err)
		}
	}
	addresses, err := c.Provider.Instances.Addresses(p, node)
	if err != nil {
		return fmt.Errorf("asking the cloud for its addresses: %w", err)
	}
	if len(addresses) == 0 {
		return nil
	}
	_, err = c.setAddresses(p, node, addresses)
	return err
}

// setAddresses replaces the list whole. A strategic patch would merge two addresses of one type.
func (c *controller) setAddresses(p *loop.Pass, node *corev1.Node, fromCloud []corev1.NodeAddress) (*corev1.Node, error) {
	wanted, err := addressesFor(node, fromCloud)
	if err != nil || len(fromCloud) == 0 || sameAddresses(wanted, node.Status.Addresses) {
		return node, loop.BadInput(err)
	}
	node, err = c.nodes.Patch(p, node, loop.Patch{Subresource: "status", Fields: loop.Fields{"status": loop.Fields{"addresses": wanted}}})
	if err != nil {
		return node, fmt.Errorf("writing its addresses: %w", err)
	}
	return node, nil
}

// explain adds to the warning of a dry run, which has the cause if there is one.
func (c *controller) explain(e *loop.Explanation, node *corev1.Node) error {
	switch {
	case !uninitialized(node):
	case c.Provider.Instances == nil:
		e.Add(loop.Finding{Text: "it waits to be initialized, and the cloud provider has no instances", Stuck: true})
	default:
		e.Add(loop.Finding{Text: "it takes no pods until it has been initialized from its instance in the cloud"})
	}
	return nil
}
