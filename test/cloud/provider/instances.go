package provider

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	cloudprovider "k8s.io/cloud-provider"
)

// InformerLabel holds a node's UID as the provider's informer shows it.
const InformerLabel = "testcloud.example/uid"

func about(method Method, nameOrID string) Request {
	return Request{Method: method, Subject: strings.TrimPrefix(nameOrID, IDPrefix)}
}

func aboutNode(method Method, node *corev1.Node) Request {
	request := about(method, cmp.Or(node.Spec.ProviderID, node.Name))
	request.Nodes = []*corev1.Node{node}
	return request
}

func (p *provider) ask(ctx context.Context, request Request) (bool, error) {
	answer, err := p.call(ctx, request)
	return answer.Yes, err
}

func (p *provider) InstanceExists(ctx context.Context, node *corev1.Node) (bool, error) {
	return p.ask(ctx, aboutNode(InstanceExists, node))
}

func (p *provider) InstanceShutdown(ctx context.Context, node *corev1.Node) (bool, error) {
	return p.ask(ctx, aboutNode(InstanceShutdown, node))
}

func (p *provider) InstanceMetadata(ctx context.Context, node *corev1.Node) (*cloudprovider.InstanceMetadata, error) {
	answer, err := p.call(ctx, aboutNode(InstanceMetadata, node))
	if answer.Instance == nil || p.nodes == nil {
		return answer.Instance, err
	}
	// The provider's informer may trail the host's own.
	err = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, 10*time.Second, true, func(context.Context) (bool, error) {
		cached, missing := p.nodes.Get(node.Name)
		if missing == nil {
			answer.Instance.AdditionalLabels = map[string]string{InformerLabel: string(cached.UID)}
		}
		return missing == nil, nil
	})
	if err != nil {
		return nil, fmt.Errorf("the provider's informer does not show node %s: %w", node.Name, err)
	}
	return answer.Instance, nil
}

// describe serves the older interfaces, each of whose calls gives one part of the metadata.
func (p *provider) describe(ctx context.Context, method Method, nameOrID string) (cloudprovider.InstanceMetadata, error) {
	answer, err := p.call(ctx, about(method, nameOrID))
	if answer.Instance == nil {
		return cloudprovider.InstanceMetadata{}, err
	}
	return *answer.Instance, err
}

func (p *provider) NodeAddresses(ctx context.Context, name types.NodeName) ([]corev1.NodeAddress, error) {
	return p.NodeAddressesByProviderID(ctx, string(name))
}

func (p *provider) NodeAddressesByProviderID(ctx context.Context, id string) ([]corev1.NodeAddress, error) {
	instance, err := p.describe(ctx, NodeAddresses, id)
	return instance.NodeAddresses, err
}

func (p *provider) InstanceID(ctx context.Context, name types.NodeName) (string, error) {
	instance, err := p.describe(ctx, InstanceID, string(name))
	return strings.TrimPrefix(instance.ProviderID, IDPrefix), err
}

func (p *provider) InstanceType(ctx context.Context, name types.NodeName) (string, error) {
	return p.InstanceTypeByProviderID(ctx, string(name))
}

func (p *provider) InstanceTypeByProviderID(ctx context.Context, id string) (string, error) {
	instance, err := p.describe(ctx, InstanceType, id)
	return instance.InstanceType, err
}

func (p *provider) InstanceExistsByProviderID(ctx context.Context, id string) (bool, error) {
	return p.ask(ctx, about(InstanceExists, id))
}

func (p *provider) InstanceShutdownByProviderID(ctx context.Context, id string) (bool, error) {
	return p.ask(ctx, about(InstanceShutdown, id))
}

func (p *provider) AddSSHKeyToAllInstances(context.Context, string, []byte) error {
	return cloudprovider.NotImplemented
}

func (p *provider) CurrentNodeName(_ context.Context, hostname string) (types.NodeName, error) {
	return types.NodeName(hostname), nil
}

func (p *provider) GetZone(context.Context) (cloudprovider.Zone, error) {
	return cloudprovider.Zone{}, cloudprovider.NotImplemented
}

func (p *provider) GetZoneByNodeName(ctx context.Context, name types.NodeName) (cloudprovider.Zone, error) {
	return p.GetZoneByProviderID(ctx, string(name))
}

func (p *provider) GetZoneByProviderID(ctx context.Context, id string) (cloudprovider.Zone, error) {
	instance, err := p.describe(ctx, GetZone, id)
	return cloudprovider.Zone{FailureDomain: instance.Zone, Region: instance.Region}, err
}
