package provider

import (
	"context"
	"errors"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	cloudprovider "k8s.io/cloud-provider"
)

// byName is a provider that knows its one instance only by the node's name, unless idErr says otherwise.
type byName struct {
	cloudprovider.Interface
	idErr error
}

type instancesByName struct {
	cloudprovider.Instances
	idErr error
}

type zonesByID struct{ cloudprovider.Zones }

var someAddresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "10.0.0.1"}}

func (byName) ProviderName() string                           { return "old" }
func (byName) InstancesV2() (cloudprovider.InstancesV2, bool) { return nil, false }
func (byName) Zones() (cloudprovider.Zones, bool)             { return zonesByID{}, true }
func (b byName) Instances() (cloudprovider.Instances, bool) {
	return instancesByName{idErr: b.idErr}, true
}

func (i instancesByName) InstanceID(context.Context, types.NodeName) (string, error) {
	return "1", i.idErr
}

func (instancesByName) InstanceType(context.Context, types.NodeName) (string, error) {
	return "big", nil
}

func (instancesByName) NodeAddresses(context.Context, types.NodeName) ([]corev1.NodeAddress, error) {
	return someAddresses, nil
}

func (instancesByName) NodeAddressesByProviderID(context.Context, string) ([]corev1.NodeAddress, error) {
	return nil, cloudprovider.NotImplemented
}

func (instancesByName) InstanceTypeByProviderID(context.Context, string) (string, error) {
	return "", cloudprovider.NotImplemented
}

func (instancesByName) InstanceExistsByProviderID(_ context.Context, id string) (bool, error) {
	return id == "old://1", nil
}

func (zonesByID) GetZoneByProviderID(_ context.Context, id string) (cloudprovider.Zone, error) {
	return cloudprovider.Zone{FailureDomain: "zone of " + id, Region: "r"}, nil
}

func TestTheOlderInterfacesAreAskedByIDAndThenByName(t *testing.T) {
	got, err := instanceSourceOf(byName{}).metadata(t.Context(), &corev1.Node{})
	want := &cloudprovider.InstanceMetadata{
		ProviderID: "old://1", InstanceType: "big", NodeAddresses: someAddresses, Zone: "zone of old://1", Region: "r",
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v and %v, want %+v", got, err, want)
	}
}

func TestOnlyAClearAnswerMakesAnOlderInstanceMissing(t *testing.T) {
	for _, c := range []struct {
		name, providerID string
		idErr            error
		exists, fails    bool
	}{
		{name: "found by its ID", providerID: "old://1", exists: true},
		{name: "not found by its ID", providerID: "old://2"},
		{name: "found by its name", exists: true},
		{name: "not found by its name", idErr: cloudprovider.InstanceNotFound},
		{name: "the provider has no IDs", idErr: cloudprovider.NotImplemented, fails: true},
		{name: "the cloud is down", idErr: errors.New("down"), fails: true},
	} {
		node := &corev1.Node{Spec: corev1.NodeSpec{ProviderID: c.providerID}}
		if exists, err := instanceSourceOf(byName{idErr: c.idErr}).exists(t.Context(), node); exists != c.exists || (err != nil) != c.fails {
			t.Errorf("%s: got %t and %v", c.name, exists, err)
		}
	}
}
