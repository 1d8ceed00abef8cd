package main

import (
	"fmt"
	"log"
	"os"
	"slices"
	"syscall"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/programs"
)

// The names of the figures that the floor has too.
const (
	firstRepair = "start to first repair s"
	scaleUp     = "scale to 1000 pods"
	cascade     = "cascade 1000 pods"
)

func rolloutOf(pods int) string { return fmt.Sprintf("rollout of %d pods", pods) }

// rateLimited are the steps in which upstream's default limit makes it slower and costlier. It takes them only in the first
// round, which shows that they are, since they last minutes.
var rateLimited = []string{"rollout", "bulk", "failover"}

// empty measures the managers on a cluster with nothing in it. They run together, since only their memory counts.
func (b *bench) empty(contenders []contender, rounds int) {
	managers := slices.DeleteFunc(slices.Clone(contenders), func(c contender) bool { return c.name == floorName })
	for b.round = range rounds {
		var running []*lab.Manager
		for _, c := range managers {
			running = append(running, b.StartManager(c.bin, c.flags...))
		}
		time.Sleep(15 * time.Second)
		for i, m := range running {
			b.who = managers[i]
			b.record("binary MiB", float64(must(os.Stat(b.who.bin)).Size())/(1<<20))
			b.record("empty cluster: RSS MiB", m.MemoryMiB("VmRSS"))
			b.record("empty cluster: anonymous MiB", m.MemoryMiB("RssAnon"))
			m.Kill()
		}
	}
}

// turn has one contender take the cluster over, and go through the steps.
func (b *bench) turn(steps []string) {
	if b.who.name == floorName {
		b.step("all steps", func() { b.floorTurn(steps) })
		return
	}
	whole := b.who.name != throttled || b.round == 0
	if !whole {
		steps = slices.DeleteFunc(slices.Clone(steps), func(step string) bool { return slices.Contains(rateLimited, step) })
	}
	began, servers := time.Now(), b.serversCPU()
	b.step("start", func() {
		start := func() { b.manager = b.StartManager(b.who.bin, b.who.flags...) }
		b.record(firstRepair, b.timeRepair(start).Seconds())
	})
	b.awaitQuiet()
	for _, step := range []struct {
		name string
		run  func()
	}{
		{"footprint", func() { b.footprint(began, servers) }}, {"inspect", b.inspect}, {"latency", b.latency},
		{"rollout", b.rollout}, {"bulk", b.bulk}, {"namespaces", b.namespaces},
	} {
		if slices.Contains(steps, step.name) {
			b.step(step.name, step.run)
		}
	}
	if whole {
		b.record("peak RSS MiB", b.manager.MemoryMiB("VmHWM"))
	}
	if slices.Contains(steps, "bystander") {
		b.step("bystander", b.bystander)
	}
	b.manager.Kill()
	if slices.Contains(steps, "failover") {
		b.step("failover", b.failover)
	}
}

func (b *bench) step(name string, run func()) {
	name = b.who.name + ": " + name
	log.Print(name)
	check(programs.During(os.Stderr, name, func() (err error) {
		// The panic is raised again on the caller's goroutine, where -stay can outlive it.
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("%s: %v", name, cause)
			}
		}()
		run()
		return nil
	}))
}

// footprint takes the time at which the manager was started, and the servers' CPU time then.
func (b *bench) footprint(began time.Time, servers time.Duration) {
	awaitIdle(b.manager.Process, 300*time.Millisecond)
	b.record("start-up CPU s", b.manager.CPU().Seconds())
	b.record("start-up: servers' CPU s", b.serversCPUSince(began, servers).Seconds())
	// The span is a multiple of the heartbeat, since the nodes send theirs close together.
	const span = 2 * heartbeat
	before := b.manager.CPU()
	time.Sleep(span)
	b.record("idle CPU ms/s", (b.manager.CPU()-before).Seconds()*1e3/span.Seconds())
	b.record("steady RSS MiB", b.manager.MemoryMiB("VmRSS"))
	b.record("steady anonymous MiB", b.manager.MemoryMiB("RssAnon"))
	b.keepProfile("heap", "heap?gc=1")
}

func (b *bench) latency() {
	var samples []time.Duration
	for range 40 {
		samples = append(samples, b.timeRepair(func() {}))
		time.Sleep(250 * time.Millisecond)
	}
	b.awaitQuiet()
	slices.Sort(samples)
	b.record("pod replaced p50 ms", samples[20].Seconds()*1e3)
	b.record("pod replaced p95 ms", samples[38].Seconds()*1e3)
}

// rollout restarts one team's applications, as kubectl rollout restart does.
func (b *bench) rollout() {
	deployments := b.Client.AppsV1().Deployments("team-0")
	b.cost(rolloutOf(min(b.pods-replicas, appsPerTeam*replicas)), func() {
		patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{"restartedAt":%q}}}}}`, time.Now())
		for _, d := range must(deployments.List(ctx, metav1.ListOptions{})).Items {
			must(deployments.Patch(ctx, d.Name, types.MergePatchType, patch, metav1.PatchOptions{}))
		}
		await(time.Second/2, func() bool {
			return !slices.ContainsFunc(must(deployments.List(ctx, metav1.ListOptions{})).Items, func(d appsv1.Deployment) bool {
				s := d.Status
				return s.ObservedGeneration < d.Generation || s.UpdatedReplicas != replicas || s.Replicas != replicas || s.AvailableReplicas != replicas
			})
		})
		b.awaitPods(b.pods)
	})
}

func (b *bench) bulk() {
	const ns = bulkNamespace
	b.cost(scaleUp, func() {
		install(b.Client, ns, "big", 1000)
		b.awaitPods(b.pods + 1000)
	})
	b.cost(cascade, func() {
		check(b.Client.AppsV1().Deployments(ns).Delete(ctx, "big", metav1.DeleteOptions{}))
		b.awaitPods(b.pods)
	})
	core := b.Client.CoreV1()
	check(core.Services(ns).Delete(ctx, "big", metav1.DeleteOptions{}))
	check(core.ConfigMaps(ns).Delete(ctx, "big", metav1.DeleteOptions{}))
	check(core.Secrets(ns).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
}

func (b *bench) namespaces() {
	var doomed []string
	for i := range 20 {
		doomed = append(doomed, fmt.Sprint("preview-", i))
		b.createNamespace(doomed[i])
		install(b.Client, doomed[i], "app", 2)
	}
	b.awaitPods(b.pods + 20*2)
	b.awaitQuiet()
	b.cost("delete 20 namespaces", func() {
		for _, name := range doomed {
			check(b.Client.CoreV1().Namespaces().Delete(ctx, name, metav1.DeleteOptions{}))
		}
		b.awaitGone(doomed)
	})
}

// failover stops the leader of two, politely and then by a crash, and times the gap in service.
func (b *bench) failover() {
	start := func() *lab.Manager {
		return b.StartManager(b.who.bin, append([]string{"--leader-elect=true"}, b.who.flags...)...)
	}
	_ = b.Client.CoordinationV1().Leases("kube-system").Delete(ctx, "kube-controller-manager", metav1.DeleteOptions{})
	var leader *lab.Manager
	b.timeRepair(func() { leader = start() })
	for _, stop := range []struct {
		name   string
		signal syscall.Signal
	}{{"SIGTERM", syscall.SIGTERM}, {"SIGKILL", syscall.SIGKILL}} {
		standby := start()
		awaitIdle(standby.Process, 100*time.Millisecond)
		stopped := time.Now()
		leader.Signal(stop.signal)
		if _, exited := leader.Wait(time.Minute); !exited {
			panic("the leader ignored " + stop.name)
		}
		b.timeRepair(func() {})
		b.record("failover after "+stop.name+" s", time.Since(stopped).Seconds())
		leader = standby
	}
	b.awaitPods(b.pods)
	leader.Kill()
}

// timeRepair removes one probe pod, calls then, and times the arrival of the replacement.
func (b *bench) timeRepair(then func()) time.Duration {
	took, replaced := b.timeRepairWithin(5*time.Minute, then)
	if !replaced {
		panic(b.who.name + " never replaced the pod")
	}
	return took
}

func (b *bench) timeRepairWithin(limit time.Duration, then func()) (took time.Duration, replaced bool) {
	b.awaitPods(b.pods)
	pods := b.Client.CoreV1().Pods(probe)
	victim := must(pods.List(ctx, metav1.ListOptions{Limit: 1})).Items[0].Name
	for len(b.replaced) > 0 {
		<-b.replaced
	}
	began := time.Now()
	check(pods.Delete(ctx, victim, metav1.DeleteOptions{GracePeriodSeconds: ptr.To[int64](0)}))
	then()
	select {
	case at := <-b.replaced:
		return at.Sub(began), true
	case <-time.After(limit):
		return time.Since(began), false
	}
}
