package options

import (
	"slices"

	"github.com/spf13/pflag"

	"github.com/minikcm/minikcm/controllers"
	"github.com/minikcm/minikcm/internal/base/version"
	"github.com/minikcm/minikcm/loop"
)

// A program is what differs between a controller manager and a cloud-controller-manager.
// It is made of functions, so that the linker can leave the built-in loops out of the latter.
type program struct {
	// component names the Lease and the user agent too.
	component, port string
	builtIn         func(controllers.Config) []controllers.Controller
	cloud           *Cloud // It is nil for a program without the cloud loops.
	inert           func() []row
	// resolvers check the flags of the built-in loops.
	resolvers []resolver
	// anew returns the same flags with their defaults.
	anew func() *Flags
}

// New declares every flag but those of logging, which belong to the process.
// The extra loops join the built-in ones.
func New(extra ...loop.Spec) *Flags { return NewWithCloud(nil, extra...) }

// NewWithCloud is [New] for a manager that has the cloud loops too, unless cloud is nil.
func NewWithCloud(cloud *Cloud, extra ...loop.Spec) *Flags {
	f := newFlags(extra)
	f.program = program{
		component: version.Manager, port: "10257", builtIn: controllers.All, cloud: cloud,
		resolvers: []resolver{f.resolveIPAM, f.resolveSigning, f.resolveIdentity, f.resolveNodes, f.resolveRecyclers},
		anew:      func() *Flags { return NewWithCloud(cloud, extra...) },
		inert: func() []row {
			if cloud != nil {
				return slices.Concat(migrationRows(), inertStorageRows())
			}
			return slices.Concat(absentCloudRows(), migrationRows(), inertStorageRows())
		},
	}
	f.declareProcess(append(f.selectionRows(), f.collectorRows()...))
	f.declare("Nodes", "", f.nodeRows())
	f.declare("Pod ranges", "", f.ipamRows())
	f.declare("Endpoints", "", f.endpointRows())
	f.declare("Certificate signing", "", f.signingRows())
	f.declare("Service accounts", "", f.identityRows())
	f.declare("Clean-up and quota", "", f.cleanupRows())
	f.declare("Autoscaling", "", f.autoscalingRows())
	f.declare("Storage", "", f.storageRows())
	if cloud != nil {
		f.declare("Cloud", "", f.cloudRows())
	}
	f.declare("Workers", "Each sets how many objects one loop works on at once, in place of the loop's own number.", f.workerRows())
	f.declareLeftovers()
	return f
}

// NewForCloud declares the flags of a cloud-controller-manager, which has the cloud loops and the extra ones alone.
func NewForCloud(cloud *Cloud, extra ...loop.Spec) *Flags {
	f := newFlags(extra)
	f.program = program{
		component: version.CloudManager, port: "10258", cloud: cloud,
		builtIn: func(controllers.Config) []controllers.Controller { return nil },
		anew:    func() *Flags { return NewForCloud(cloud, extra...) },
		inert:   func() []row { return slices.Concat(migrationRows(), cloudHostRows()) },
	}
	f.declareProcess(f.selectionRows())
	f.declare("Cloud", "", append(f.cloudRows(), f.borrowedRows()...))
	f.declareLeftovers()
	return f
}

func newFlags(extra []loop.Spec) *Flags {
	return &Flags{all: pflag.NewFlagSet("", pflag.ContinueOnError), defaults: map[string]string{}, extra: extra}
}

func (f *Flags) declareProcess(choice []row) {
	f.declare("API server", "", f.clientRows())
	f.declare(choiceGroup, "", choice)
	f.declare("Feature gates", "", f.gateRows())
	f.declare("Leader election", "", f.electionRows())
	f.declare("Secure port", "", f.servingRows())
	f.declare("Authentication and authorization", "", f.accessRows())
}

func (f *Flags) declareLeftovers() {
	f.declare("Older releases", "These are accepted, with a warning that names the replacement.", f.retiredRows())
	f.declare("No effect", "These are accepted. Most draw a warning if the value is not the default.", f.inertRows())
}
