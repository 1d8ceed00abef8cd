package cloud

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	cloudprovider "k8s.io/cloud-provider"

	"github.com/minikcm/minikcm/cloud/internal/fakecloud"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/options"
)

type constructor = func(Environment) (cloudprovider.Interface, error)

func working(Environment) (cloudprovider.Interface, error) { return fakecloud.New(), nil }

type untagged struct{ cloudprovider.Interface }

func (untagged) HasClusterID() bool { return false }

func saved(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "cloud.conf")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// configure resolves a command line without sending a request.
func configure(declare func(*options.Cloud, ...loop.Spec) *options.Flags, construct constructor, args ...string) (*options.Config, error) {
	flags := declare(newProgram([]Option{Constructor(construct)}).hooks())
	if err := flags.Parse(append([]string{"--master=https://127.0.0.1:1"}, args...)); err != nil {
		return nil, err
	}
	return flags.Config()
}

func TestBadInputStopsTheStart(t *testing.T) {
	const named = "--cloud-provider=fake"
	returning := func(made cloudprovider.Interface, err error) constructor {
		return func(Environment) (cloudprovider.Interface, error) { return made, err }
	}
	for want, c := range map[string]struct {
		construct constructor
		args      []string
	}{
		"--cloud-provider: name the provider":   {working, nil},
		"built without a provider of that name": {registered, []string{named}},
		"--cloud-config: open /no/such/file":    {working, []string{named, "--cloud-config=/no/such/file"}},
		"is a directory":                        {working, []string{named, "--cloud-config=" + t.TempDir()}},
		"larger than 1 MiB":                     {working, []string{named, "--cloud-config=" + saved(t, strings.Repeat("x", maxConfig+1))}},
		"cloud.conf: line 3":                    {returning(nil, errors.New("line 3")), []string{named, "--cloud-config=" + saved(t, "")}},
		"without --cloud-config: no region":     {returning(nil, errors.New("no region")), []string{named}},
		"neither a provider nor an error":       {returning(nil, nil), []string{named}},
		"give --allow-untagged-cloud":           {returning(untagged{}, nil), []string{named}},
		"panic: no region":                      {func(Environment) (cloudprovider.Interface, error) { panic("no region") }, []string{named}},
		"--cluster-cidr=10.0.0.0/33":            {working, []string{named, "--cluster-cidr=10.0.0.0/33"}},
	} {
		if _, err := configure(options.NewForCloud, c.construct, c.args...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	if _, err := configure(options.NewForCloud, returning(untagged{}, nil), named, "--allow-untagged-cloud"); err != nil {
		t.Errorf("--allow-untagged-cloud has not helped: %v", err)
	}
}

func TestTheConfigurationReachesTheProviderAsUTF8(t *testing.T) {
	for name, content := range map[string]string{"UTF-8": "a=1", "with a mark": "\xef\xbb\xbfa=1", "UTF-16": "\xff\xfea\x00=\x001\x00"} {
		var got []byte
		construct := func(env Environment) (_ cloudprovider.Interface, err error) {
			got, err = io.ReadAll(env.Config)
			return fakecloud.New(), err
		}
		_, err := configure(options.NewForCloud, construct, "--cloud-provider=fake", "--cloud-config="+saved(t, content))
		if err != nil || string(got) != "a=1" {
			t.Errorf("%s: got %q and %v", name, got, err)
		}
	}
}

func TestEachProgramHasItsLoopsLeaseAndPort(t *testing.T) {
	for _, c := range []struct {
		declare     func(*options.Cloud, ...loop.Spec) *options.Flags
		args        string
		lease       string
		port, loops int
	}{
		{options.NewForCloud, "--cloud-provider=fake", "cloud-controller-manager", 10258, 4},
		{options.NewForCloud, "--cloud-provider=fake --configure-cloud-routes=false --controllers=*,-service", "cloud-controller-manager", 10258, 2},
		{options.NewWithCloud, "--cloud-provider=fake --controllers=job,service,route,cloud-node", "kube-controller-manager", 10257, 4},
		{options.NewWithCloud, "--cloud-provider=external --controllers=job,service,route,cloud-node", "kube-controller-manager", 10257, 1},
	} {
		config, err := configure(c.declare, working, strings.Fields(c.args)...)
		if err != nil {
			t.Fatalf("%s: %v", c.args, err)
		}
		if config.Election.Name != c.lease || config.Serving.SecurePort != c.port || len(config.Loops) != c.loops {
			t.Errorf("%s: got the Lease %s, the port %d and %d loops", c.args, config.Election.Name, config.Serving.SecurePort, len(config.Loops))
		}
	}
}
