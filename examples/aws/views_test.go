package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/minikcm/minikcm/examples/testbed"
)

// awaitAccount waits until a view of the account has just the wanted lines, in any order.
func (f fixture) awaitAccount(t *testing.T, view func(*resources) []string, want ...string) {
	t.Helper()
	testbed.Eventually(t, func() error {
		r, err := f.account.load()
		if err != nil {
			return err
		}
		got := slices.Sorted(slices.Values(view(r)))
		if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			return fmt.Errorf("the account has %q, want %q", got, want)
		}
		return nil
	})
}

// balancers is a view that gives each balancer's listeners and instances.
func balancers(r *resources) []string {
	var lines []string
	for name, balancer := range r.Balancers {
		for _, description := range balancer.ListenerDescriptions {
			listener := description.Listener
			lines = append(lines, fmt.Sprintf("%s forwards %d to %d", name, listener.LoadBalancerPort, *listener.InstancePort))
		}
		for _, member := range balancer.Instances {
			lines = append(lines, name+" has "+*member.InstanceId)
		}
	}
	return lines
}

// groups is a view that gives each security group, and the other groups that it admits.
func groups(r *resources) []string {
	lines := slices.Collect(maps.Keys(r.Groups))
	for id, group := range r.Groups {
		for _, source := range admitted(group) {
			lines = append(lines, id+" admits "+source)
		}
	}
	return lines
}

// routes is a view that gives each route and its target.
func routes(r *resources) []string {
	var lines []string
	for destination, route := range r.Routes {
		lines = append(lines, destination+" via "+*cmp.Or(route.InstanceId, route.GatewayId))
	}
	return lines
}
