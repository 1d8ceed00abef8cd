package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"github.com/minikcm/minikcm/test/cloud/provider"
	"github.com/minikcm/minikcm/test/cloud/rig"
	"github.com/minikcm/minikcm/test/lab"
)

const (
	// patience is how long a host may take over one step.
	patience = 5 * time.Minute
	// churnInterval is longer than a host's batch of node changes, so that batching cannot hide them.
	churnInterval = 3 * time.Second
)

// run is one host's way through the story.
type run struct {
	settings
	*world
	program rig.Program
	flags   []string
	host    *rig.Host
	results results
	counted int // The earlier steps have made that many calls.
}

// measure runs a host on its defaults, bar the flags given.
func measure(program rig.Program, s settings, flags ...string) results {
	ctx, cancel := context.WithCancel(context.Background())
	r := &run{settings: s, world: newWorld(ctx), program: program, flags: flags}
	defer r.stop()
	defer cancel()
	log.Printf("%s: registering %d nodes", program, s.nodes)
	inParallel(s.nodes, r.addNode)

	r.step("initialize nodes and make routes", r.initialize)
	r.step("make balancers", r.makeBalancers)
	r.step("nodes join and leave", r.joinAndLeave)
	r.step("quiet spell", func() { r.watchMemory("", s.quiet) })
	r.step("restart", r.restart)
	r.results.add(memory, "binary size", float64(must(os.Stat(program.Path())).Size())/(1<<20))
	for _, call := range r.cloud.Calls("", "") {
		r.results.add(callsByMethod, string(call.Method), 1)
	}
	return r.results
}

func (r *run) step(name string, play func()) {
	log.Printf("%s: %s", r.program, name)
	began := time.Now()
	play()
	calls := len(r.cloud.Calls("", ""))
	r.results.add(durations, name, time.Since(began).Seconds())
	r.results.add(callsByStep, name, float64(calls-r.counted))
	r.counted = calls
}

func (r *run) start() {
	r.host = r.program.Start(r.Cluster, r.cloud, provider.Config{NodeInformer: r.informer}, r.flags...)
}

func (r *run) await(done func() error) {
	err := lab.Poll(patience, func() error {
		if code, exited := r.host.Wait(100 * time.Millisecond); exited {
			panic(fmt.Sprintf("%s has exited with the status %d:\n%s", r.program, code, r.host.LogTail(20)))
		}
		return done()
	})
	if err != nil {
		panic(fmt.Sprintf("%s is not done after %v: %v\n%s", r.program, patience, err, r.host.LogTail(20)))
	}
}

func (r *run) initialize() {
	r.start()
	r.await(r.settled(0, r.nodes, 0))
}

func (r *run) makeBalancers() {
	inParallel(r.balancers, r.addService)
	r.await(r.settled(0, r.nodes, r.balancers))
}

// joinAndLeave first loses half of the leavers with their instances, for the host to delete. The others are deleted one by one.
// One node in a hundred stops reporting and keeps its instance.
func (r *run) joinAndLeave() {
	lost := r.churn / 2
	for n := range lost {
		r.cloud.RemoveInstance(nodeName(n))
		r.silence(n)
	}
	for n := range r.nodes / 100 {
		r.silence(r.nodes - 1 - n)
	}
	tick := time.Tick(churnInterval)
	for n := range r.churn {
		r.addNode(r.nodes + n)
		if n >= lost {
			r.removeNode(n)
		}
		<-tick
	}
	r.await(r.settled(r.churn, r.nodes+r.churn, r.balancers))
}

func (r *run) restart() {
	r.host.Kill()
	r.start()
	r.await(func() error {
		ensured := map[string]bool{}
		for _, call := range r.cloud.Calls(provider.EnsureBalancer, "") {
			if call.Caller == r.host.Caller {
				ensured[call.Subject] = true
			}
		}
		return lab.Want(len(ensured) == r.balancers, "%d balancers ensured", len(ensured))
	})
	r.watchMemory(" after a restart", r.quiet/2)
	r.await(r.settled(r.churn, r.nodes+r.churn, r.balancers))
}

// watchMemory lets a spell pass in which kubelets report, and takes the median of its second half as the steady state.
func (r *run) watchMemory(when string, spell time.Duration) {
	const statusPeriod, samples = 5 * time.Minute, 20
	var resident, anonymous []float64
	reported := 0
	tick := time.Tick(spell / samples)
	for i := 1; i <= samples; i++ {
		<-tick
		for due := r.nodes * i * int(spell/time.Millisecond) / samples / int(statusPeriod/time.Millisecond); reported < due; reported++ {
			r.reportStatus(r.churn + reported%r.nodes)
		}
		resident = append(resident, r.host.MemoryMiB("VmRSS"))
		anonymous = append(anonymous, r.host.MemoryMiB("RssAnon"))
	}
	r.results.add(memory, "steady RSS"+when, median(resident[samples/2:]))
	r.results.add(memory, "anonymous"+when, median(anonymous[samples/2:]))
	r.results.add(memory, "peak RSS"+when, r.host.MemoryMiB("VmHWM"))
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
