package protection

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/minikcm/minikcm/controllers/internal/podgroup"
	"github.com/minikcm/minikcm/controllers/internal/served"
	"github.com/minikcm/minikcm/controllers/internal/tenant"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// podGroupFinalizer is added by admission.
const podGroupFinalizer = "scheduling.k8s.io/podgroup-protection"

// A group is held without a Go type, since the alpha versions differ from the beta one, and the loop's account may only update it whole.
type group = unstructured.Unstructured

type groupGuard struct {
	groups  served.Kind[*group]
	pods    *pod.Kind
	members loop.Index[*pod.Pod, loop.Key]
}

// SetupPodGroups watches PodGroups and pods, and keeps a PodGroup from being deleted while a pod that has not ended names it.
// Its keys are namespaces, so that one list of pods serves many groups.
func SetupPodGroups(l *loop.Loop) {
	l.ReportWithoutAccount()
	g := &groupGuard{pods: loop.Watch(l, pod.Resource)}
	g.groups = served.Watch(l, loop.Typed[*group](kinds.PodGroups.API()), "v1alpha3", "v1alpha2")
	g.members = podgroup.Members(g.pods)
	queue := loop.NewQueue(l, "podgroupprotection", g.reconcile)
	wake := func(target *group) {
		if target != nil && isHeld(target) {
			queue.Add(tenant.Namespace(target.GetNamespace()))
		}
	}
	g.groups.OnChange(func(_, current *group) { wake(current) })
	g.pods.OnLaterChange(func(old, current *pod.Pod) {
		if old != nil && old.PodGroup != "" && (current == nil || current.Finished()) {
			target, _ := g.groups.Newest().Get(old.Namespace, old.PodGroup)
			wake(target)
		}
	})
	served.Explainer(g.groups, g.explain)
}

func (g *groupGuard) reconcile(p *loop.Pass, namespace tenant.Namespace) error {
	groups, unused := g.groups.Newest(), map[string]*group{}
	for _, target := range groups.List(string(namespace)) {
		if isHeld(target) && len(g.holders(target)) == 0 {
			unused[target.GetName()] = target
		}
	}
	if len(unused) == 0 {
		return nil
	}
	err := g.pods.LiveEach(p, loop.Filter{Namespace: string(namespace)}, func(member *pod.Pod) {
		if unused[member.PodGroup] != nil && !member.Finished() {
			delete(unused, member.PodGroup)
			p.Recheck() // The informer may never report the pod that the list has shown.
		}
	})
	if err != nil {
		return fmt.Errorf("checking that the PodGroups have no pods: %w", err)
	}
	return loop.Parallel(slices.Collect(maps.Values(unused)), func(target *group) error {
		_, err := groups.RemoveFinalizer(p.Because("Unused", loop.Itself, "none of its pods is left"), target, podGroupFinalizer)
		return err
	})
}

func isHeld(target *group) bool {
	return loop.Terminating(target) && loop.HasFinalizer(target, podGroupFinalizer)
}

// holders returns the cached pods that delay a group's deletion.
func (g *groupGuard) holders(target *group) (refs []loop.Ref) {
	if !isHeld(target) {
		return nil
	}
	for _, member := range g.members.Get(loop.KeyOf(target)) {
		if !member.Finished() {
			refs = append(refs, g.pods.Ref(member))
		}
	}
	return refs
}
