package endpointslice

import (
	"fmt"
	"strings"
	"testing"

	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/minikcm/minikcm/controllers/internal/slicing"
)

func TestBalance(t *testing.T) {
	halves := shares{"a": 0.5, "b": 0.5}
	// Each letter is one endpoint's zone, and a dash is none.
	for name, c := range map[string]struct {
		zones             shares
		homes, was, hints string
		obstacle          obstacle
	}{
		"even already":             {halves, "aabb", "----", "aabb", none},
		"one is lent":              {halves, "aaab", "----", "baab", none},
		"hints in force stay":      {halves, "aaab", "aabb", "aabb", none},
		"one that was lent is due": {halves, "aaabbb", "aabb--", "aaabbb", none},
		"by CPU":                   {shares{"a": 0.75, "b": 0.25}, "aabb", "----", "aaab", none},
		"a zone without Nodes":     {halves, "aabc", "aabc", "aabb", none},
		"three cannot be halved":   {halves, "aab", "aab", "---", tooFewToShare},
		"no endpoint":              {halves, "", "", "", tooFewToShare},
		"one zone":                 {shares{"a": 1}, "aa", "--", "--", oneZone},
		"unknown capacity":         {nil, "ab", "--", "--", unknownNodes},
		"an endpoint has no zone":  {halves, "a-", "--", "--", unknownZone},
	} {
		g, stored := slicing.Group{}, &slicing.Slice{}
		for i, home := range c.homes {
			e := discoveryv1.Endpoint{Addresses: []string{fmt.Sprint(i)}, Conditions: discoveryv1.EndpointConditions{Ready: &yes}}
			if home != '-' {
				e.Zone = new(string(home))
			}
			g.Endpoints = append(g.Endpoints, slicing.Endpoint{Endpoint: e})
			e.Hints = nearby("PreferClose", strings.Trim(c.was[i:i+1], "-"), "")
			stored.Endpoints = append(stored.Endpoints, e)
		}
		found, hints := balance([]slicing.Group{g}, []*slicing.Slice{stored}, c.zones), ""
		for _, e := range g.Endpoints {
			if e.Hints == nil {
				hints += "-"
			} else {
				hints += e.Hints.ForZones[0].Name
			}
		}
		if found != c.obstacle || hints != c.hints {
			t.Errorf("%s: the hints %q and the obstacle %q", name, hints, found)
		}
	}
}
