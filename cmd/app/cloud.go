package app

import (
	"github.com/spf13/pflag"

	"github.com/minikcm/minikcm/internal/base/version"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/options"
)

// MainForCloud is [Main] for a cloud-controller-manager. A provider calls it through the package github.com/minikcm/minikcm/cloud.
func MainForCloud(cloud *options.Cloud, providerFlags *pflag.FlagSet, extra ...loop.Spec) {
	const name, provider = version.CloudManager, " --cloud-provider aws --cloud-config cloud.conf"
	c := newRoot(options.NewForCloud(cloud, extra...), providerGroup(providerFlags)...)
	c.Use = name + " [flags]"
	c.Short = "Run the cloud loops: nodes, load balancers and routes"
	c.Example = "  " + name + provider + " --use-service-account-credentials"
	examples := map[string]string{
		"plan": " --diff" + provider, "explain": " node/worker-3" + provider, "why": " loadbalancer/web -n shop",
		"status": provider, "controllers": "", "version": "",
	}
	for _, cmd := range c.Commands() {
		cmd.Example = "  " + name + " " + cmd.Name() + examples[cmd.Name()]
	}
	runAndExit(c)
}

// MainWithCloud is [Main] with the cloud loops too. A provider calls it through the package github.com/minikcm/minikcm/cloud.
// It has no command simulate, since simulated nodes must not reach a real cloud.
func MainWithCloud(cloud *options.Cloud, providerFlags *pflag.FlagSet, extra ...loop.Spec) {
	runAndExit(newManagerCommand(options.NewWithCloud(cloud, extra...), providerGroup(providerFlags)...))
}

func providerGroup(flags *pflag.FlagSet) []options.Group {
	if !flags.HasFlags() {
		return nil
	}
	return []options.Group{{Title: "The provider's own", Flags: flags}}
}
