package main

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/cloud-provider-aws/pkg/providers/v1/iface"
)

// fakeEC2 serves one VPC with one public subnet. A call that it lacks panics on the nil interface.
type fakeEC2 struct {
	iface.EC2
	account account
}

type ec2Option = func(*ec2.Options)

// selected says whether a request's IDs and filters select a resource, which has the given values for each filter's name.
func selected(id string, ids []string, filters []types.Filter, values map[string][]string) bool {
	for _, filter := range filters {
		has, known := values[*filter.Name]
		if !known {
			panic("the fake EC2 lacks the filter " + *filter.Name)
		}
		if !slices.ContainsFunc(has, func(value string) bool { return slices.Contains(filter.Values, value) }) {
			return false
		}
	}
	return len(ids) == 0 || slices.Contains(ids, id)
}

func (f fakeEC2) DescribeInstances(_ context.Context, in *ec2.DescribeInstancesInput, _ ...ec2Option) ([]types.Instance, error) {
	var found []types.Instance
	err := f.account.call("DescribeInstances", func(r *resources) error {
		for id, instance := range r.Instances {
			values := map[string][]string{
				"private-dns-name":    {*instance.PrivateDnsName},
				"instance-state-name": {string(instance.State.Name)},
			}
			if selected(id, in.InstanceIds, in.Filters, values) {
				found = append(found, *instance)
			}
		}
		return nil
	})
	return found, err
}

func (f fakeEC2) DescribeInstanceTopology(
	context.Context, *ec2.DescribeInstanceTopologyInput, ...ec2Option,
) ([]types.InstanceTopology, error) {
	return answer(f.account, "DescribeInstanceTopology", []types.InstanceTopology{})
}

func (f fakeEC2) ModifyInstanceAttribute(
	context.Context, *ec2.ModifyInstanceAttributeInput, ...ec2Option,
) (*ec2.ModifyInstanceAttributeOutput, error) {
	return answer(f.account, "ModifyInstanceAttribute", &ec2.ModifyInstanceAttributeOutput{})
}

func (f fakeEC2) DescribeAvailabilityZones(
	context.Context, *ec2.DescribeAvailabilityZonesInput, ...ec2Option,
) ([]types.AvailabilityZone, error) {
	only := types.AvailabilityZone{ZoneName: new(zone), ZoneId: new(zoneID), ZoneType: new("availability-zone")}
	return answer(f.account, "DescribeAvailabilityZones", []types.AvailabilityZone{only})
}

func (f fakeEC2) DescribeSubnets(context.Context, *ec2.DescribeSubnetsInput, ...ec2Option) ([]types.Subnet, error) {
	only := types.Subnet{SubnetId: new(subnet), AvailabilityZone: new(zone), Tags: clusterTags}
	return answer(f.account, "DescribeSubnets", []types.Subnet{only})
}

func (f fakeEC2) DescribeRouteTables(context.Context, *ec2.DescribeRouteTablesInput, ...ec2Option) ([]types.RouteTable, error) {
	only := types.RouteTable{RouteTableId: new("rtb-1"), Tags: clusterTags, Associations: []types.RouteTableAssociation{{Main: new(true)}}}
	err := f.account.call("DescribeRouteTables", func(r *resources) error {
		only.Routes = slices.Collect(maps.Values(r.Routes))
		return nil
	})
	return []types.RouteTable{only}, err
}

func (f fakeEC2) CreateRoute(_ context.Context, in *ec2.CreateRouteInput, _ ...ec2Option) (*ec2.CreateRouteOutput, error) {
	return &ec2.CreateRouteOutput{}, f.account.call("CreateRoute", func(r *resources) error {
		destination := *in.DestinationCidrBlock
		if _, exists := r.Routes[destination]; exists {
			return refuse("RouteAlreadyExists", destination)
		}
		if r.Instances[*in.InstanceId].State.Name == types.InstanceStateNameTerminated {
			return refuse("InvalidInstanceID.NotFound", *in.InstanceId)
		}
		r.Routes[destination] = types.Route{DestinationCidrBlock: &destination, InstanceId: in.InstanceId, State: types.RouteStateActive}
		return nil
	})
}

func (f fakeEC2) DeleteRoute(_ context.Context, in *ec2.DeleteRouteInput, _ ...ec2Option) (*ec2.DeleteRouteOutput, error) {
	return &ec2.DeleteRouteOutput{}, f.account.call("DeleteRoute", func(r *resources) error {
		delete(r.Routes, *in.DestinationCidrBlock)
		return nil
	})
}

// admitted returns the groups from which a group's rules admit traffic.
func admitted(group *types.SecurityGroup) []string {
	var ids []string
	for _, rule := range group.IpPermissions {
		for _, pair := range rule.UserIdGroupPairs {
			ids = append(ids, *pair.GroupId)
		}
	}
	return ids
}

func (f fakeEC2) DescribeSecurityGroups(
	_ context.Context, in *ec2.DescribeSecurityGroupsInput, _ ...ec2Option,
) ([]types.SecurityGroup, error) {
	var found []types.SecurityGroup
	err := f.account.call("DescribeSecurityGroups", func(r *resources) error {
		for id, group := range r.Groups {
			values := map[string][]string{
				"group-id":               {id},
				"group-name":             {*group.GroupName},
				"vpc-id":                 {vpc},
				"ip-permission.group-id": admitted(group),
			}
			if selected(id, in.GroupIds, in.Filters, values) {
				found = append(found, *group)
			}
		}
		return nil
	})
	return found, err
}

func (f fakeEC2) CreateSecurityGroup(
	_ context.Context, in *ec2.CreateSecurityGroupInput, _ ...ec2Option,
) (*ec2.CreateSecurityGroupOutput, error) {
	id := "sg-" + *in.GroupName
	return &ec2.CreateSecurityGroupOutput{GroupId: &id}, f.account.call("CreateSecurityGroup", func(r *resources) error {
		r.Groups[id] = &types.SecurityGroup{GroupId: &id, GroupName: in.GroupName, Tags: in.TagSpecifications[0].Tags}
		return nil
	})
}

func (f fakeEC2) DeleteSecurityGroup(
	_ context.Context, in *ec2.DeleteSecurityGroupInput, _ ...ec2Option,
) (*ec2.DeleteSecurityGroupOutput, error) {
	return &ec2.DeleteSecurityGroupOutput{}, f.account.call("DeleteSecurityGroup", func(r *resources) error {
		delete(r.Groups, *in.GroupId)
		return nil
	})
}

func (f fakeEC2) AuthorizeSecurityGroupIngress(
	_ context.Context, in *ec2.AuthorizeSecurityGroupIngressInput, _ ...ec2Option,
) (*ec2.AuthorizeSecurityGroupIngressOutput, error) {
	return &ec2.AuthorizeSecurityGroupIngressOutput{}, f.account.call("AuthorizeSecurityGroupIngress", func(r *resources) error {
		group := r.Groups[*in.GroupId]
		group.IpPermissions = append(group.IpPermissions, in.IpPermissions...)
		return nil
	})
}

func (f fakeEC2) RevokeSecurityGroupIngress(
	_ context.Context, in *ec2.RevokeSecurityGroupIngressInput, _ ...ec2Option,
) (*ec2.RevokeSecurityGroupIngressOutput, error) {
	return &ec2.RevokeSecurityGroupIngressOutput{}, f.account.call("RevokeSecurityGroupIngress", func(r *resources) error {
		group := r.Groups[*in.GroupId]
		for _, revoked := range in.IpPermissions {
			group.IpPermissions = slices.DeleteFunc(group.IpPermissions, func(rule types.IpPermission) bool {
				return reflect.DeepEqual(rule, revoked)
			})
		}
		return nil
	})
}
