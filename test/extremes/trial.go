package main

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// trial is one job at one size. It has a namespace and a manager of its own.
type trial struct {
	*testing.T
	c     *lab.Cluster
	ns    string
	size  int
	meter *meter
	costs []cost
	// log is that of the last manager.
	log string
}

// cost is what one process used, from its start.
type cost struct {
	of        string
	wall, cpu time.Duration
	requests  int
	peakMiB   float64
}

// growsInto allows ten times the job twice ten times the cost, for noise. A square would need a hundred.
func (tenth cost) growsInto(full cost) error {
	const allowed, noise = 20, 200 * time.Millisecond
	const idleMiB = 27 // a little less than the process holds with nothing to do
	if full.cpu > allowed*(tenth.cpu+noise) || full.requests > allowed*tenth.requests || full.peakMiB-idleMiB > allowed*max(tenth.peakMiB-idleMiB, 1) {
		return fmt.Errorf("the cost grows faster than the job, from %+v to %+v", tenth, full)
	}
	return nil
}

// meter follows a process, and ends it if it passes a cap.
type meter struct {
	began time.Time
	ended chan struct{}

	mu sync.Mutex
	cost
	blown error
}

func watch(name string, p *lab.Process) *meter {
	m := &meter{began: time.Now(), ended: make(chan struct{}), cost: cost{of: name}}
	go func() {
		defer close(m.ended)
		for exited := false; !exited; _, exited = p.Wait(50 * time.Millisecond) {
			if m.read(p) != nil {
				p.Kill()
			}
		}
	}()
	return m
}

func (m *meter) read(p *lab.Process) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer func() { _ = recover() }() // The process may have just ended, and the last reading then stands.
	m.wall, m.cpu = time.Since(m.began), p.CPU()
	m.peakMiB = max(m.peakMiB, p.MemoryMiB("VmRSS"))
	if m.peakMiB > *memoryCap || m.wall > *timeCap {
		m.blown = fmt.Errorf("%s passed a cap, with %.0f MiB after %s", m.of, m.peakMiB, m.wall.Round(time.Second))
	}
	return m.blown
}

// record waits for a process to end.
func (x *trial) record(m *meter) {
	<-m.ended
	lab.Must(x.T, m.blown)
	m.requests = len(x.c.Requests(m.began))
	x.costs = append(x.costs, m.cost)
}

// manage runs a manager for as long as the job takes. It must serve a bystander when the job has begun, and again after it.
func (x *trial) manage(begin, finish func()) {
	m := x.c.Manage(x.T)
	x.meter = watch("manager", m.Process)
	x.c.Namespace(x.T)
	begin()
	x.bystander()
	finish()
	x.bystander()
	m.Kill()
	x.record(x.meter)
	x.log = m.Log()
	if strings.Contains(x.log, "panic") {
		x.Error("the manager's log tells of a panic")
	}
}

// expectRecorded requires the record to have a delete of each ConfigMap that fill has made, with the given root cause.
func (x *trial) expectRecorded(root string) {
	x.Helper()
	recorded := map[string]bool{}
	for _, line := range regexp.MustCompile(`action="delete" object="configmap/[^/]+/(item-\d+)" .* root="([^"]+)"`).FindAllStringSubmatch(x.log, -1) {
		if line[2] == root {
			recorded[line[1]] = true
		}
	}
	if len(recorded) != x.size {
		x.Errorf("the record has %d of %d objects with the root %s", len(recorded), x.size, root)
	}
}

func (x *trial) bystander() {
	ns := x.c.Namespace(x.T)
	web := x.workload(ns, "Deployment", "bystander", "", "")
	lab.Eventually(x.T, "a bystander is served", web.Shows("{.status.availableReplicas}", "1"))
	web.Delete(x.T, scene.Foreground)
	lab.Eventually(x.T, "a bystander is collected", web.Gone)
}

// await has no limit of its own, since the manager is ended at the cap.
func (x *trial) await(what string, checks ...func() error) {
	x.Helper()
	for check := lab.All(checks...); ; {
		err := check()
		if err == nil {
			return
		}
		select {
		case <-x.meter.ended:
			x.Fatalf("the manager ended before %s: %v", what, errors.Join(x.meter.blown, err))
		case <-time.After(time.Second):
		}
	}
}

// workload takes further fields of its own spec and of its container.
func (x *trial) workload(ns, kind, name, spec, container string) scene.Object {
	x.Helper()
	return scene.Create(x.T, x.c, ns, `{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {selector: {matchLabels: {app: %[2]s}},
  template: {metadata: {labels: {app: %[2]s}}, spec: {containers: [{name: app, image: app, %[4]s}]}}, %[3]s}}`, kind, name, spec, container)
}
