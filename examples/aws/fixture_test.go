package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	"gopkg.in/gcfg.v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cloudprovider "k8s.io/cloud-provider"
	aws "k8s.io/cloud-provider-aws/pkg/providers/v1"
	"k8s.io/cloud-provider-aws/pkg/providers/v1/config"
	cloudapi "k8s.io/cloud-provider/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/minikcm/minikcm/cloud"
	"github.com/minikcm/minikcm/examples/testbed"
)

const (
	region    = "eu-west-1"
	zone      = region + "a"
	zoneID    = "euw1-az1"
	vpc       = "vpc-1"
	subnet    = "subnet-1"
	clusterID = "example"
	nodeGroup = "sg-nodes"

	// accountVariable tells the host where its fake account is.
	accountVariable = "AWS_EXAMPLE_ACCOUNT"

	// The provider asks the metadata service for nothing once it has a zone, a VPC, a subnet and a cluster ID.
	cloudConfig = "[Global]\nRegion=" + region + "\nZone=" + zone + "\nVPC=" + vpc + "\nSubnetID=" + subnet +
		"\nKubernetesClusterID=" + clusterID + "\n"
)

var clusterTags = []ec2types.Tag{{Key: new("kubernetes.io/cluster/" + clusterID), Value: new("owned")}}

// host is main, but for the provider's services. The registered constructor would make the real ones, so it is never called.
func host() {
	cloud.Main(cloud.Constructor(func(environment cloud.Environment) (cloudprovider.Interface, error) {
		var settings config.CloudConfig
		if err := gcfg.ReadInto(&settings, environment.Config); err != nil {
			return nil, err
		}
		return aws.NewAWSCloud(settings, account(os.Getenv(accountVariable)))
	}))
}

// fixture is a real API server with the shipped RBAC, and a fake account in which the instances 1 to 3 run.
type fixture struct {
	*testbed.Cluster
	account account
}

func start(t *testing.T) fixture {
	t.Helper()
	if skipped != nil {
		t.Skip(skipped)
	}
	// Without a default route the API server finds no address to advertise, and its Endpoints may not hold a loopback one.
	f := fixture{testbed.Start(t, "advertise-address=127.0.0.1", "endpoint-reconciler-type=none"), account(t.TempDir())}
	for _, namespace := range []string{"default", "kube-system", "kube-node-lease"} {
		f.Await(t, "namespaces//"+namespace, "{.status.phase}", "Active")
	}
	testbed.Run(t, f.Kubectl("apply", "--filename=deploy"))
	testbed.Run(t, f.Kubectl("create", "serviceaccount", "probe"))
	testbed.Run(t, f.Kubectl("create", "clusterrolebinding", "probe", "--clusterrole=system:monitoring", "--serviceaccount=default:probe"))
	testbed.Must(t, f.account.store(&resources{
		Instances: map[string]*ec2types.Instance{"i-1": instance(1), "i-2": instance(2), "i-3": instance(3)},
		Groups:    map[string]*ec2types.SecurityGroup{nodeGroup: {GroupId: new(nodeGroup), GroupName: new("nodes"), Tags: clusterTags}},
		Routes:    map[string]ec2types.Route{"0.0.0.0/0": {DestinationCidrBlock: new("0.0.0.0/0"), GatewayId: new("igw-1")}},
		Balancers: map[string]*elbtypes.LoadBalancerDescription{},
	}))
	return f
}

// nodeName is the private DNS name of an instance, by which the provider finds a node that has no provider ID yet.
func nodeName(n int) string { return fmt.Sprintf("ip-192-0-2-%d.%s.compute.internal", n, region) }

func instance(n int) *ec2types.Instance {
	return &ec2types.Instance{
		InstanceId:      new(fmt.Sprint("i-", n)),
		InstanceType:    ec2types.InstanceTypeM5Large,
		State:           &ec2types.InstanceState{Name: ec2types.InstanceStateNameRunning},
		Placement:       &ec2types.Placement{AvailabilityZone: new(zone)},
		PrivateDnsName:  new(nodeName(n)),
		PublicIpAddress: new(fmt.Sprint("198.51.100.", n)),
		NetworkInterfaces: []ec2types.InstanceNetworkInterface{{
			Status:             ec2types.NetworkInterfaceStatusInUse,
			PrivateIpAddresses: []ec2types.InstancePrivateIpAddress{{PrivateIpAddress: new(fmt.Sprint("192.0.2.", n))}},
		}},
		SecurityGroups: []ec2types.GroupIdentifier{{GroupId: new(nodeGroup)}},
		Tags:           clusterTags,
	}
}

// join registers the node of an instance as its kubelet would, and with a pod range.
func (f fixture) join(t *testing.T, n int) {
	t.Helper()
	testbed.Must(t, f.Client.Create(t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: nodeName(n)},
		Spec: corev1.NodeSpec{
			PodCIDR: fmt.Sprintf("10.244.%d.0/24", n),
			Taints:  []corev1.Taint{{Key: cloudapi.TaintExternalCloudProvider, Value: "true", Effect: corev1.TaintEffectNoSchedule}},
		},
		Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}))
}

// command returns the host's command on the fake account.
func (f fixture) command(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	cmd := testbed.Program(slices.Concat(args, []string{
		"--cloud-provider=aws", "--cloud-config=" + testbed.File(t, []byte(cloudConfig)),
		"--cluster-cidr=10.244.0.0/16", "--route-reconciliation-period=1s",
	})...)
	cmd.Env = append(cmd.Env, accountVariable+"="+string(f.account))
	return cmd
}

// serve runs the host with the shipped account's rights, and waits until it is ready. A scrape then needs the right to make reviews.
func (f fixture) serve(t *testing.T) (stop func()) {
	t.Helper()
	kubeconfig := f.KubeconfigOf(t, "kube-system", "cloud-controller-manager")
	address := testbed.Address(t)
	ip, port, _ := strings.Cut(address, ":")
	stop = testbed.Spawn(t, f.command(t, "--use-service-account-credentials", "--bind-address="+ip, "--secure-port="+port,
		"--kubeconfig="+kubeconfig, "--authentication-kubeconfig="+kubeconfig, "--authorization-kubeconfig="+kubeconfig))
	testbed.AwaitPage(t, "https://"+address+"/readyz", "ok")
	token := strings.TrimSpace(testbed.Run(t, f.Kubectl("create", "token", "probe")))
	testbed.Run(t, f.Kubectl("get", "--raw=/metrics", "--kubeconfig="+os.DevNull,
		"--server=https://"+address, "--insecure-skip-tls-verify", "--token="+token))
	return stop
}

func (f fixture) awaitEvent(t *testing.T, reason, object string) {
	t.Helper()
	testbed.Eventually(t, func() error {
		var events corev1.EventList
		err := f.Client.List(t.Context(), &events, client.MatchingFields{"reason": reason, "involvedObject.name": object})
		if err == nil && len(events.Items) == 0 {
			err = fmt.Errorf("%s has no event %s", object, reason)
		}
		return err
	})
}
