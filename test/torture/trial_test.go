package torture

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
	"github.com/minikcm/minikcm/test/torture/witness"
)

type view = witness.View

// A trial has a namespace, and the cluster-scoped objects whose names begin with that namespace's.
type trial struct {
	*rig
	t      *testing.T
	name   string
	script *script
	nodes  []string
	lifts  []func()
	// awaitCalm returns once its batch's disturbance is over.
	awaitCalm func() (since time.Time)

	mu      sync.Mutex
	changed map[string]bool // the kinds that have changed
	lastAt  time.Time       // of the last change
}

func (r *rig) newTrial(t *testing.T, s *script) *trial {
	return r.newTrialNamed(t, witness.TrialName(int(r.serial.Add(1))), s)
}

func (r *rig) newTrialNamed(t *testing.T, name string, s *script) *trial {
	tr := &trial{rig: r, t: t, name: name, script: s, changed: map[string]bool{}}
	r.trials.Store(tr.name, tr)
	r.witness.Observe(tr.name, func(_ view, c witness.Change) {
		tr.mu.Lock()
		defer tr.mu.Unlock()
		tr.changed[witness.Kind(c.Object())], tr.lastAt = true, time.Now()
	})
	tr.createGlobal("{apiVersion: v1, kind: Namespace, metadata: {name: $T}}")
	tr.awaitWithin(lab.Startup, "the namespace has its account", func(v view) bool { return witness.Find[*corev1.ServiceAccount](v, "default") != nil })
	return tr
}

func (tr *trial) expand(text string) string { return strings.ReplaceAll(text, "$T", tr.name) }

// create makes an object in the trial's namespace. $T stands for the trial's name.
func (tr *trial) create(format string, args ...any) scene.Object {
	tr.t.Helper()
	return scene.Create(tr.t, tr.Cluster, tr.name, "%s", tr.expand(fmt.Sprintf(format, args...)))
}

func (tr *trial) createGlobal(format string, args ...any) scene.Object {
	tr.t.Helper()
	return scene.Create(tr.t, tr.Cluster, "", "%s", tr.expand(fmt.Sprintf(format, args...)))
}

func (tr *trial) lookup(resource, name string) scene.Object {
	tr.t.Helper()
	return scene.Lookup(tr.t, tr.Cluster, tr.name, resource, name)
}

// addNode adds the node $T-name, in a zone of the trial's own.
func (tr *trial) addNode(name string) scene.Object {
	name = tr.name + "-" + name
	tr.Nodes.Add(name, map[string]string{corev1.LabelTopologyZone: tr.name})
	tr.nodes = append(tr.nodes, name)
	return scene.Lookup(tr.t, tr.Cluster, "", "nodes", name)
}

func (tr *trial) view() view {
	lab.OK(tr.witness.Sync())(tr.t)
	return tr.witness.View(tr.name)
}

func (tr *trial) await(what string, holds func(view) bool) {
	tr.t.Helper()
	tr.awaitWithin(*recovery, what, holds)
}

func (tr *trial) awaitWithin(d time.Duration, what string, holds func(view) bool) {
	tr.t.Helper()
	lab.OK(tr.witness.Sync())(tr.t)
	check := func() error {
		tr.requireNoBreach()
		return lab.Want(holds(tr.witness.View(tr.name)), "otherwise")
	}
	err := lab.Poll(d, check)
	if err != nil && tr.script.blow == stop && tr.script.struck() {
		// It has no manager until the slowest of its batch has been stopped too, and that time does not count.
		err = lab.Poll(time.Until(tr.awaitCalm().Add(d)), check)
	}
	if err != nil {
		tr.t.Fatalf("after %v it is still not true in %s that %s", d, tr.name, what)
	}
}

func (tr *trial) requireNoBreach() {
	tr.t.Helper()
	if breaches := tr.witness.Breaches(tr.name); len(breaches) > 0 {
		tr.t.Fatalf("invariants were broken in %s:\n%s", tr.name, strings.Join(breaches, "\n"))
	}
}

// require adds an invariant, until it is lifted or the trial is retired.
func (tr *trial) require(holds func(view) error) (lift func()) {
	lab.OK(tr.witness.Sync())(tr.t)
	lift = tr.witness.Require(tr.name, holds)
	tr.lifts = append(tr.lifts, lift)
	return lift
}

// still returns nil if for d nothing has been written, or has changed.
func (tr *trial) still(d time.Duration) error {
	seems := func() bool {
		tr.mu.Lock()
		defer tr.mu.Unlock()
		return tr.script.quiet(d) && time.Since(tr.lastAt) > d
	}
	if seems() {
		lab.OK(tr.witness.Sync())(tr.t)
	}
	return lab.Want(seems(), "a write in %s within %v", tr.name, d)
}

func (tr *trial) awaitStill(d time.Duration) {
	tr.t.Helper()
	lab.Within(tr.t, *recovery, "the writes stop", func() error { return tr.still(d) })
}

// retire removes a trial that has nodes, whose heartbeats would add up.
func (tr *trial) retire() {
	if tr.trials.Delete(tr.name); len(tr.nodes) == 0 || tr.t.Failed() {
		return
	}
	for _, lift := range tr.lifts {
		lift()
	}
	core, ctx := tr.Client.CoreV1(), tr.t.Context()
	if witness.Find[*corev1.Namespace](tr.view(), tr.name) != nil {
		lab.Must(tr.t, core.Namespaces().Delete(ctx, tr.name, metav1.DeleteOptions{}))
	}
	for _, node := range tr.nodes {
		tr.Nodes.Silence(node)
		if witness.Find[*corev1.Node](tr.view(), node) != nil {
			lab.Must(tr.t, core.Nodes().Delete(ctx, node, metav1.DeleteOptions{}))
		}
	}
}

func pods(v view, tests ...func(*corev1.Pod) bool) []*corev1.Pod { return witness.All(v, tests...) }

func living(p *corev1.Pod) bool { return !witness.Terminating(p) }

func serving(p *corev1.Pod) bool { return living(p) && lab.PodReady(p) }

func of(image string) func(*corev1.Pod) bool {
	return func(p *corev1.Pod) bool { return p.Spec.Containers[0].Image == image }
}

func on(node string) func(*corev1.Pod) bool {
	return func(p *corev1.Pod) bool { return p.Spec.NodeName == node }
}

// awaitPods waits until there are n pods, all ready and passing the tests.
func (tr *trial) awaitPods(n int, tests ...func(*corev1.Pod) bool) {
	tr.t.Helper()
	tr.await(fmt.Sprint("there are just the ", n, " pods"), func(v view) bool {
		return len(pods(v)) == n && len(pods(v, append(tests, serving)...)) == n
	})
}

// template is a pod template, as YAML. Without a node, its pods go to any that fits.
func template(app, image, node, spec string) string {
	if node != "" {
		spec = "nodeSelector: {kubernetes.io/hostname: " + node + "}, " + spec
	}
	return fmt.Sprintf("{metadata: {labels: {app: %s}}, spec: {containers: [{name: app, image: %q}], %s}}", app, image, spec)
}

// workload creates an object of the group apps.
func (tr *trial) workload(kind, name, template, spec string) scene.Object {
	tr.t.Helper()
	return tr.create("{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {selector: {matchLabels: {app: %[2]s}}, template: %s, %s}}", kind, name, template, spec)
}

func (tr *trial) service(name, app string) scene.Object {
	tr.t.Helper()
	return tr.create("{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {clusterIP: None, selector: {app: %s}, ports: [{port: 80}]}}", name, app)
}

func setImage(t *testing.T, workload scene.Object, image string) {
	t.Helper()
	workload.Patch(t, "spec: {template: {spec: {containers: [{name: app, image: %q}]}}}", image)
}
