package torture

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/lab"
)

var (
	duration  = flag.Duration("duration", 0, "how long the comparison goes on drawing sequences; 0 draws a fixed number")
	users     = flag.Int("users", 6, "how many sequences the comparison plays at once")
	shrinking = flag.Duration("shrink", 10*time.Minute, "how long the comparison may take to shrink one difference")
	tries     = flag.Int("tries", 3, "how often in a row a difference must show again to count, since a manager may choose among equals by chance")
	replay    = flag.String("replay", "", "a pattern of files, each with a sequence that the comparison plays in place of random ones")
	trace     = flag.String("trace", "", "a regular expression: after each action, the comparison logs a refusal by the API server and the fields of upstream's that match")
)

const (
	sequences, actionsInEach = 24, 20
	// mostTrials leaves the sequences that are under way enough of the trials' four-digit names.
	mostTrials = 9000
)

// Stalled kubelets send no heartbeats, and a busy machine sends them late. Neither is to count as a node's failure.
var alike = []string{"--node-monitor-grace-period=1h", "--horizontal-pod-autoscaler-sync-period=1s"}

var hurried = []string{"--kube-api-qps=500", "--kube-api-burst=500", "--pvclaimbinder-sync-period=2s"}

// TestCompareWithUpstream has users do the same in two clusters, and compares them after each action.
func TestCompareWithUpstream(t *testing.T) {
	t.Parallel()
	c := &comparison{reference: newStage(t), subject: newStage(t)}
	c.reference.start(lab.Upstream(), slices.Concat(alike, hurried)...)
	leader := c.subject.start(lab.Subject(), slices.Concat(alike, election)...)
	t.Run("steady", c.run)
	t.Run("swapped", func(t *testing.T) {
		done := make(chan struct{})
		go func() {
			defer close(done)
			c.run(t)
		}()
		t.Logf("%d swaps", swap(t, c.subject.rig, leader, done))
		<-done
	})
	c.subject.conclude()
}

// swap hands the cluster to upstream and back, at random moments, until done is closed.
func swap(t *testing.T, r *rig, leader manager, done <-chan struct{}) (swaps int) {
	for d := dice(t.Name()); ; swaps++ {
		next := r.start([]string{lab.Upstream(), lab.Subject()}[swaps%2], slices.Concat(alike, election, hurried)...)
		select {
		case <-done:
			next.Kill()
			return swaps
		case <-time.After(time.Duration(8+d.IntN(15)) * time.Second):
		}
		leader.Signal(pick(d, syscall.SIGTERM, syscall.SIGKILL))
		if err := lab.Poll(lab.Startup, func() error { return lab.Want(r.leader.Load() == next.gate, "no new leader") }); err != nil {
			t.Error(err)
		}
		leader = next
	}
}

// run plays each sequence as a subtest, so that it goes on after a difference.
func (c *comparison) run(t *testing.T) {
	files := lab.OK(filepath.Glob(*replay))(t)
	if *replay != "" && len(files) == 0 {
		t.Fatalf("no file matches %s", *replay)
	}
	begun, total := time.Now(), &tally{partings: map[string]int{}}
	remains := func(n int) bool {
		switch {
		case len(files) > 0:
			return n < len(files)
		case *duration > 0:
			return time.Since(begun) < *duration && c.serial.Load() < mostTrials
		default:
			return n < sequences
		}
	}
	var taken atomic.Int32
	var all sync.WaitGroup
	for range *users {
		all.Go(func() {
			for n := int(taken.Add(1)) - 1; remains(n); n = int(taken.Add(1)) - 1 {
				if len(files) > 0 {
					t.Run(filepath.Base(files[n]), func(t *testing.T) { c.check(t, load(t, files[n]), total) })
				} else {
					t.Run(fmt.Sprintf("%04d", n), func(t *testing.T) { c.check(t, draw(dice(t.Name()), actionsInEach), total) })
				}
			}
		})
	}
	all.Wait()
	t.Logf("in %v from %s: %s", time.Since(begun).Round(time.Second), begun.UTC().Format(time.DateTime), total)
}

func load(t *testing.T, file string) sequence {
	f := lab.OK(os.Open(file))(t)
	defer f.Close()
	return lab.OK(readSequence(f))(t)
}

func (c *comparison) check(t *testing.T, s sequence, total *tally) {
	o, passing := c.judge(t, s)
	total.add(o, passing)
	if o.parted {
		t.Logf("stopping after %d actions: %s", len(o.played), strings.Join(slices.Sorted(maps.Keys(o.listed)), "; "))
	}
	if o.differs() {
		t.Logf("shrinking, since %s", o)
		t.Error(c.shortest(t, o, *shrinking))
	}
}

// A tally counts each sequence once, however often it was played.
type tally struct {
	mu                                             sync.Mutex
	sequences, actions, invalid, passing, unlisted int
	partings                                       map[string]int
}

func (y *tally) add(o outcome, passing bool) {
	y.mu.Lock()
	defer y.mu.Unlock()
	y.sequences++
	y.actions += len(o.played)
	y.invalid += o.invalid
	if passing {
		y.passing++
	}
	if o.differs() {
		y.unlisted++
	}
	for why := range o.listed {
		y.partings[why]++
	}
}

func (y *tally) String() string {
	text := fmt.Sprintf("compared %d sequences and %d actions, of which the API server refused %d\n%d unlisted differences, and %d that did not recur",
		y.sequences, y.actions, y.invalid, y.unlisted, y.passing)
	for _, why := range slices.Sorted(maps.Keys(y.partings)) {
		text += fmt.Sprintf("\n%d listed: %s", y.partings[why], why)
	}
	return text
}
