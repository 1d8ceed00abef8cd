// Package options turns the flags of kube-controller-manager, or of a cloud-controller-manager, into a validated configuration.
//
// Each file holds one area: a table of its flags, and the checks that need several of them or a file.
package options

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"github.com/minikcm/minikcm/controllers"
	"github.com/minikcm/minikcm/internal/base/version"
	"github.com/minikcm/minikcm/internal/serving"
	"github.com/minikcm/minikcm/internal/supervisor"
	"github.com/minikcm/minikcm/loop"
)

// Config is what the flags say.
type Config struct {
	// The supervisor's Clock and Metrics are left for the caller to set.
	supervisor.Config
	Serving serving.Config
	// Warnings are to be logged once, at start.
	Warnings []string
}

// Flags holds the values of the command line.
type Flags struct {
	program  program
	groups   []Group
	all      *pflag.FlagSet
	defaults map[string]string // by flag, in the form that its value prints
	extra    []loop.Spec

	// loops receives the flags that a loop's Config takes as they are.
	loops controllers.Config

	selection          []string
	choices            map[string]choice // by loop, once selection is resolved
	namedLoopsMustRun  bool
	workers            map[string]*int // by loop
	gates              []gate
	podEvictionTimeout time.Duration

	client   clientFlags
	election electionFlags
	serving  servingFlags
	signing  signingFlags
	identity identityFlags
	ipam     ipamFlags
	recycler recyclerFlags
	cloud    CloudSettings
	keys     keysInMemory
}

// A Group is a section of the help.
type Group struct {
	Title string
	// Note, if there is one, says enough about all of the group's flags for the help to give only their names.
	Note  string
	Flags *pflag.FlagSet
}

// Groups returns the flags in the order of the help. Parse them before calling Config.
func (f *Flags) Groups() []Group { return f.groups }

// Config checks the flags against each other and reads the files that they name.
// An error is one line that begins with a flag.
func (f *Flags) Config() (*Config, error) {
	if f.program.component == version.CloudManager && !f.cloud.named() {
		return nil, errors.New("--cloud-provider: name the provider that this program was built with")
	}
	return f.resolve(f.resolveElection, f.resolveKubeconfig, f.resolveServing, f.resolveAccess)
}

// Parse reads flags for a program that has no command line of its own to add [Flags.Groups] to.
func (f *Flags) Parse(args []string) error {
	f.all.SetOutput(io.Discard)
	if err := f.all.Parse(args); err != nil {
		return Explain(f.all, err)
	}
	if f.all.NArg() > 0 {
		return fmt.Errorf("%q is not a flag", f.all.Arg(0))
	}
	return nil
}

// Select chooses loops by the names that --controllers takes, in place of its default. If that flag was given, its items come first.
func (f *Flags) Select(names ...string) error {
	if !f.given("controllers") {
		f.selection = nil
	}
	for _, name := range names {
		items, err := splitList(name)
		if err != nil {
			return fmt.Errorf("the loop name %q: %w", name, err)
		}
		f.selection = append(f.selection, items...)
	}
	return nil
}

// ConfigFor is [Flags.Config] for loops that run with the given credentials, and with no port.
// They have no Lease unless [Flags.Campaign] was called.
// Settle is how long a namespace's deletion waits for other API servers.
// A loop that is named but lacks something, such as a key, is an error rather than a warning.
func (f *Flags) ConfigFor(config *rest.Config, settle time.Duration) (*Config, error) {
	f.loops.Namespace.Settle = settle
	f.namedLoopsMustRun = true
	f.cloud.Inspecting = true
	config = rest.CopyConfig(config)
	return f.resolve(func(cfg *Config) error {
		cfg.REST = func() (*rest.Config, error) {
			// The files are read for each session, since client-go would follow them with a goroutine that outlives the manager.
			loaded := rest.CopyConfig(config)
			return loaded, rest.LoadTLSFiles(loaded)
		}
		if f.election.embedded {
			return f.resolveElection(cfg)
		}
		return nil
	})
}

// ConfigForSimulation is [Flags.ConfigFor] with the credentials of --kubeconfig. That flag must be given:
// without it the manager would use its pod's account, and so a real cluster.
func (f *Flags) ConfigForSimulation() (*Config, error) {
	if f.all.Lookup("kubeconfig").Value.String() == "" {
		return nil, errors.New("--kubeconfig: name the file that leads to the test's API server")
	}
	f.loops.Namespace.Settle = 0
	f.namedLoopsMustRun = true
	return f.resolve(f.resolveKubeconfig)
}

// Defaults returns the names of the loops that a test gets without asking. They are those that finish deletions.
func (f *Flags) Defaults() (names []string) {
	for _, c := range f.Controllers() {
		if c.FinishesDeletions {
			names = append(names, c.Name)
		}
	}
	return names
}

type resolver = func(*Config) error

func (f *Flags) resolve(process ...resolver) (*Config, error) {
	cfg := &Config{}
	cfg.Component = f.program.component
	for _, resolve := range slices.Concat([]resolver{
		f.resolveGates, // The gates and the choices come first, because the files and values of a loop that is off are not checked.
		f.resolveChoices,
		f.resolveUnfit,
		f.resolveRetired,
		f.resolveInert,
	}, process, f.program.resolvers, []resolver{
		f.resolveClient,
		f.resolveCloud,
		f.resolveLoops, // last, because it hands each loop what the others have resolved
	}) {
		if err := resolve(cfg); err != nil {
			return nil, err
		}
	}
	cfg.Serving.Component, cfg.Serving.Settings = f.program.component, f.settings()
	cfg.Serving.Flagz, cfg.Serving.Statusz = f.gateIsOn(flagzGate), f.gateIsOn(statuszGate)
	return cfg, nil
}

// resolveUnfit refuses a value that is out of range, unless every loop that would use it is off.
func (f *Flags) resolveUnfit(cfg *Config) (err error) {
	f.all.VisitAll(func(flag *pflag.Flag) {
		v := flag.Value.(*value)
		switch {
		case v.unfit == nil:
		case slices.ContainsFunc(v.loops, f.runs):
			err = cmp.Or(err, fmt.Errorf("--%s=%w", flag.Name, v.unfit))
		default:
			cfg.warn("--%s=%v. It is ignored, since its loop is off", flag.Name, v.unfit)
		}
	})
	return err
}

// A row declares one flag. Its default is written as on the command line.
type row struct {
	name, initial string
	value         *value
	help          string
}

func (f *Flags) declare(title, note string, rows []row) {
	set := pflag.NewFlagSet(title, pflag.ContinueOnError)
	set.SortFlags = false
	for _, r := range rows {
		if r.initial != "" {
			if err := r.value.store(r.initial, false); err != nil {
				panic(fmt.Sprintf("the default of --%s: %v", r.name, err))
			}
		}
		flag := set.VarPF(r.value, r.name, "", r.help)
		flag.DefValue = r.initial
		if r.value.kind == boolean.name {
			flag.NoOptDefVal = "true"
		}
		f.defaults[r.name] = r.value.String()
	}
	f.all.AddFlagSet(set)
	f.groups = append(f.groups, Group{Title: title, Note: note, Flags: set})
}

// given reports whether a flag is on the command line.
func (f *Flags) given(name string) bool { return f.all.Lookup(name).Changed }

// differs reports whether a flag has another value than its default.
func (f *Flags) differs(name string) bool {
	return f.all.Lookup(name).Value.String() != f.defaults[name]
}

// settings gives each flag's value. Secrets are in files, bar a password in the server's URL.
func (f *Flags) settings() map[string]string {
	values := map[string]string{}
	f.all.VisitAll(func(flag *pflag.Flag) {
		values[flag.Name] = ""
		if flag.Changed || flag.DefValue != "" {
			values[flag.Name] = flag.Value.String()
		}
	})
	if master, _, err := rest.DefaultServerUrlFor(&rest.Config{Host: f.client.master}); err == nil && master.User != nil {
		values["master"] = master.Redacted()
	}
	return values
}

func (c *Config) warn(format string, args ...any) {
	c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...))
}
