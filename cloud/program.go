package cloud

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/client-go/rest"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/minikcm/minikcm/cloud/internal/provider"
	"github.com/minikcm/minikcm/internal/base/panics"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/options"
)

// maxConfig is the size of the largest Secret, from which the configuration mostly comes.
const maxConfig = 1 << 20

// A program is a command line with a provider.
type program struct {
	construct func(Environment) (cloudprovider.Interface, error)
	flags     *pflag.FlagSet
	extra     []loop.Spec

	provider *provider.Provider // It is nil until open has succeeded.
}

var errUnknownProvider = errors.New("this program was built without a provider of that name")

// registered makes a provider that has called [cloudprovider.RegisterCloudProvider].
func registered(env Environment) (cloudprovider.Interface, error) {
	if !cloudprovider.IsCloudProvider(env.Name) {
		return nil, errUnknownProvider
	}
	return cloudprovider.GetCloudProvider(env.Name, env.Config)
}

// open makes the provider, and checks all that can be known before it is initialized.
func (p *program) open(s options.CloudSettings, config *rest.Config) (err error) {
	env := Environment{Name: s.Provider, ClusterName: s.ClusterName, ClusterCIDRs: s.ClusterCIDRs}
	if s.ConfigFile != "" {
		env.Config, err = readConfig(s.ConfigFile)
		if err != nil {
			return fmt.Errorf("--cloud-config: %w", err)
		}
	}
	env.Informers, err = provider.NewInformers(config, s.Inspecting)
	if err != nil {
		return fmt.Errorf("--kubeconfig: %w", err)
	}

	var made cloudprovider.Interface
	var tagged bool
	err = panics.Catch(func() (err error) {
		made, err = p.construct(env)
		tagged = err == nil && made != nil && made.HasClusterID()
		return err
	})
	switch {
	case errors.Is(err, errUnknownProvider):
		return fmt.Errorf("--cloud-provider=%s: %w", s.Provider, err)
	case err != nil && s.ConfigFile == "":
		return fmt.Errorf("--cloud-provider=%s: the provider does not start without --cloud-config: %w", s.Provider, err)
	case err != nil:
		return fmt.Errorf("--cloud-provider=%s: the provider does not start with --cloud-config=%s: %w", s.Provider, s.ConfigFile, err)
	case made == nil:
		return fmt.Errorf("--cloud-provider=%s: its constructor has returned neither a provider nor an error", s.Provider)
	case !tagged && !s.AllowUntagged:
		return fmt.Errorf("--cloud-provider=%s: the provider has no cluster ID, by which it tells this cluster's resources from others: "+
			"configure one, or give --allow-untagged-cloud", s.Provider)
	}
	p.provider = provider.New(made, provider.Config{ClusterName: s.ClusterName, CallTimeout: s.CallTimeout, Informers: env.Informers})
	return nil
}

// readConfig gives the provider UTF-8 without a byte order mark, however an editor has saved the file.
func readConfig(path string) (io.Reader, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxConfig+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxConfig {
		return nil, fmt.Errorf("%s is larger than 1 MiB", path)
	}
	return bytes.NewReader(text), nil
}
