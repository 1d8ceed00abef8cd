package main

import (
	"bytes"
	"math"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/minikcm/minikcm/test/lab"
)

// cost records how long work takes, and what the manager and the servers spent on it until the manager fell quiet.
func (b *bench) cost(name string, work func()) {
	instructions := countInstructions(b.manager.PID())
	began, cpu, servers := time.Now(), b.manager.CPU(), b.serversCPU()
	var profiling sync.WaitGroup
	defer profiling.Wait()
	profiling.Go(func() { b.keepProfile(name, "profile?seconds=15") })
	work()
	b.record(name+": wall s", time.Since(began).Seconds())
	b.awaitQuiet()
	b.record(name+": CPU s", (b.manager.CPU() - cpu).Seconds())
	b.record(name+": instructions, millions", instructions()/1e6)
	b.record(name+": servers' CPU s", b.serversCPUSince(began, servers).Seconds())
	requests := b.Requests(began)
	b.keepTally(name, requests)
	b.record(name+": requests", float64(len(requests)))
	conflicts := slices.DeleteFunc(requests, func(r lab.Request) bool { return r.ResponseStatus.Code != 409 })
	b.record(name+": conflicts", float64(len(conflicts)))
}

// serversCPU is what the API server and etcd have used so far.
func (b *bench) serversCPU() time.Duration { return b.APIServer.CPU() + b.Store().CPU() }

// serversCPUSince leaves out what the servers would have used without a manager.
func (b *bench) serversCPUSince(began time.Time, before time.Duration) time.Duration {
	return b.serversCPU() - before - time.Duration(b.background*float64(time.Since(began)))
}

// measureBackground notes how busy the nodes' heartbeats alone keep the servers. No manager may be running.
func (b *bench) measureBackground() {
	before := b.serversCPU()
	time.Sleep(heartbeat)
	b.background = float64(b.serversCPU()-before) / float64(heartbeat)
}

// hasCounters is false without perf, and on most virtual machines.
var hasCounters = sync.OnceValue(func() bool {
	out, err := exec.Command("perf", "stat", "-x,", "-e", "instructions", "true").CombinedOutput()
	return err == nil && !math.IsNaN(perfCount(string(out)))
})

// countInstructions returns a function that ends the count, and gives NaN if the machine cannot count.
func countInstructions(pid int) (end func() float64) {
	if !hasCounters() {
		return math.NaN
	}
	var out bytes.Buffer
	perf := exec.Command("perf", "stat", "-x,", "-e", "instructions", "-p", strconv.Itoa(pid))
	perf.Stderr = &out
	check(perf.Start())
	return func() float64 {
		check(perf.Process.Signal(os.Interrupt))
		_ = perf.Wait() // It ends with the status of the signal.
		return perfCount(out.String())
	}
}

// perfCount reads the first column of perf's output.
func perfCount(out string) float64 {
	first, _, _ := strings.Cut(strings.TrimSpace(out), ",")
	count, err := strconv.ParseFloat(first, 64)
	if err != nil {
		return math.NaN()
	}
	return count
}
