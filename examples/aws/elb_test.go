package main

import (
	"context"
	"slices"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	aws "k8s.io/cloud-provider-aws/pkg/providers/v1"
)

// fakeELB serves classic load balancers. A call that it lacks panics on the nil interface.
type fakeELB struct {
	aws.ELB
	account account
}

type elbOption = func(*elb.Options)

// callOn serves a call that names a balancer.
func (f fakeELB) callOn(call, name string, serve func(*types.LoadBalancerDescription)) error {
	return f.account.call(call, func(r *resources) error {
		balancer, exists := r.Balancers[name]
		if !exists {
			return refuse("LoadBalancerNotFound", name)
		}
		serve(balancer)
		return nil
	})
}

func (f fakeELB) CreateLoadBalancer(
	_ context.Context, in *elb.CreateLoadBalancerInput, _ ...elbOption,
) (*elb.CreateLoadBalancerOutput, error) {
	balancer := &types.LoadBalancerDescription{
		LoadBalancerName: in.LoadBalancerName,
		DNSName:          new(*in.LoadBalancerName + ".elb.invalid"),
		Subnets:          in.Subnets,
		SecurityGroups:   in.SecurityGroups,
		HealthCheck:      &types.HealthCheck{},
	}
	for _, listener := range in.Listeners {
		balancer.ListenerDescriptions = append(balancer.ListenerDescriptions, types.ListenerDescription{Listener: &listener})
	}
	return &elb.CreateLoadBalancerOutput{DNSName: balancer.DNSName}, f.account.call("CreateLoadBalancer", func(r *resources) error {
		r.Balancers[*in.LoadBalancerName] = balancer
		return nil
	})
}

func (f fakeELB) DeleteLoadBalancer(
	_ context.Context, in *elb.DeleteLoadBalancerInput, _ ...elbOption,
) (*elb.DeleteLoadBalancerOutput, error) {
	return &elb.DeleteLoadBalancerOutput{}, f.account.call("DeleteLoadBalancer", func(r *resources) error {
		delete(r.Balancers, *in.LoadBalancerName)
		return nil
	})
}

func (f fakeELB) DescribeLoadBalancers(
	_ context.Context, in *elb.DescribeLoadBalancersInput, _ ...elbOption,
) (*elb.DescribeLoadBalancersOutput, error) {
	var out elb.DescribeLoadBalancersOutput
	err := f.callOn("DescribeLoadBalancers", in.LoadBalancerNames[0], func(balancer *types.LoadBalancerDescription) {
		out.LoadBalancerDescriptions = append(out.LoadBalancerDescriptions, *balancer)
	})
	return &out, err
}

func (f fakeELB) DescribeLoadBalancerAttributes(
	context.Context, *elb.DescribeLoadBalancerAttributesInput, ...elbOption,
) (*elb.DescribeLoadBalancerAttributesOutput, error) {
	return answer(f.account, "DescribeLoadBalancerAttributes", &elb.DescribeLoadBalancerAttributesOutput{})
}

func (f fakeELB) ModifyLoadBalancerAttributes(
	context.Context, *elb.ModifyLoadBalancerAttributesInput, ...elbOption,
) (*elb.ModifyLoadBalancerAttributesOutput, error) {
	return answer(f.account, "ModifyLoadBalancerAttributes", &elb.ModifyLoadBalancerAttributesOutput{})
}

func (f fakeELB) ConfigureHealthCheck(
	_ context.Context, in *elb.ConfigureHealthCheckInput, _ ...elbOption,
) (*elb.ConfigureHealthCheckOutput, error) {
	err := f.callOn("ConfigureHealthCheck", *in.LoadBalancerName, func(balancer *types.LoadBalancerDescription) {
		balancer.HealthCheck = in.HealthCheck
	})
	return &elb.ConfigureHealthCheckOutput{}, err
}

func (f fakeELB) RegisterInstancesWithLoadBalancer(
	_ context.Context, in *elb.RegisterInstancesWithLoadBalancerInput, _ ...elbOption,
) (*elb.RegisterInstancesWithLoadBalancerOutput, error) {
	err := f.callOn("RegisterInstancesWithLoadBalancer", *in.LoadBalancerName, func(balancer *types.LoadBalancerDescription) {
		balancer.Instances = append(balancer.Instances, in.Instances...)
	})
	return &elb.RegisterInstancesWithLoadBalancerOutput{}, err
}

func (f fakeELB) DeregisterInstancesFromLoadBalancer(
	_ context.Context, in *elb.DeregisterInstancesFromLoadBalancerInput, _ ...elbOption,
) (*elb.DeregisterInstancesFromLoadBalancerOutput, error) {
	err := f.callOn("DeregisterInstancesFromLoadBalancer", *in.LoadBalancerName, func(balancer *types.LoadBalancerDescription) {
		for _, leaving := range in.Instances {
			balancer.Instances = slices.DeleteFunc(balancer.Instances, func(member types.Instance) bool {
				return *member.InstanceId == *leaving.InstanceId
			})
		}
	})
	return &elb.DeregisterInstancesFromLoadBalancerOutput{}, err
}
