package provider

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/minikcm/minikcm/loop"
)

// Instances is a provider's machines, by whichever of the two interfaces it offers.
type Instances struct {
	provider *Provider
	source   instanceSource
}

// An instanceSource is what [cloudprovider.InstancesV2] and the older interfaces have in common.
type instanceSource interface {
	metadata(context.Context, *corev1.Node) (*cloudprovider.InstanceMetadata, error)
	addresses(context.Context, *corev1.Node) ([]corev1.NodeAddress, error)
	exists(context.Context, *corev1.Node) (bool, error)
	shutDown(context.Context, *corev1.Node) (bool, error)
}

// instanceSourceOf returns nil for a provider that knows no instances.
func instanceSourceOf(cloud cloudprovider.Interface) instanceSource {
	if part, offered := cloud.InstancesV2(); offered && part != nil {
		return instancesV2{part}
	}
	if part, offered := cloud.Instances(); offered && part != nil {
		return olderInstances{cloud, part}
	}
	return nil
}

func instanceOf(node *corev1.Node) loop.Outside {
	return loop.Outside{Kind: "Instance", Key: loop.KeyOf(node)}
}

// Metadata describes a node's instance. It is never nil without an error.
func (i *Instances) Metadata(p *loop.Pass, node *corev1.Node) (*cloudprovider.InstanceMetadata, error) {
	// That the instance does not exist is an answer, which a dry run must not take for a call that has failed.
	metadata, err := read(i.provider, p, instanceOf(node), func(ctx context.Context) (*cloudprovider.InstanceMetadata, error) {
		metadata, err := i.source.metadata(ctx, node)
		if errors.Is(err, cloudprovider.InstanceNotFound) {
			return nil, nil
		}
		return metadata, err
	})
	if metadata == nil && err == nil {
		return nil, cloudprovider.InstanceNotFound
	}
	return metadata, err
}

// Addresses returns those of a node's instance, or none if that does not exist.
func (i *Instances) Addresses(p *loop.Pass, node *corev1.Node) ([]corev1.NodeAddress, error) {
	return read(i.provider, p, instanceOf(node), func(ctx context.Context) ([]corev1.NodeAddress, error) {
		addresses, err := i.source.addresses(ctx, node)
		if errors.Is(err, cloudprovider.InstanceNotFound) {
			return nil, nil
		}
		return addresses, err
	})
}

// Exists asks only whether a node's instance exists.
func (i *Instances) Exists(p *loop.Pass, node *corev1.Node) (bool, error) {
	return read(i.provider, p, instanceOf(node), func(ctx context.Context) (bool, error) { return i.source.exists(ctx, node) })
}

// A State is what the cloud says of an instance.
type State int

// The zero state is that of an instance which has not been asked about.
const (
	Unasked State = iota
	Running
	ShutDown
	Missing
)

// State asks whether a node's instance exists and, if so, whether it is shut down.
func (i *Instances) State(p *loop.Pass, node *corev1.Node) (State, error) {
	return read(i.provider, p, instanceOf(node), func(ctx context.Context) (State, error) {
		exists, err := i.source.exists(ctx, node)
		if err != nil {
			return Unasked, err
		}
		if !exists {
			return Missing, nil
		}
		shutDown, err := i.source.shutDown(ctx, node)
		switch {
		case errors.Is(err, cloudprovider.NotImplemented):
			return Running, nil
		case err != nil:
			return Unasked, err
		case shutDown:
			return ShutDown, nil
		default:
			return Running, nil
		}
	})
}

type instancesV2 struct{ cloud cloudprovider.InstancesV2 }

var errNoMetadata = errors.New("the provider has returned no metadata")

func (i instancesV2) metadata(ctx context.Context, node *corev1.Node) (*cloudprovider.InstanceMetadata, error) {
	metadata, err := i.cloud.InstanceMetadata(ctx, node)
	switch {
	case err != nil:
		return nil, err
	case metadata == nil:
		return nil, errNoMetadata
	case metadata.ProviderID == "" && node.Spec.ProviderID == "":
		return nil, errors.New("neither the node nor the provider has a provider ID")
	default:
		return metadata, nil
	}
}

func (i instancesV2) addresses(ctx context.Context, node *corev1.Node) ([]corev1.NodeAddress, error) {
	metadata, err := i.cloud.InstanceMetadata(ctx, node)
	switch {
	case err != nil:
		return nil, err
	case metadata == nil:
		return nil, errNoMetadata
	default:
		return metadata.NodeAddresses, nil
	}
}

func (i instancesV2) exists(ctx context.Context, node *corev1.Node) (bool, error) {
	return i.cloud.InstanceExists(ctx, node)
}

func (i instancesV2) shutDown(ctx context.Context, node *corev1.Node) (bool, error) {
	return i.cloud.InstanceShutdown(ctx, node)
}
