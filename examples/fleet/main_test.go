package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minikcm/minikcm/examples/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m, main) }

const lease, holder = "leases/kube-system/kube-controller-manager", "{.spec.holderIdentity}"

func TestManagersFollowTheFiles(t *testing.T) {
	first, second := testbed.Start(t), testbed.Start(t)
	folder, address := t.TempDir(), testbed.Address(t)
	save := func(name, text string) {
		testbed.Must(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	kubeconfigOf := func(c *testbed.Cluster) string {
		text, err := os.ReadFile(c.Kubeconfig)
		testbed.Must(t, err)
		return string(text)
	}
	seeWork := func(c *testbed.Cluster, namespace string) {
		t.Helper()
		testbed.Run(t, c.Kubectl("create", "namespace", namespace))
		c.Await(t, "serviceaccounts/"+namespace+"/default", "{.metadata.name}", "default")
	}

	// Beside the good files lie one of a server that never answers, and one that would run a program.
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	testbed.Must(t, err)
	defer silent.Close()
	save("a-silent", strings.Replace(kubeconfig("", ""), "127.0.0.1:1", silent.Addr().String(), 1))
	mark := filepath.Join(t.TempDir(), "mark")
	plugin := fmt.Sprintf("exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: touch, args: [%q]}", mark)
	save("b-plugin", strings.Replace(kubeconfig("", ""), "token: secret", plugin, 1))
	stop := testbed.Spawn(t, testbed.Program("-listen", address, folder))

	save("tenant", kubeconfigOf(first))
	testbed.AwaitPage(t, "http://"+address+"/readyz/tenant", "")
	seeWork(first, "came")

	save("tenant", kubeconfigOf(second))
	seeWork(second, "changed")
	first.Await(t, lease, holder, "")

	save("other", kubeconfigOf(first))
	testbed.AwaitPage(t, "http://"+address+"/metrics", `leader_election_master_status{cluster="other",name="kube-controller-manager"} 1`)
	testbed.Must(t, os.Remove(filepath.Join(folder, "tenant")))
	second.Await(t, lease, holder, "")
	testbed.Eventually(t, func() error {
		page, err := testbed.Fetch("http://" + address + "/metrics")
		if strings.Contains(page, `cluster="tenant"`) {
			return errors.New("the series of the removed cluster are still served")
		}
		return err
	})
	seeWork(first, "stayed")

	for _, name := range []string{"a-silent", "b-plugin", "tenant"} {
		if _, err := testbed.Fetch("http://" + address + "/readyz/" + name); err == nil {
			t.Errorf("%s is ready", name)
		}
	}
	if _, err := os.Stat(mark); err == nil {
		t.Error("the kubeconfig's program has been run")
	}
	stop()
	first.Await(t, lease, holder, "")
}
