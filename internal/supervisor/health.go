package supervisor

import (
	"errors"
	"maps"
	"net/http"
	"slices"
)

// Check is one part of the supervisor's health. Err is nil if that part is well.
type Check struct {
	Name string
	Err  error
}

// Live reports whether the process needs a restart. It asks nothing of the API server, since a restart would not bring that back.
//
// Dashboards expect upstream's check for each loop, which passes for as long as the process answers.
// Whether a loop can work is a matter for [Supervisor.Ready].
func (s *Supervisor) Live() []Check {
	checks := []Check{{Name: "ping"}}
	if s.config.Election != nil {
		election := Check{Name: "leaderElection"}
		if current := s.latest.Load(); !current.ended.Load() {
			election.Err = current.elector.Overdue()
		}
		checks = append(checks, election)
	}
	for _, spec := range s.config.Loops {
		checks = append(checks, Check{Name: spec.Name})
	}
	return checks
}

// Ready reports whether the loops work, or could if this process led. It takes each loop's locks, so it hangs if one is deadlocked.
func (s *Supervisor) Ready() []Check {
	current := s.latest.Load()
	if current.ended.Load() {
		return []Check{{Name: "manager", Err: errors.New("starting")}}
	}
	checks := []Check{{Name: "credentials", Err: current.credentialsProblem()}}
	if current.elector != nil {
		checks = append(checks, Check{Name: "leaderElection", Err: current.elector.Problem()})
	}
	problems := current.manager.Problems()
	for _, name := range slices.Sorted(maps.Keys(problems)) {
		checks = append(checks, Check{Name: name, Err: problems[name]})
	}
	return checks
}

// DebugPage returns a page that a loop serves, or nil.
func (s *Supervisor) DebugPage(loop, page string) http.Handler {
	current := s.latest.Load()
	if current.ended.Load() {
		return nil
	}
	return current.manager.DebugPage(loop, page)
}
