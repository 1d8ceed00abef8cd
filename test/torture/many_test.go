package torture

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/torture/witness"
)

const (
	laps, flowsInARound = 2, 6
	// bystanderLimit is three of the dead webhook's timeouts. The bystander's rollout has eight steps,
	// and a manager whose workers wait for that webhook has to sit out a timeout, or a cut connection, for each.
	bystanderLimit = 3 * longestHang * time.Second
)

// TestManyFaults deals several faults at once to a cluster with two API servers and a hostile tenant.
// In each round some flows and a bystander's rollout run in a storm, and each also has one write struck.
func TestManyFaults(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	peer := r.AddPeer()
	m := r.start(lab.Subject(), "--leader-elect=true")
	clean := r.cleanRuns(t, append([]flow{{name: "bystander", prepare: bystanderRollout}}, flows...))
	bystander := clean[0]
	s := newStorm(m, peer, slices.Sorted(maps.Keys(byResource(clean))))
	tenant := r.newHostile()

	rounds := dealRounds(clean[1:])
	played := 0 // -run may leave out rounds.
	for round, some := range rounds {
		t.Run(fmt.Sprint(round+1), func(t *testing.T) {
			played++
			d := dice(t.Name())
			var batch []*run
			for _, u := range append([]*run{bystander}, some...) {
				batch = append(batch, u.again(u.flow.name, pick(d, loseReply, landLate), 1+d.IntN(len(u.script.written()))))
			}
			r.play(t, batch, func() func(func()) {
				if played == 1 {
					tenant.begin(t)
				}
				return func(func()) {
					defer s.rage(t.Name())()
					// A run that is stuck fails by itself.
					_ = lab.Poll(*recovery, func() error {
						return lab.Want(!slices.ContainsFunc(batch, func(u *run) bool { return !u.acted.Load() }), "a run at work")
					})
				}
			})
			countBlows(t, batch)
			lab.Eventually(t, "the hostile tenant is still at work", tenant.atWork)
		})
	}
	dealt := s.tally()
	t.Log("the storm dealt", dealt)
	for _, effect := range stormEffects {
		if dealt[effect] == 0 && played == len(rounds) {
			t.Errorf("there were no %s", effect)
		}
	}
	tenant.end()
	r.conclude()
}

// dealRounds gives each flow one round in each lap, with other neighbours each time.
func dealRounds(clean []*run) (rounds [][]*run) {
	d := dice("rounds of many faults")
	for range laps {
		var lap []*run
		for _, i := range d.Perm(len(clean)) {
			lap = append(lap, clean[i])
		}
		rounds = slices.AppendSeq(rounds, slices.Chunk(lap, flowsInARound))
	}
	return rounds
}

// bystanderRollout replaces four pods, one at a time. It must finish within bystanderLimit, whatever other tenants do.
func bystanderRollout(tr *trial) func() {
	web := tr.workload("Deployment", "web", template("web", "v1", sharedNode, ""),
		"replicas: 4, strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}")
	tr.service("web", "web")
	tr.awaitPods(4)
	tr.require(func(v view) error {
		return lab.Want(len(pods(v, serving)) >= 4, "only %d pods serve", len(pods(v, serving)))
	})
	return func() {
		began := time.Now()
		setImage(tr.t, web, "v2")
		tr.awaitWithin(bystanderLimit, "the bystander's rollout has finished", func(v view) bool {
			d := witness.Find[*appsv1.Deployment](v, "web")
			status := d.Status
			return status.ObservedGeneration == d.Generation && status.Replicas == 4 && status.UpdatedReplicas == 4 && status.AvailableReplicas == 4
		})
		tr.t.Logf("the bystander's rollout took %v", time.Since(began).Round(100*time.Millisecond))
	}
}
