package rig

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"sync/atomic"

	"github.com/minikcm/minikcm/test/cloud/provider"
	"github.com/minikcm/minikcm/test/cloud/testcloud"
	"github.com/minikcm/minikcm/test/lab"
)

const (
	// User is a host's own identity.
	User = "system:serviceaccount:kube-system:cloud-controller-manager"
	// ClusterCIDR is the value of --cluster-cidr.
	ClusterCIDR = "10.128.0.0/12,fd00:128::/48"

	kubeconfig = "cloud-controller-manager.conf"
)

//go:embed rbac.yaml
var rbac string

// StartCluster brings up a cluster in which a host has an identity and its rights. Like lab.Start, it panics if it cannot.
func StartCluster(apiServerFlags ...string) *lab.Cluster {
	c := lab.Start(apiServerFlags...)
	// The group puts the host's requests in the audit log.
	c.Kubeconfig(kubeconfig, c.Addr(), User, "system:serviceaccounts:kube-system")
	if out, err := c.Kubectl(rbac, "create", "--validate=false", "-f", "-"); err != nil {
		panic(fmt.Sprintf("granting the host its rights: %v\n%s", err, out))
	}
	// The authorizer learns of roles and bindings through informers.
	for _, right := range [][]string{{"list", "nodes"}, {"create", "serviceaccounts"}} {
		if err := lab.Poll(lab.Patience, func() error {
			_, err := c.Kubectl("", "auth", "can-i", right[0], right[1], "--namespace=kube-system", "--as="+User)
			return err
		}); err != nil {
			panic(fmt.Sprintf("the host may not %v: %v", right, err))
		}
	}
	return c
}

// Host is a running Program.
type Host struct {
	*lab.Manager
	Caller string // The cloud's log has it in each of this host's calls.
}

var serial atomic.Int32

// ProviderFlags writes a provider's configuration, and returns the flags that lead a program to the cloud.
func ProviderFlags(c *lab.Cluster, cloud *testcloud.Cloud, config provider.Config) []string {
	config.Port = cloud.Port()
	text, err := json.Marshal(config)
	if err != nil {
		panic(err)
	}
	path := c.Write(fmt.Sprintf("cloud-%d.json", serial.Add(1)), text)
	return []string{"--cloud-provider=" + provider.Name, "--cloud-config=" + path, "--cluster-cidr=" + ClusterCIDR}
}

// Start runs a program with leader election off. Later flags override earlier ones.
func (p Program) Start(c *lab.Cluster, cloud *testcloud.Cloud, config provider.Config, flags ...string) *Host {
	config.Caller = fmt.Sprint(p, "-", serial.Add(1))
	flags = append(ProviderFlags(c, cloud, config), flags...)
	if p == Joined {
		return &Host{Caller: config.Caller, Manager: c.StartManager(p.Path(), flags...)}
	}
	conf, port := c.Path(kubeconfig), lab.FreePort()
	process := c.Run(p.Path(), append([]string{
		"--kubeconfig=" + conf, "--authentication-kubeconfig=" + conf, "--authorization-kubeconfig=" + conf,
		"--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", port), "--webhook-secure-port=0",
		"--use-service-account-credentials=true", "--leader-elect=false",
	}, flags...)...)
	return &Host{Caller: config.Caller, Manager: &lab.Manager{Process: process, URL: fmt.Sprintf("https://127.0.0.1:%d", port)}}
}
