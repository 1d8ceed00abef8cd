package protection

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/minikcm/minikcm/controllers/internal/podgroup"
	"github.com/minikcm/minikcm/controllers/internal/served"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// podGroupFinalizer is added by admission.
const podGroupFinalizer = "scheduling.k8s.io/podgroup-protection"

// A group is held without a Go type, since the alpha versions differ from the beta one, and the loop's account may only update it whole.
type group = unstructured.Unstructured

type groupGuard struct {
	pods    *pod.Kind
	members loop.Index[*pod.Pod, loop.Key]
}

// SetupPodGroups watches PodGroups and pods, and keeps a PodGroup from being deleted while a pod that has not ended names it.
func SetupPodGroups(l *loop.Loop) {
	l.ReportWithoutAccount()
	groups := served.Watch(l, loop.Typed[*group](kinds.PodGroups.API()), "v1alpha3", "v1alpha2")
	g := &groupGuard{pods: loop.Watch(l, pod.Resource)}
	g.members = podgroup.Members(g.pods)
	queue := served.Reconcile(l, groups, "podgroupprotection", g.reconcile)
	loop.Wake(g.pods, queue, podgroup.Of)
	served.Explainer(groups, g.explain)
}

func (g *groupGuard) reconcile(p *loop.Pass, groups *loop.Kind[*group], target *group) error {
	if !isHeld(target) || len(g.holders(target)) > 0 {
		return nil
	}
	unused, err := g.pods.ConfirmNone(p, loop.Filter{Namespace: target.GetNamespace()}, func(member *pod.Pod) bool {
		return member.PodGroup == target.GetName() && !member.Finished()
	})
	if !unused {
		return err
	}
	_, err = groups.RemoveFinalizer(p, target, podGroupFinalizer)
	return err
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
