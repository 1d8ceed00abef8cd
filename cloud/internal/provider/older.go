package provider

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	cloudprovider "k8s.io/cloud-provider"
)

// olderInstances asks [cloudprovider.Instances] and [cloudprovider.Zones], which take a call for each fact.
type olderInstances struct {
	cloud     cloudprovider.Interface
	instances cloudprovider.Instances
}

// providerID is empty, with no error, if the provider does not implement such IDs.
func (o olderInstances) providerID(ctx context.Context, node *corev1.Node) (string, error) {
	if node.Spec.ProviderID != "" {
		return node.Spec.ProviderID, nil
	}
	id, err := o.instances.InstanceID(ctx, types.NodeName(node.Name))
	switch {
	case errors.Is(err, cloudprovider.NotImplemented):
		return "", nil
	case err != nil:
		return "", fmt.Errorf("finding the instance by the node's name: %w", err)
	default:
		return o.cloud.ProviderName() + "://" + id, nil
	}
}

func (o olderInstances) metadata(ctx context.Context, node *corev1.Node) (_ *cloudprovider.InstanceMetadata, err error) {
	m := &cloudprovider.InstanceMetadata{}
	m.ProviderID, err = o.providerID(ctx, node)
	if err != nil {
		return nil, err
	}
	m.NodeAddresses, err = byIDOrName(ctx, m.ProviderID, node, o.instances.NodeAddressesByProviderID, o.instances.NodeAddresses)
	if err != nil {
		return nil, fmt.Errorf("asking for the addresses: %w", err)
	}
	m.InstanceType, err = byIDOrName(ctx, m.ProviderID, node, o.instances.InstanceTypeByProviderID, o.instances.InstanceType)
	if err != nil {
		return nil, fmt.Errorf("asking for the instance type: %w", err)
	}
	if zones, offered := o.cloud.Zones(); offered && zones != nil {
		zone, err := byIDOrName(ctx, m.ProviderID, node, zones.GetZoneByProviderID, zones.GetZoneByNodeName)
		if err != nil {
			return nil, fmt.Errorf("asking for the zone: %w", err)
		}
		m.Zone, m.Region = zone.FailureDomain, zone.Region
	}
	return m, nil
}

func (o olderInstances) addresses(ctx context.Context, node *corev1.Node) ([]corev1.NodeAddress, error) {
	return byIDOrName(ctx, node.Spec.ProviderID, node, o.instances.NodeAddressesByProviderID, o.instances.NodeAddresses)
}

func (o olderInstances) exists(ctx context.Context, node *corev1.Node) (bool, error) {
	id, err := o.providerID(ctx, node)
	switch {
	case errors.Is(err, cloudprovider.InstanceNotFound):
		return false, nil
	case err != nil:
		return false, err
	case node.Spec.ProviderID == "" && id != "": // It has just been found by its name.
		return true, nil
	case id == "":
		return false, errors.New("neither the node nor the provider has a provider ID")
	default:
		return o.instances.InstanceExistsByProviderID(ctx, id)
	}
}

func (o olderInstances) shutDown(ctx context.Context, node *corev1.Node) (bool, error) {
	id, err := o.providerID(ctx, node)
	if err != nil {
		return false, err
	}
	return o.instances.InstanceShutdownByProviderID(ctx, id)
}

// byIDOrName falls back on the node's name, because many providers implement only one of each pair of methods.
func byIDOrName[T any](
	ctx context.Context, providerID string, node *corev1.Node,
	byID func(context.Context, string) (T, error), byName func(context.Context, types.NodeName) (T, error),
) (T, error) {
	if providerID == "" {
		return byName(ctx, types.NodeName(node.Name))
	}
	answer, idErr := byID(ctx, providerID)
	if idErr == nil {
		return answer, nil
	}
	answer, nameErr := byName(ctx, types.NodeName(node.Name))
	if nameErr != nil {
		return answer, fmt.Errorf("by provider ID: %w; by name: %w", idErr, nameErr)
	}
	return answer, nil
}
