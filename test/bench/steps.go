package main

import (
	"fmt"
	"log"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/programs"
)

// empty measures a manager on a cluster with nothing in it.
func (b *bench) empty() {
	m := b.StartManager(b.who.bin, b.who.flags...)
	defer m.Kill()
	time.Sleep(15 * time.Second)
	b.record("binary MiB", float64(must(os.Stat(b.who.bin)).Size())/(1<<20))
	b.record("empty cluster: RSS MiB", m.MemoryMiB("VmRSS"))
}

func (b *bench) measure(steps []string) {
	b.step("start", func() {
		start := func() { b.manager = b.StartManager(b.who.bin, b.who.flags...) }
		b.record("start to first repair s", b.timeRepair(start).Seconds())
	})
	run := map[string]func(){"footprint": b.footprint, "inspect": b.inspect, "latency": b.latency, "rollout": b.rollout, "bulk": b.bulk}
	for _, name := range allSteps {
		if run[name] != nil && slices.Contains(steps, name) {
			b.awaitQuiet()
			b.step(name, run[name])
		}
	}
	b.awaitQuiet()
	b.record("peak RSS MiB", b.manager.MemoryMiB("VmHWM"))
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
	check(programs.During(os.Stderr, name, func() error {
		run()
		return nil
	}))
}

func (b *bench) footprint() {
	time.Sleep(10 * time.Second)
	b.record("start-up CPU s", b.manager.CPU().Seconds())
	before := b.manager.CPU()
	time.Sleep(30 * time.Second)
	b.record("idle CPU ms/s", float64((b.manager.CPU()-before).Milliseconds())/30)
	b.record("steady RSS MiB", b.manager.MemoryMiB("VmRSS"))
	b.keepProfile("heap", "heap?gc=1")
}

func (b *bench) latency() {
	var samples []time.Duration
	for range 40 {
		samples = append(samples, b.timeRepair(func() {}))
		time.Sleep(250 * time.Millisecond)
	}
	slices.Sort(samples)
	b.record("pod replaced p50 ms", samples[20].Seconds()*1e3)
	b.record("pod replaced p95 ms", samples[38].Seconds()*1e3)
}

// rollout restarts one team's applications, as kubectl rollout restart does.
func (b *bench) rollout() {
	deployments := b.Client.AppsV1().Deployments("team-0")
	b.cost(fmt.Sprintf("rollout of %d pods", min(b.pods-replicas, appsPerTeam*replicas)), func() {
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
	const ns = "bulk"
	b.createNamespace(ns)
	b.cost("scale to 1000 pods", func() {
		install(b.Client, ns, "big", 1000)
		b.awaitPods(b.pods + 1000)
	})
	b.cost("cascade 1000 pods", func() {
		check(b.Client.AppsV1().Deployments(ns).Delete(ctx, "big", metav1.DeleteOptions{}))
		b.awaitPods(b.pods)
	})
	doomed := []string{ns}
	for i := range 19 {
		doomed = append(doomed, fmt.Sprint("preview-", i))
		b.createNamespace(doomed[i+1])
		install(b.Client, doomed[i+1], "app", 2)
	}
	b.awaitPods(b.pods + 19*2)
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
		time.Sleep(20 * time.Second)
		stopped := time.Now()
		leader.Signal(stop.signal)
		if _, exited := leader.Wait(time.Minute); !exited {
			panic("the leader ignored " + stop.name)
		}
		b.timeRepair(func() {})
		b.record("failover after "+stop.name+" s", time.Since(stopped).Seconds())
		leader = standby
	}
	b.awaitQuiet()
	leader.Kill()
}

// cost records how long work takes, and what the manager spent on it until it fell quiet.
func (b *bench) cost(name string, work func()) {
	began, cpu := time.Now(), b.manager.CPU()
	var profiling sync.WaitGroup
	defer profiling.Wait()
	profiling.Go(func() { b.keepProfile(name, "profile?seconds=20") })
	work()
	b.record(name+": wall s", time.Since(began).Seconds())
	b.awaitQuiet()
	b.record(name+": CPU s", (b.manager.CPU() - cpu).Seconds())
	requests := b.Requests(began)
	b.keepTally(name, requests)
	b.record(name+": requests", float64(len(requests)))
	b.record(name+": conflicts", float64(len(slices.DeleteFunc(requests, func(r lab.Request) bool { return r.ResponseStatus.Code != 409 }))))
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
