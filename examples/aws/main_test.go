package main

import (
	"slices"
	"strings"
	"testing"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/minikcm/minikcm/examples/testbed"
)

const (
	web         = "services/default/web"
	webManifest = `{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: LoadBalancer, ports: [{port: 80, nodePort: 30080}]}}`
	gateway     = "0.0.0.0/0 via igw-1"
)

// TestAClustersLifeOnAWS is one story, so that it needs only one API server. A step that fails ends it.
func TestAClustersLifeOnAWS(t *testing.T) {
	f := start(t)
	f.join(t, 1)
	f.Apply(t, webManifest)
	uid, err := f.Read(t.Context(), web, "{.metadata.uid}")
	testbed.Must(t, err)
	balancer := ("a" + strings.ReplaceAll(uid, "-", ""))[:32]
	listener := balancer + " forwards 80 to 30080"
	group := "sg-k8s-elb-" + balancer

	t.Log("The plan names the node, its route and the Service, and changes nothing.")
	f.plan(t, "patch node/"+nodeName(1), "create cloudroute/"+nodeName(1), "create loadbalancer/web")

	t.Log("The node is initialized and routed.")
	stop := f.serve(t)
	f.awaitFirstNode(t)
	f.awaitAccount(t, routes, gateway, "10.244.1.0/24 via i-1")

	t.Log("The host has announced that it leads, and the provider's client has an account of its own.")
	f.awaitEvent(t, "LeaderElection", "cloud-controller-manager")
	f.Await(t, "serviceaccounts/kube-system/aws-cloud-provider", "{.metadata.name}", "aws-cloud-provider")

	t.Log("The balancer is made, with a security group that the nodes admit.")
	f.Await(t, web, "{.status.loadBalancer.ingress[*].hostname}", balancer+".elb.invalid")
	f.Await(t, web, "{.metadata.finalizers[*]}", "service.kubernetes.io/load-balancer-cleanup")
	f.awaitAccount(t, balancers, listener, balancer+" has i-1")
	f.awaitAccount(t, groups, nodeGroup, group, nodeGroup+" admits "+group)
	f.awaitEvent(t, "EnsuredLoadBalancer", "web")

	t.Log("Nodes that join get a route and a place behind the balancer.")
	f.join(t, 2)
	f.join(t, 3)
	f.awaitAccount(t, balancers, listener, balancer+" has i-1", balancer+" has i-2", balancer+" has i-3")
	f.awaitAccount(t, routes, gateway, "10.244.1.0/24 via i-1", "10.244.2.0/24 via i-2", "10.244.3.0/24 via i-3")

	t.Log("A terminated instance loses its node, its route and its place.")
	f.terminateThirdInstance(t)
	f.Await(t, "nodes//"+nodeName(3), "{.metadata.name}", testbed.Gone)
	f.awaitAccount(t, balancers, listener, balancer+" has i-1", balancer+" has i-2")
	f.awaitAccount(t, routes, gateway, "10.244.1.0/24 via i-1", "10.244.2.0/24 via i-2")

	t.Log("The plan names the balancer of a Service that is being deleted, and leaves it alone.")
	stop()
	testbed.Run(t, f.Kubectl("delete", "service/web", "--wait=false"))
	f.plan(t, "delete loadbalancer/web")

	t.Log("The next host deletes the balancer and its security group.")
	f.serve(t)
	f.Await(t, web, "{.metadata.name}", testbed.Gone)
	f.awaitAccount(t, balancers)
	f.awaitAccount(t, groups, nodeGroup)
}

// awaitFirstNode waits until the node of the instance 1 has all that AWS knows of it.
func (f fixture) awaitFirstNode(t *testing.T) {
	t.Helper()
	name := nodeName(1)
	for template, want := range map[string]string{
		`{.spec.providerID}`: "aws:///" + zone + "/i-1",
		`{.spec.taints[?(@.key=="node.cloudprovider.kubernetes.io/uninitialized")]}`: "",
		`{.metadata.labels.node\.kubernetes\.io/instance-type}`:                      "m5.large",
		`{.metadata.labels.topology\.kubernetes\.io/region}`:                         region,
		`{.metadata.labels.topology\.kubernetes\.io/zone}`:                           zone,
		`{.metadata.labels.topology\.k8s\.aws/zone-id}`:                              zoneID,
		`{.status.addresses[*].type}`:                                                "InternalIP ExternalIP InternalDNS Hostname",
		`{.status.addresses[*].address}`:                                             "192.0.2.1 198.51.100.1 " + name + " " + name,
		`{.status.conditions[?(@.type=="NetworkUnavailable")].reason}`:               "RouteCreated",
	} {
		f.Await(t, "nodes//"+name, template, want)
	}
}

// terminateThirdInstance does what AWS and a kubelet do when an instance is shut down for good.
func (f fixture) terminateThirdInstance(t *testing.T) {
	t.Helper()
	testbed.Must(t, f.account.edit(func(r *resources) error {
		r.Instances["i-3"].State.Name = ec2types.InstanceStateNameTerminated
		route := r.Routes["10.244.3.0/24"]
		route.State = ec2types.RouteStateBlackhole
		r.Routes["10.244.3.0/24"] = route
		return nil
	}))
	// No node lifecycle loop runs here, so the test marks the node unreachable.
	const unreachable = `{"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}`
	testbed.Run(t, f.Kubectl("patch", "node", nodeName(3), "--subresource=status", "--patch="+unreachable))
}

// plan runs the command plan while no host runs. It must find changes, print each wanted text, and only read from AWS.
func (f fixture) plan(t *testing.T, want ...string) {
	t.Helper()
	before, err := f.account.load()
	testbed.Must(t, err)
	cmd := f.command(t, "plan", "--kubeconfig="+f.Kubeconfig)
	out, err := cmd.CombinedOutput()
	t.Logf("%s", out)
	if cmd.ProcessState.ExitCode() != 2 {
		t.Fatalf("plan ended with the error %v, want the exit status 2 for changes", err)
	}
	for _, text := range want {
		if !strings.Contains(string(out), text) {
			t.Errorf("the plan lacks %q", text)
		}
	}
	after, err := f.account.load()
	testbed.Must(t, err)
	calls := after.Calls[len(before.Calls):]
	changes := func(call string) bool { return !strings.HasPrefix(call, "Describe") }
	if len(calls) == 0 || slices.ContainsFunc(calls, changes) {
		t.Fatalf("plan made the calls %q, want some, and only such as describe", calls)
	}
}
