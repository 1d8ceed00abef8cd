// Package cloud is a cloud-controller-manager for any [cloudprovider.Interface]. It initializes nodes, deletes those whose
// instances are gone, and keeps the load balancers of Services and the routes of pod ranges.
//
// A provider that registers itself needs only this program:
//
//	import _ "k8s.io/cloud-provider-aws/pkg/providers/v1"
//
//	func main() { cloud.Main() }
package cloud

import (
	"io"
	"net/netip"

	"github.com/spf13/pflag"
	"k8s.io/client-go/informers"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/minikcm/minikcm/cmd/app"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/options"
)

// Main runs the command line of a cloud-controller-manager, and exits.
func Main(opts ...Option) {
	p := newProgram(opts)
	app.MainForCloud(p.hooks(), p.flags, p.extra...)
}

// MainWithControllerManager runs the command line of minikcm with the cloud loops added, and exits.
// They run if --cloud-provider names a provider, under kube-controller-manager's Lease.
func MainWithControllerManager(opts ...Option) {
	p := newProgram(opts)
	app.MainWithCloud(p.hooks(), p.flags, p.extra...)
}

// An Option changes what [Main] and [MainWithControllerManager] do.
type Option func(*program)

// Environment is what a provider is made from.
type Environment struct {
	// Name is the value of --cloud-provider.
	Name string
	// Config has the content of --cloud-config. It is nil without that flag.
	Config io.Reader
	// ClusterName and ClusterCIDRs are the values of --cluster-name and --cluster-cidr.
	ClusterName  string
	ClusterCIDRs []netip.Prefix
	// Informers is the factory that SetInformers gets too. The leader starts it.
	Informers informers.SharedInformerFactory
}

// Constructor is for a provider that does not register itself. It is called once, when the flags have been read.
// A standby calls it too, and so do plan, explain and status, so it must change nothing in the cloud.
func Constructor(construct func(Environment) (cloudprovider.Interface, error)) Option {
	return func(p *program) { p.construct = construct }
}

// Flags adds the provider's own flags to the command line.
func Flags(flags *pflag.FlagSet) Option {
	return func(p *program) { p.flags.AddFlagSet(flags) }
}

// Add runs loops of the provider's own beside the four.
func Add(specs ...loop.Spec) Option {
	return func(p *program) { p.extra = append(p.extra, specs...) }
}

func newProgram(opts []Option) *program {
	p := &program{construct: registered, flags: pflag.NewFlagSet("", pflag.ContinueOnError)}
	for _, apply := range opts {
		apply(p)
	}
	return p
}

func (p *program) hooks() *options.Cloud {
	return &options.Cloud{Controllers: p.controllers, Open: p.open}
}
