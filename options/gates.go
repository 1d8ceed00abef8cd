package options

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	coordinatedElectionGate = "CoordinatedLeaderElection"
	certificateUIDGate      = "AllowParsingUserUIDFromCertAuth"
	proxyUIDGate            = "RemoteRequestHeaderUID"
)

// gateDefaults holds the gates that are honoured. All are beta, so AllBeta sets those that are not named.
var gateDefaults = map[string]bool{coordinatedElectionGate: false, certificateUIDGate: true, proxyUIDGate: true}

const allBeta = "AllBeta"

func (f *Flags) gateRows() []row {
	return []row{{"feature-gates", "", kind[gate]{"name=bool", parseGate}.listInto(&f.gates),
		"Only " + coordinatedElectionGate + ", " + certificateUIDGate + " and " + proxyUIDGate + " are honoured"}}
}

// gateIsOn goes by the last mention of a gate.
func (f *Flags) gateIsOn(name string) bool {
	for _, wanted := range []string{name, allBeta} {
		for _, g := range slices.Backward(f.gates) {
			if g.name == wanted {
				return g.on
			}
		}
	}
	return gateDefaults[name]
}

func (f *Flags) resolveGates(cfg *Config) error {
	var ignored []string
	for _, g := range f.gates {
		if _, honoured := gateDefaults[g.name]; !honoured {
			ignored = append(ignored, g.name)
		}
	}
	if len(ignored) > 0 {
		cfg.warn("--feature-gates has no effect on the loops (%s). "+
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
