package options

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/minikcm/minikcm/controllers"
	"github.com/minikcm/minikcm/internal/base/spelling"
)

// These loops have files or flags of their own.
const (
	autoscalerLoop     = "horizontal-pod-autoscaler-controller"
	binderLoop         = "persistentvolume-binder-controller"
	cloudLifecycleLoop = "cloud-node-lifecycle-controller"
	endpointsLoop      = "endpoints-controller"
	ipamLoop           = "node-ipam-controller"
	legacyTokenLoop    = "legacy-serviceaccount-token-cleaner-controller"
	mirroringLoop      = "endpointslice-mirroring-controller"
	namespaceLoop      = "namespace-controller"
	nodeLifecycleLoop  = "node-lifecycle-controller"
	quotaLoop          = "resourcequota-controller"
	rootCALoop         = "root-ca-certificate-publisher-controller"
	routeLoop          = "node-route-controller"
	signingLoop        = "certificatesigningrequest-signing-controller"
	sliceLoop          = "endpointslice-controller"
	taintEvictionLoop  = "taint-eviction-controller"
	tokenLoop          = "serviceaccount-token-controller"
)

func (f *Flags) selectionRows() []row {
	return []row{
		{"controllers", "*", text.listInto(&f.selection), "Loops to run: * for the default ones, NAME to add one, -NAME to leave one out"},
	}
}

func (f *Flags) collectorRows() []row {
	return []row{{"enable-garbage-collector", "true", boolean.into(&f.loops.CollectGarbage),
		"Delete objects whose owners are gone; must agree with the API server's flag"}}
}

// Controllers returns a row for every name that --controllers accepts, with the settings that have been resolved so far.
func (f *Flags) Controllers() []controllers.Controller {
	added := f.cloudControllers()
	for _, spec := range f.extra {
		added = append(added, controllers.FromSpec(spec))
	}
	// A name that has no loop behind it gives way to a loop of that name.
	givesWay := func(builtIn controllers.Controller) bool {
		return builtIn.Setup == nil && slices.ContainsFunc(added, func(c controllers.Controller) bool { return c.Name == builtIn.Name })
	}
	return append(slices.DeleteFunc(f.program.builtIn(f.loops), givesWay), added...)
}

func (f *Flags) resolveChoices(*Config) (err error) {
	f.choices, err = choose(f.selection, f.Controllers())
	return err
}

// runs reports whether the flags ask for a loop. It may still lack a key.
func (f *Flags) runs(name string) bool {
	return f.choices[name] != off && slices.ContainsFunc(f.Controllers(), func(c controllers.Controller) bool {
		return c.Name == name && c.SwitchedOff == ""
	})
}

// resolveLoops keeps the loops that are chosen, exist, and have what they need.
func (f *Flags) resolveLoops(cfg *Config) error {
	for _, c := range f.Controllers() {
		chosen, obstacle := f.choices[c.Name], c.Obstacle()
		switch {
		case chosen != off && obstacle == "":
			if workers := f.workers[c.Name]; workers != nil && *workers > 0 {
				c.Workers = *workers
			}
			cfg.Loops = append(cfg.Loops, c.Spec())
		case chosen == onByName && f.namedLoopsMustRun:
			return fmt.Errorf("%s cannot run: %s", c.Name, obstacle)
		case chosen == onByName:
			cfg.warn("--controllers names %s, which does not run: %s", c.Name, obstacle)
		}
	}
	if len(cfg.Loops) == 0 {
		cfg.warn("--controllers leaves no loop to run: to leave some out of the default ones, write *,-NAME")
	}
	return nil
}

// CheckNeeds returns an error if a loop is chosen, and the one that it needs is neither chosen nor left out by name.
// It is for tests, where no other process runs the missing loop. Call it after [Flags.ConfigFor].
func (f *Flags) CheckNeeds() error {
	var errs []error
	for _, c := range f.Controllers() {
		if _, mentioned := f.choices[c.Needs]; c.Needs != "" && f.runs(c.Name) && !mentioned {
			errs = append(errs, fmt.Errorf("%s needs %s: name that too, or name -%[2]s if the test plays its part", c.Name, c.Needs))
		}
	}
	return errors.Join(errs...)
}

type choice int

const (
	off choice = iota
	onByDefault
	onByName
)

// choose applies --controllers, and gives a choice for each full name. As upstream has it,
// the first mention of a loop decides, and the place of the star does not matter.
func choose(selection []string, known []controllers.Controller) (map[string]choice, error) {
	fullNames, err := spellings(known)
	if err != nil {
		return nil, err
	}
	choices := map[string]choice{}
	if slices.Contains(selection, "*") {
		for _, c := range known {
			if !c.OffByDefault {
				choices[c.Name] = onByDefault
			}
		}
	}
	for _, item := range slices.Backward(selection) {
		typed, minus := strings.CutPrefix(item, "-")
		switch name, ok := fullNames[typed]; {
		case item == "*":
		case !ok:
			return nil, unknownController(typed, fullNames)
		case minus:
			choices[name] = off
		default:
			choices[name] = onByName
		}
	}
	return choices, nil
}

// spellings maps each name, with and without the ending -controller, and each alias to the full name.
func spellings(known []controllers.Controller) (map[string]string, error) {
	fullNames := map[string]string{}
	for _, c := range known {
		for _, spelling := range slices.Compact([]string{c.Name, c.Alias}) {
			if _, taken := fullNames[spelling]; taken {
				return nil, fmt.Errorf("--controllers: two loops have the name %q", spelling)
			}
			if spelling != "" {
				fullNames[spelling] = c.Name
			}
		}
	}
	for _, c := range known {
		short := strings.TrimSuffix(c.Name, "-controller")
		if _, taken := fullNames[short]; !taken {
			fullNames[short] = c.Name
		}
	}
	return fullNames, nil
}

func unknownController(typed string, fullNames map[string]string) error {
	if meant, ok := spelling.Nearest(typed, slices.Sorted(maps.Keys(fullNames))); ok {
		return fmt.Errorf("--controllers: unknown controller %q: did you mean %s?", typed, fullNames[meant])
	}
	return fmt.Errorf(`--controllers: unknown controller %q: "minikcm controllers" lists them`, typed)
}
