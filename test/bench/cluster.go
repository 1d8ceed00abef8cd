package main

import (
	"fmt"
	"log"
	"os"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/minikcm/minikcm/test/lab"
)

const (
	replicas      = 20
	appsPerTeam   = 25
	probe         = "probe" // the namespace whose pods are deleted to time a reaction
	bulkNamespace = "bulk"
	heartbeat     = 10 * time.Second
)

type bench struct {
	*lab.Cluster
	results
	profiles   string // a folder, or empty
	round      int
	who        contender
	manager    *lab.Manager
	background float64 // the servers' CPU time in each second, without a manager
	pods       int
	ready      atomic.Int64   // ready pods in the cluster
	total      atomic.Int64   // all pods in the cluster
	replaced   chan time.Time // a pod appeared in the probe namespace
}

// populate has one manager build the cluster, so that every contender takes over the same one.
func (b *bench) populate(pods int) {
	b.watchPods()
	m := b.StartManager(b.who.bin, b.who.flags...)
	defer m.Kill()
	b.Nodes.Heartbeat = heartbeat
	var nodes []string
	for i := range max(pods/50, 3) {
		nodes = append(nodes, fmt.Sprint("node-", i))
		b.Nodes.Add(nodes[i], map[string]string{corev1.LabelTopologyZone: fmt.Sprint("zone-", i%3)})
	}
	b.Nodes.BindTo(nodes)
	for _, name := range []string{probe, bulkNamespace, floorName} {
		b.createNamespace(name)
	}
	install(b.Client, probe, "app-0", replicas)
	for i := range pods / replicas {
		ns := fmt.Sprint("team-", i/appsPerTeam)
		if i%appsPerTeam == 0 {
			b.awaitPods((i + 1) * replicas)
			log.Printf("populating: %d of %d pods", i*replicas, pods)
			b.createNamespace(ns)
		}
		install(b.Client, ns, fmt.Sprint("app-", i%appsPerTeam), replicas)
	}
	b.pods = (pods/replicas + 1) * replicas
	b.awaitPods(b.pods)
	b.awaitQuiet()
}

func (b *bench) watchPods() {
	b.replaced = make(chan time.Time, 1024)
	count := func(obj any, sign int64) {
		if gone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
			obj = gone.Obj
		}
		b.total.Add(sign)
		if lab.PodReady(obj.(*corev1.Pod)) {
			b.ready.Add(sign)
		}
	}
	must(b.Nodes.Pods.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(obj any) {
			if count(obj, 1); obj.(*corev1.Pod).Namespace == probe {
				b.replaced <- time.Now()
			}
		},
		UpdateFunc: func(old, obj any) { count(old, -1); count(obj, 1) },
		DeleteFunc: func(obj any) { count(obj, -1) },
	}))
}

func (b *bench) createNamespace(name string) {
	must(b.Client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{}))
	await(time.Second/20, func() bool {
		_, err := b.Client.CoreV1().ServiceAccounts(name).Get(ctx, "default", metav1.GetOptions{})
		return err == nil
	})
}

func (b *bench) awaitPods(n int) {
	await(time.Second/100, func() bool { return b.total.Load() == int64(n) && b.ready.Load() == int64(n) })
}

// awaitQuiet waits until the manager's requests have fallen to a trickle.
func (b *bench) awaitQuiet() {
	size := func() int64 { return must(os.Stat(b.Path("audit.log"))).Size() }
	await(0, func() bool {
		before := size()
		time.Sleep(2500 * time.Millisecond) // Events and statuses are batched for up to two seconds.
		return size()-before < 8<<10
	})
}

func await(every time.Duration, done func() bool) {
	for deadline := time.Now().Add(15 * time.Minute); !done(); time.Sleep(every) {
		if time.Now().After(deadline) {
			panic("the cluster did not converge in 15 minutes")
		}
	}
}
