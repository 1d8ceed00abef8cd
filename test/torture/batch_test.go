package torture

import (
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/lab"
)

// A flow prepares its objects, and returns the steps that faults are aimed at.
type flow struct {
	name    string
	prepare func(*trial) (act func())
	// racy is set where the number of objects that come and go differs among clean runs.
	racy bool
	// patient is set where it needs a short grace period for nodes, which the short campaign lacks.
	patient bool
	// pivot, if set, is the write that is stalled while a watch is held.
	pivot int
}

// A run is one flow in one trial.
type run struct {
	name   string
	flow   flow
	script *script
	// clean is the run whose end state this one must reach. A clean run has none, and its objects stay.
	clean *run

	trial *trial
	acted atomic.Bool
}

// A disturbance begins once a batch is prepared, and returns what it does while the batch acts.
// The function halted waits until each run has been stopped, or has made its last write.
type disturbance func() (meanwhile func(halted func()))

func undisturbed() func(func()) { return func(func()) {} }

// play runs a batch side by side, each as a subtest of t.
func (r *rig) play(t *testing.T, batch []*run, disturb disturbance) {
	var prepared, all sync.WaitGroup
	begun, calm := make(chan struct{}), make(chan struct{})
	start, end := sync.OnceFunc(func() { close(begun) }), sync.OnceValue(func() time.Time { close(calm); return time.Now() })
	defer all.Wait()
	defer end()
	defer start()
	for _, u := range batch {
		prepared.Add(1)
		ready := sync.OnceFunc(prepared.Done)
		all.Go(func() {
			defer ready()
			defer u.acted.Store(true)
			t.Run(u.name, func(t *testing.T) {
				u.perform(t, r, func() { ready(); <-begun }, func() time.Time { <-calm; return end() })
			})
		})
	}
	prepared.Wait()
	meanwhile := disturb()
	start()
	meanwhile(func() {
		for _, u := range batch {
			// A run that is stuck fails by itself.
			_ = lab.Poll(*recovery, func() error {
				return lab.Want(u.script.struck() && u.script.quiet(0) || u.acted.Load() && u.script.quiet(lull), "writes")
			})
		}
	})
}

func (u *run) perform(t *testing.T, r *rig, awaitBatch func(), awaitCalm func() (since time.Time)) {
	defer func() {
		if t.Failed() {
			t.Logf("its writes:\n%s", strings.Join(u.script.written(), "\n"))
		}
	}()
	tr := r.newTrial(t, u.script)
	act := u.flow.prepare(tr)
	tr.awaitStill(lull)
	u.trial, tr.awaitCalm = tr, awaitCalm
	awaitBatch()
	tr.mu.Lock()
	clear(tr.changed)
	tr.mu.Unlock()
	u.script.arm(true)
	act()
	u.acted.Store(true)
	awaitCalm()

	if u.clean == nil {
		tr.awaitStill(2 * lull)
	} else {
		lab.Within(t, *recovery, "the end state is the clean run's, and the writes have stopped", u.settled)
		defer tr.retire()
	}
	u.script.arm(false)
	tr.requireNoBreach()
}

// accidents depend on the order of events: a time that only some writes carry, and a default that is stored once a claim is updated.
var accidents = regexp.MustCompile(`last-change-trigger-time|^PersistentVolumeClaim .*\.phase: Pending$`)

func (u *run) settled() error {
	u.trial.requireNoBreach()
	if err := u.trial.still(lull); err != nil {
		return err
	}
	w, births := u.trial.witness, !u.flow.racy
	return w.Portrait(u.trial.name, births).Without(accidents).Differs(w.Portrait(u.clean.trial.name, births).Without(accidents))
}

// cleanRuns plays each flow without a fault. They are not subtests, which -run could leave out.
func (r *rig) cleanRuns(t *testing.T, flows []flow) (clean []*run) {
	var all sync.WaitGroup
	for _, f := range flows {
		if u := (&run{flow: f, script: &script{}}); !f.patient || !testing.Short() {
			clean = append(clean, u)
			all.Go(func() { u.perform(t, r, func() {}, time.Now) })
		}
	}
	if all.Wait(); t.Failed() {
		t.FailNow()
	}
	return clean
}

// again is a run of the same flow, with a blow to one of its writes if at is not 0.
func (u *run) again(name string, b blow, at int) *run {
	return &run{name: name, flow: u.flow, script: &script{blow: b, at: at}, clean: u}
}
