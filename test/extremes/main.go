// Extremes gives the manager the largest jobs that a cluster can hold, each at a tenth of its size and in full.
// It fails on a wrong end state, on a blown cap, and on a cost that grows faster than the job.
package main

import (
	"flag"
	"fmt"
	"math"
	"os"
	"regexp"
	"testing"
	"text/tabwriter"
	"time"

	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

var (
	memoryCap = flag.Float64("memory", 400, "the most MiB that the manager may hold")
	timeCap   = flag.Duration("time", 15*time.Minute, "the longest that one job may take")
	scale     = flag.Float64("scale", 1, "shrinks every job, for a quick look")
)

var extremes = []struct {
	name string
	size int
	run  func(*trial)
}{
	{"ChainBackground", 10_000, chain(scene.Background)},
	{"ChainForeground", 10_000, chain(scene.Foreground)},
	{"DependentsBackground", 50_000, dependents(scene.Background)},
	{"DependentsForeground", 50_000, dependents(scene.Foreground)},
	{"DependentsOrphan", 50_000, dependents(scene.Orphan)},
	{"AbsentOwners", 20_000, absentOwners},
	{"Namespace", 70_000, fullNamespace},
	{"LargePods", 100, largePods},
	{"TooLarge", 10, tooLarge},
	{"Counts", math.MaxInt32, counts},
}

// It runs as tests, so that it can use the scenarios' vocabulary. The flag -test.run picks some.
func main() {
	klog.SetLogger(klog.New(nil))
	var tests []testing.InternalTest
	for _, e := range extremes {
		tests = append(tests, testing.InternalTest{Name: e.name, F: func(t *testing.T) { atTwoSizes(t, int(float64(e.size)**scale), e.run) }})
	}
	testing.Main(regexp.MatchString, tests, nil, nil)
}

func atTwoSizes(t *testing.T, size int, run func(*trial)) {
	c := lab.Private(t)
	c.Nodes.Heartbeat = 10 * time.Second
	c.Nodes.Add("node", nil)
	c.Nodes.BindTo([]string{"node"})
	table := tabwriter.NewWriter(os.Stdout, 12, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintf(table, "%-22s\tsize\twall s\tCPU s\trequests\tpeak MiB\n", t.Name())
	var costs [2][]cost
	for i, n := range []int{max(size/10, 1), size} {
		passed := t.Run(fmt.Sprint(n), func(t *testing.T) {
			x := &trial{T: t, c: c, ns: c.BareNamespace(t), size: n}
			run(x)
			costs[i] = x.costs
		})
		for _, spent := range costs[i] {
			fmt.Fprintf(table, "  %s\t%d\t%.1f\t%.1f\t%d\t%.0f\n", spent.of, n, spent.wall.Seconds(), spent.cpu.Seconds(), spent.requests, spent.peakMiB)
		}
		if !passed {
			return
		}
	}
	for i, tenth := range costs[0] {
		if err := tenth.growsInto(costs[1][i]); err != nil {
			t.Error(err)
		}
	}
}
