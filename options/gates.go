package options

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/minikcm/minikcm/controllers/gates"
)

// These gates bear on the process. All are beta.
const (
	coordinatedElectionGate = "CoordinatedLeaderElection"
	certificateUIDGate      = "AllowParsingUserUIDFromCertAuth"
	proxyUIDGate            = "RemoteRequestHeaderUID"
	flagzGate               = "ComponentFlagz"
	statuszGate             = "ComponentStatusz"
)

var gateDefaults = map[string]bool{
	coordinatedElectionGate: false, certificateUIDGate: true, proxyUIDGate: true, flagzGate: true, statuszGate: true,
}

// servingRotationGate is on by default, and installers still turn it on. Kubelets' serving certificates are always signed.
const servingRotationGate = "RotateKubeletServerCertificate"

const allAlpha, allBeta = "AllAlpha", "AllBeta"

func (f *Flags) gateRows() []row {
	return []row{{"feature-gates", "", kind[gate]{"name=bool", parseGate}.listInto(&f.gates),
		"Features to turn off or on; the loops otherwise follow what the API server serves"}}
}

// lastMention returns the setting of the first of some names that is mentioned at all.
func (f *Flags) lastMention(names ...string) (on, mentioned bool) {
	for _, name := range names {
		for _, g := range slices.Backward(f.gates) {
			if g.name == name {
				return g.on, true
			}
		}
	}
	return false, false
}

// gateIsOn is for the gates of the process.
func (f *Flags) gateIsOn(name string) bool {
	if on, mentioned := f.lastMention(name, allBeta); mentioned {
		return on
	}
	return gateDefaults[name]
}

func (f *Flags) resolveGates(cfg *Config) error {
	f.loops.Gates = gates.Settings{}
	for stage, members := range map[string][]gates.Gate{allAlpha: gates.Alpha, allBeta: gates.Beta, "": gates.Stable} {
		for _, g := range members {
			if on, mentioned := f.lastMention(string(g), stage); mentioned {
				f.loops.Gates[g] = on
			}
		}
	}

	var ignored []string
	for _, g := range f.gates {
		_, ofProcess := gateDefaults[g.name]
		_, ofLoop := f.loops.Gates[gates.Gate(g.name)]
		alreadySo := g == gate{servingRotationGate, true}
		if !ofProcess && !ofLoop && !alreadySo && g.name != allAlpha && g.name != allBeta {
			ignored = append(ignored, g.name)
		}
	}
	if len(ignored) > 0 {
		cfg.warn("--feature-gates has no effect for %s. "+
			"A field that is present is honoured, and a loop runs if its API is served", strings.Join(ignored, ", "))
	}
	return nil
}

// A gate is one item of --feature-gates.
type gate struct {
	name string
	on   bool
}

func (g gate) String() string { return fmt.Sprintf("%s=%t", g.name, g.on) }

func parseGate(s string) (gate, error) {
	name, state, _ := strings.Cut(s, "=")
	name = strings.TrimSpace(name[strings.LastIndex(name, ":")+1:]) // A component, such as "kube:", may come first.
	on, err := parseBool(strings.TrimSpace(state))
	if name == "" || strings.ContainsAny(name, `,"`) || err != nil {
		return gate{}, errors.New("each gate must be NAME=true or NAME=false")
	}
	return gate{name, on}, nil
}
