package daemonset

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/minikcm/minikcm/controllers/internal/revision"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

func TestPlacement(t *testing.T) {
	tainted := func(key string, effect corev1.TaintEffect) *corev1.Node {
		return &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: key, Effect: effect}}}}
	}
	noNetwork := tainted(corev1.TaintNodeNetworkUnavailable, corev1.TaintEffectNoSchedule)
	for name, tc := range map[string]struct {
		spec corev1.PodSpec
		node *corev1.Node
		want fit
	}{
		"no node":          {corev1.PodSpec{}, nil, absent},
		"another's name":   {corev1.PodSpec{NodeName: "other"}, &corev1.Node{}, unfit},
		"selector":         {corev1.PodSpec{NodeSelector: map[string]string{"a": "b"}}, &corev1.Node{}, unfit},
		"NoExecute":        {corev1.PodSpec{}, tainted("x", corev1.TaintEffectNoExecute), unfit},
		"PreferNoSchedule": {corev1.PodSpec{}, tainted("x", corev1.TaintEffectPreferNoSchedule), wanted},
		"unreachable":      {corev1.PodSpec{}, tainted(corev1.TaintNodeUnreachable, corev1.TaintEffectNoExecute), wanted},
		"no network":       {corev1.PodSpec{}, noNetwork, tolerable},
		"the host network": {corev1.PodSpec{HostNetwork: true}, noNetwork, wanted},
	} {
		if got := placement(&tc.spec)(tc.node); got != tc.want {
			t.Errorf("%s: got %d, want %d", name, got, tc.want)
		}
	}
}

// world is a DaemonSet whose pods come and go as soon as they are told to.
type world struct {
	ds    *appsv1.DaemonSet
	nodes []*corev1.Node
	pods  []*pod.Pod
	made  int
}

func (w *world) release(generation int) {
	w.ds.Annotations = map[string]string{appsv1.DeprecatedTemplateGeneration: fmt.Sprint(generation)}
}

func (w *world) observed() *observed {
	return observe(w.ds, newNodeFits(w.ds, w.nodes), w.pods, &revision.History{}, time.Time{})
}

func (w *world) pass() {
	next := w.observed().plan()
	w.pods = slices.DeleteFunc(w.pods, func(p *pod.Pod) bool { return slices.Contains(next.delete, p) })
	for _, node := range next.create {
		w.made++
		w.pods = append(w.pods, pod.Project(&corev1.Pod{Spec: corev1.PodSpec{NodeName: node}, ObjectMeta: metav1.ObjectMeta{
			CreationTimestamp: metav1.Unix(int64(w.made), 0),
			Labels:            map[string]string{generationLabel: w.ds.Annotations[appsv1.DeprecatedTemplateGeneration]},
		}}))
	}
}

func TestUpdatesKeepTheirBoundsHoweverManyAreBad(t *testing.T) {
	ready := &pod.Status{Conditions: []pod.Condition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		limits := []int{1 + random.IntN(3), 0}
		surge, down := limits[seed%2], limits[1-seed%2]
		w := &world{ds: &appsv1.DaemonSet{}}
		w.ds.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{MaxSurge: new(intstr.FromInt(surge)), MaxUnavailable: new(intstr.FromInt(down))}
		for i := range 1 + random.IntN(8) {
			w.nodes = append(w.nodes, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node-", i)}})
		}
		w.release(0)
		w.pass()
		for _, p := range w.pods {
			p.Status = ready
		}
		for round := 1; round <= 80; round++ {
			calm := round > 50
			if !calm && random.IntN(4) == 0 {
				w.release(round)
			}
			w.pass()
			served := map[string]bool{}
			for _, p := range w.pods {
				if p.Ready() {
					served[p.NodeName] = true
				} else if calm || random.IntN(4) == 0 {
					p.Status = ready
				}
			}
			if len(w.nodes)-len(served) > down || len(w.pods) > len(w.nodes)+surge {
				t.Fatalf("seed %d, round %d: %d pods serve %d of %d nodes", seed, round, len(w.pods), len(served), len(w.nodes))
			}
		}
		if status := w.observed().status(); int(status.UpdatedNumberScheduled) != len(w.nodes) || len(w.pods) != len(w.nodes) {
			t.Fatalf("seed %d: it ended with %d pods and %+v", seed, len(w.pods), status)
		}
	}
}

func TestWhenAnEqualTemplateGenerationIsTrusted(t *testing.T) {
	named := func(hash string) *revision.Revision {
		return &revision.Revision{ObjectMeta: metav1.ObjectMeta{Name: hash}}
	}
	present, other, broken := named("present"), named("other"), named("broken")
	history := &revision.History{
		All: []*revision.Revision{broken, other, present}, Equal: []*revision.Revision{present}, Broken: []*revision.Revision{broken},
	}
	ds := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{
		CreationTimestamp: metav1.Unix(100, 0), Annotations: map[string]string{appsv1.DeprecatedTemplateGeneration: "1"},
	}}
	for name, c := range map[string]struct {
		hash    string
		created int64
		want    bool
	}{
		"an earlier DaemonSet's pod of another template":  {"other", 99, false},
		"an earlier DaemonSet's pod of the same template": {"present", 99, true},
		"its revision is lost":                            {"lost", 99, true},
		"its revision is broken":                          {"broken", 99, true},
		"its own pod, after a new field was defaulted":    {"other", 100, true},
	} {
		p := &pod.Pod{Meta: &pod.Meta{Labels: map[string]string{hashLabel: c.hash, generationLabel: "1"}}, Created: time.Unix(c.created, 0)}
		if got := observe(ds, newNodeFits(ds, nil), nil, history, time.Time{}).updated(p); got != c.want {
			t.Errorf("%s: updated is %v", name, got)
		}
	}
}
