package options

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/minikcm/minikcm/controllers"
	"github.com/minikcm/minikcm/internal/base/spelling"
	"github.com/minikcm/minikcm/loop"
)

// These loops have files or flags of their own.
const (
	autoscalerLoop    = "horizontal-pod-autoscaler-controller"
	binderLoop        = "persistentvolume-binder-controller"
	collectorLoop     = "garbage-collector-controller"
	endpointsLoop     = "endpoints-controller"
	ipamLoop          = "node-ipam-controller"
	legacyTokenLoop   = "legacy-serviceaccount-token-cleaner-controller"
	mirroringLoop     = "endpointslice-mirroring-controller"
	namespaceLoop     = "namespace-controller"
	nodeLifecycleLoop = "node-lifecycle-controller"
	quotaLoop         = "resourcequota-controller"
	rootCALoop        = "root-ca-certificate-publisher-controller"
	signingLoop       = "certificatesigningrequest-signing-controller"
	sliceLoop         = "endpointslice-controller"
	taintEvictionLoop = "taint-eviction-controller"
	tokenLoop         = "serviceaccount-token-controller"
)

func (f *Flags) selectionRows() []row {
	return []row{
		{"controllers", "*", text.listInto(&f.selection), "Loops to run: * for the default ones, NAME to add one, -NAME to leave one out"},
		{"enable-garbage-collector", "true", boolean.into(&f.collect), "Delete objects whose owners are gone; must agree with the API server's flag"},
	}
}

// Controllers lists every name that --controllers accepts. One without a Setup has no loop behind it.
func (f *Flags) Controllers() []loop.Spec { return append(controllers.All(f.loops), f.extra...) }

func (f *Flags) resolveChoices(*Config) (err error) {
	f.choices, err = choose(f.selection, f.Controllers())
	return err
}

// runs reports whether the flags ask for a loop. It may still lack a key.
func (f *Flags) runs(name string) bool { return f.choices[name] != off && f.switchedOff(name) == "" }

// switchedOff names the flag, other than --controllers, that turns a loop off, or returns "".
func (f *Flags) switchedOff(name string) string {
	switch {
	case name == collectorLoop && !f.collect:
		return "--enable-garbage-collector is false"
	case name == ipamLoop && !f.ipam.allocate:
		return "it needs --allocate-node-cidrs"
	}
	return ""
}

// resolveLoops keeps the loops that are chosen, exist, and have what they need.
func (f *Flags) resolveLoops(cfg *Config) error {
	for _, spec := range f.Controllers() {
		chosen := f.choices[spec.Name]
		if chosen == off {
			continue
		}
		if obstacle := f.obstacle(spec); obstacle != "" {
			if chosen == onByName && f.guest != nil {
				return fmt.Errorf("%s cannot run: %s", spec.Name, obstacle)
			}
			if chosen == onByName {
				cfg.warn("--controllers names %s, which does not run: %s", spec.Name, obstacle)
			}
			continue
		}
		if workers := f.workers[spec.Name]; workers != nil && *workers > 0 {
			spec.Workers = *workers
		}
		cfg.Loops = append(cfg.Loops, spec)
	}
	if len(cfg.Loops) == 0 {
		cfg.warn("--controllers leaves no loop to run: to leave some out of the default ones, write *,-NAME")
	}
	return nil
}

// obstacle says why a loop cannot run, or returns "".
func (f *Flags) obstacle(spec loop.Spec) string {
	switch {
	case spec.Setup == nil:
		return "minikcm has no such loop"
	case f.switchedOff(spec.Name) != "":
		return f.switchedOff(spec.Name)
	case spec.Name == signingLoop && len(f.loops.CSRSigning.Signers) == 0:
		return "it needs --cluster-signing-cert-file and --cluster-signing-key-file"
	case spec.Name == tokenLoop && f.loops.TokenSecret.Key == nil:
		return "it needs --service-account-private-key-file"
	}
	return ""
}

type choice int

const (
	off choice = iota
	onByDefault
	onByName
)

// choose applies --controllers, and gives a choice for each full name. As upstream has it,
// the first mention of a loop decides, and the place of the star does not matter.
func choose(selection []string, known []loop.Spec) (map[string]choice, error) {
	fullNames, err := spellings(known)
	if err != nil {
		return nil, err
	}
	choices := map[string]choice{}
	if slices.Contains(selection, "*") {
		for _, spec := range known {
			if !spec.OffByDefault {
				choices[spec.Name] = onByDefault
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

// spellings maps each name and alias to the full name.
func spellings(known []loop.Spec) (map[string]string, error) {
	fullNames := map[string]string{}
	for _, spec := range known {
		for _, spelling := range slices.Compact([]string{spec.Name, spec.Alias}) {
			if _, taken := fullNames[spelling]; taken {
				return nil, fmt.Errorf("--controllers: two loops have the name %q", spelling)
			}
			if spelling != "" {
				fullNames[spelling] = spec.Name
			}
		}
	}
	return fullNames, nil
}

func unknownController(typed string, fullNames map[string]string) error {
	// People leave the suffix off, and should be led to the name that has it.
	meanings := maps.Clone(fullNames)
	for _, name := range fullNames {
		meanings[strings.TrimSuffix(name, "-controller")] = name
	}
	if meant, ok := spelling.Nearest(typed, slices.Sorted(maps.Keys(meanings))); ok {
		return fmt.Errorf("--controllers: unknown controller %q: did you mean %s?", typed, meanings[meant])
	}
	return fmt.Errorf(`--controllers: unknown controller %q: "minikcm controllers" lists them`, typed)
}
