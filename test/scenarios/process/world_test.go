package process

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// recovery is how long a manager may take to catch up after faults, its back-offs included.
const recovery = 3 * time.Minute

// steadyNodes keeps an outage from counting against the node.
const steadyNodes = "--node-monitor-grace-period=1h"

// addNode gives a cluster one node that takes every pod.
func addNode(c *lab.Cluster) {
	c.Nodes.Heartbeat = 5 * time.Second
	c.Nodes.Add("node", nil)
	c.Nodes.BindTo([]string{"node"})
}

// world changes a cluster at random, and remembers what a correct manager makes of the changes.
type world struct {
	t       *testing.T
	c       *lab.Cluster
	random  *rand.Rand
	home    string            // a namespace that lives throughout
	spaces  map[string]*space // the living namespaces, home included
	order   []string          // their names, oldest first
	doomed  []string          // deleted namespaces
	victims []string          // pods in home that may be deleted
	keep    []types.UID       // objects that nothing should ever delete
	reuse   bool              // whether a new ReplicaSet may take the name of a deleted one
}

type space struct {
	sets     map[string]int32  // ReplicaSet -> replicas
	services map[string]string // Service -> the ReplicaSet that it selects
	retired  map[string]bool   // names of deleted ReplicaSets
}

// newWorld lays out the first objects, and waits for a running manager to serve them.
func newWorld(t *testing.T, c *lab.Cluster, seed uint64) *world {
	w := &world{t: t, c: c, random: rand.New(rand.NewPCG(seed, 0)), spaces: map[string]*space{}}
	w.home = w.addSpace(c.Namespace(t))
	for _, name := range []string{"steady", "prey", "a"} {
		w.setReplicas(w.home, name, 3)
		w.setService(w.home, name, name)
	}
	lab.Within(t, lab.Startup, "the first objects are served", w.converged)
	for _, pod := range w.in(w.home).Pods("prey") {
		w.victims = append(w.victims, pod.Name)
	}
	// A live owner of a kind that only the garbage collector watches.
	owner := scene.Create(t, c, w.home, "{apiVersion: v1, kind: PodTemplate, metadata: {name: owner}, template: {%s}}", scene.PodBody{})
	scene.ConfigMap(t, c, w.home, "owned", scene.OwnedBy(owner.Ref()))
	w.keep = w.kept()
	return w
}

func (w *world) in(ns string) scene.Scene { return scene.At(w.t, w.c, ns) }

func (w *world) kept() []types.UID {
	ctx, core := w.t.Context(), w.c.Client.CoreV1()
	uids := []types.UID{
		lab.OK(core.ConfigMaps(w.home).Get(ctx, "owned", get))(w.t).UID,
		lab.OK(core.Endpoints(w.home).Get(ctx, "steady", get))(w.t).UID,
	}
	for _, pod := range w.in(w.home).Pods("steady") {
		uids = append(uids, pod.UID)
	}
	return uids
}

func (w *world) addSpace(ns string) string {
	w.spaces[ns], w.order = &space{sets: map[string]int32{}, services: map[string]string{}, retired: map[string]bool{}}, append(w.order, ns)
	return ns
}

func (w *world) dropSpace(ns string) {
	w.in(ns).Delete("ns/" + ns)
	delete(w.spaces, ns)
	w.order, w.doomed = slices.DeleteFunc(w.order, func(name string) bool { return name == ns }), append(w.doomed, ns)
}

func (w *world) setReplicas(ns, name string, replicas int32) {
	if _, exists := w.spaces[ns].sets[name]; exists {
		w.in(ns).Scale("rs/"+name, replicas)
	} else if err := w.in(ns).TryCreate("rs/"+name, replicaSet(name, replicas)); apierrors.IsAlreadyExists(err) {
		return // its namesake is still being deleted in the foreground
	} else {
		lab.Must(w.t, err)
	}
	w.spaces[ns].sets[name] = replicas
}

func (w *world) dropSet(ns, name string, how metav1.DeletionPropagation) {
	if _, exists := w.spaces[ns].sets[name]; exists {
		lab.Must(w.t, w.c.Client.AppsV1().ReplicaSets(ns).Delete(w.t.Context(), name, metav1.DeleteOptions{PropagationPolicy: &how}))
		delete(w.spaces[ns].sets, name)
		w.spaces[ns].retired[name] = true
	}
}

func (w *world) setService(ns, name, app string) {
	spec := "spec: {selector: {app: " + app + "}, ports: [{port: 80}]}"
	if _, exists := w.spaces[ns].services[name]; exists {
		w.in(ns).Patch("svc/"+name, spec)
	} else {
		w.in(ns).Create("svc/"+name, spec)
	}
	w.spaces[ns].services[name] = app
}

func (w *world) dropService(ns, name string) {
	if _, exists := w.spaces[ns].services[name]; exists {
		w.in(ns).Delete("svc/" + name)
		delete(w.spaces[ns].services, name)
	}
}

func (w *world) dropPod() {
	if len(w.victims) > 0 {
		lab.Must(w.t, w.c.Client.CoreV1().Pods(w.home).Delete(w.t.Context(), w.victims[0],
			metav1.DeleteOptions{GracePeriodSeconds: ptr.To[int64](0)}))
		w.victims = w.victims[1:]
	}
}

// churn makes n random changes, four to the second.
func (w *world) churn(n int) {
	pick := func(from ...string) string { return from[w.random.IntN(len(from))] }
	for range n {
		ns, name, set := pick(w.order...), pick("a", "b", "c"), pick("a", "b", "c")
		for !w.reuse && w.spaces[ns].retired[set] {
			set += "x"
		}
		switch roll := w.random.IntN(20); {
		case roll < 8:
			w.setReplicas(ns, set, w.random.Int32N(6))
		case roll < 10:
			w.dropSet(ns, set, metav1.DeletePropagationBackground)
		case roll < 11:
			w.dropSet(ns, set, metav1.DeletePropagationForeground)
		case roll < 15:
			w.setService(ns, name, set)
		case roll < 16:
			w.dropService(ns, name)
		case roll < 17:
			w.dropPod()
		case len(w.order) < 3:
			w.addSpace(w.c.BareNamespace(w.t))
		default:
			w.dropSpace(w.order[1])
		}
		time.Sleep(250 * time.Millisecond)
	}
}

// converged checks that the cluster holds exactly what was asked for.
func (w *world) converged() error {
	t, ctx, core, all := w.t, w.t.Context(), w.c.Client.CoreV1(), metav1.ListOptions{}
	for _, ns := range w.doomed {
		if w.in(ns).Absent("ns/"+ns)() != nil {
			return fmt.Errorf("the deleted namespace %s is still there", ns)
		}
	}
	for ns, want := range w.spaces {
		if err := lab.All(w.in(ns).Exists("sa/default"), w.in(ns).Exists("cm/kube-root-ca.crt"))(); err != nil {
			return err
		}
		sets, names := map[string]int32{}, map[types.UID]string{}
		for _, rs := range lab.OK(w.c.Client.AppsV1().ReplicaSets(ns).List(ctx, all))(t).Items {
			n, s := *rs.Spec.Replicas, rs.Status
			if s.ObservedGeneration != rs.Generation || s.Replicas != n || s.AvailableReplicas != n || len(s.Conditions) > 0 {
				return fmt.Errorf("%s/%s wants %d pods and has the status %+v", ns, rs.Name, n, s)
			}
			sets[rs.Name], names[rs.UID] = n, rs.Name
		}
		if !maps.Equal(sets, want.sets) {
			return fmt.Errorf("%s has the ReplicaSets %v, not %v", ns, sets, want.sets)
		}
		ips := map[string][]string{}
		for _, pod := range lab.OK(core.Pods(ns).List(ctx, all))(t).Items {
			app, owner := pod.Labels["app"], metav1.GetControllerOf(&pod)
			if owner == nil || names[owner.UID] != app || pod.DeletionTimestamp != nil {
				return fmt.Errorf("the pod %s/%s is left over", ns, pod.Name)
			}
			ips[app] = append(ips[app], pod.Status.PodIP)
		}
		for name, n := range sets {
			if slices.Sort(ips[name]); len(ips[name]) != int(n) {
				return fmt.Errorf("%s/%s has %d pods, not %d", ns, name, len(ips[name]), n)
			}
		}
		endpoints := lab.OK(core.Endpoints(ns).List(ctx, all))(t).Items
		for _, e := range endpoints {
			var got []string
			for _, subset := range e.Subsets {
				for _, a := range subset.Addresses {
					got = append(got, a.IP)
				}
				for _, a := range subset.NotReadyAddresses {
					got = append(got, "unready "+a.IP)
				}
			}
			slices.Sort(got)
			if app, exists := want.services[e.Name]; !exists || !slices.Equal(got, ips[app]) {
				return fmt.Errorf("the Endpoints %s/%s (with a Service: %v) list %v, not %v", ns, e.Name, exists, got, ips[app])
			}
		}
		if len(endpoints) != len(want.services) {
			return fmt.Errorf("%s has %d Endpoints for the Services %v", ns, len(endpoints), want.services)
		}
	}
	return nil
}

// settles is what must follow every fault: exactly the right objects, none lost, and then 10 s without a write.
func (w *world) settles() {
	t := w.t
	t.Helper()
	lab.Within(t, recovery, "the cluster holds exactly what was asked for", w.converged)
	lab.Within(t, lab.Patience, "the manager has been silent for 10 s", func() error {
		since := time.Now().Add(-10 * time.Second)
		writes := work(w.c, since)
		if len(writes) == 0 {
			return nil
		}
		last := writes[len(writes)-1]
		return fmt.Errorf("%d writes, the last %+v", len(writes), last)
	})
	lab.Must(t, w.converged())
	kept := w.kept()
	lab.Must(t, lab.Want(slices.Equal(kept, w.keep), "the untouched objects %v replaced by %v", w.keep, kept))
}
