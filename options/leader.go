package options

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/minikcm/minikcm/internal/base/version"
	"github.com/minikcm/minikcm/loop"
)

// The groups of flags that say nothing about what a running loop decides. The pod ranges only switch their own loop on.
// A cloud provider is never taken over from the leader, since it would be made without its configuration.
var untuned = []string{
	"API server", choiceGroup, "Leader election", "Secure port", "Authentication and authorization", "Pod ranges",
	"Cloud", "Workers", "Older releases", "No effect",
}

const choiceGroup = "Choice of loops"

// describe returns what a leader tells plan, explain and status about itself, on its Lease. No path and no credential is in it.
func (f *Flags) describe() string {
	flags := append(f.givenIn(func(group string) bool { return group == choiceGroup }), f.Tuning()...)
	encoded, _ := json.Marshal(map[string]any{"version": version.Number, "flags": flags}) // Strings can always be encoded.
	return string(encoded)
}

// Tuning returns those of the given flags that bear on what the loops decide, as they would be typed.
func (f *Flags) Tuning() []string {
	return f.givenIn(func(group string) bool { return !slices.Contains(untuned, group) })
}

func (f *Flags) givenIn(wanted func(group string) bool) (args []string) {
	for _, group := range f.groups {
		group.Flags.VisitAll(func(flag *pflag.Flag) {
			if v := flag.Value.(*value); wanted(group.Title) && flag.Changed && v.kind != path.name && v.unfit == nil {
				args = append(args, "--"+flag.Name+"="+v.String())
			}
		})
	}
	return args
}

// Lease returns the Lease that the flags name, and whether the manager holds one at all.
func (f *Flags) Lease() (key loop.Key, elects bool) {
	return loop.Key{Namespace: f.election.lease.Namespace, Name: f.election.lease.Name}, f.election.enabled
}

// Follow takes over the [Flags.Tuning] of another manager's command line, unless this one has any of its own.
// It returns the loops that the other does not run. It skips flags that it does not know, and changes nothing after an error.
func (f *Flags) Follow(args []string) (idle []string, err error) {
	other := f.program.anew()
	other.all.ParseErrorsAllowlist.UnknownFlags = true
	other.all.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.ReplaceAll(name, "_", "-"))
	})
	other.all.Usage = func() {}
	if err := errors.Join(other.all.Parse(args), other.resolveGates(&Config{}), other.resolveChoices(nil)); err != nil {
		return nil, err
	}
	for _, c := range other.Controllers() {
		if !other.runs(c.Name) {
			idle = append(idle, c.Name)
		}
	}
	if len(f.Tuning()) > 0 {
		return idle, nil
	}
	return idle, f.Parse(other.Tuning())
}

// Omissions says which of the default loops these flags leave out, and which gates change what the others do.
// Call it after [Flags.ConfigFor].
func (f *Flags) Omissions() (lines []string) {
	var unchosen, gates []string
	for _, c := range f.Controllers() {
		switch {
		case c.Setup == nil:
		case f.choices[c.Name] == off && !c.OffByDefault:
			unchosen = append(unchosen, strings.TrimSuffix(c.Name, "-controller"))
		case f.choices[c.Name] != off && c.Obstacle() != "":
			lines = append(lines, fmt.Sprintf("%s is left out: %s", c.Name, c.Obstacle()))
		}
	}
	if len(unchosen) > 0 {
		lines = append(lines, fmt.Sprintf("--controllers leaves out %d of the default loops: %s",
			len(unchosen), strings.Join(unchosen, ", ")))
	}
	for _, name := range slices.Sorted(maps.Keys(f.loops.Gates)) {
		gates = append(gates, gate{string(name), f.loops.Gates[name]}.String())
	}
	if len(gates) > 0 {
		lines = append(lines, "these feature gates bear on the loops: "+strings.Join(gates, ", "))
	}
	return lines
}
