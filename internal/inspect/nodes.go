package inspect

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// nodeObserver leads from a pod to its node if that is down, and from a cordoned node to the PDBs that block its drain.
type nodeObserver struct {
	nodes  *loop.Kind[*corev1.Node]
	pdbs   *loop.Kind[*policyv1.PodDisruptionBudget]
	byNode loop.Index[*pod.Pod, string]
}

func observeNodes(l *loop.Loop) {
	pods := loop.Watch(l, pod.Resource)
	o := nodeObserver{loop.Watch(l, kinds.Nodes), loop.Watch(l, kinds.PodDisruptionBudgets), pod.ByNode(pods)}
	loop.Explainer(o.nodes, o.explainCordon)
	loop.Explainer(pods, o.explainPod)
}

func (o nodeObserver) explainCordon(e *loop.Explanation, n *corev1.Node) error {
	if !n.Spec.Unschedulable {
		return nil
	}
	e.Add(loop.Finding{Text: "it is cordoned, so it gets no new pods", Advice: "when it is to be used again: kubectl uncordon " + n.Name})
	for _, resident := range o.byNode.Get(n.Name) {
		if blockers := o.blockers(resident); len(blockers) > 0 {
			text := fmt.Sprintf("a drain cannot evict the pod %s: %s", loop.KeyOf(resident), describeBlockers(blockers))
			e.Add(loop.Finding{Text: text, Stuck: true, Causes: blockers})
		}
	}
	return nil
}

func (o nodeObserver) explainPod(e *loop.Explanation, resident *pod.Pod) error {
	n, exists := o.nodes.Get("", resident.NodeName)
	if !exists || resident.Finished() && !resident.Terminating() {
		return nil
	}
	isReady := func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}
	if !slices.ContainsFunc(n.Status.Conditions, isReady) {
		e.Add(loop.Finding{Text: "its node " + n.Name + " is not ready", Causes: []loop.Ref{o.nodes.Ref(n)}})
	}
	if !n.Spec.Unschedulable {
		return nil
	}
	if blockers := o.blockers(resident); len(blockers) > 0 {
		text := fmt.Sprintf("its node %s is cordoned, and a drain cannot evict it: %s", n.Name, describeBlockers(blockers))
		e.Add(loop.Finding{Text: text, Causes: blockers})
	}
	return nil
}

func describeBlockers(pdbs []loop.Ref) string {
	if len(pdbs) > 1 {
		return "more than one PDB selects it"
	}
	return "the PDB " + pdbs[0].Name + " forbids that"
}

// blockers returns the PDBs for which the API server would refuse to evict a pod. It goes by their stored status, as that does.
func (o nodeObserver) blockers(resident *pod.Pod) (refs []loop.Ref) {
	owner := loop.ControllerOf(resident)
	leftByDrain := owner != nil && (owner.Kind == "DaemonSet" || owner.Kind == "Node")
	if leftByDrain || !resident.Active() || resident.Phase == corev1.PodPending {
		return nil
	}
	selecting := slices.DeleteFunc(o.pdbs.List(resident.Namespace), func(b *policyv1.PodDisruptionBudget) bool {
		selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector)
		return err != nil || !selector.Matches(labels.Set(resident.Labels))
	})
	if len(selecting) == 1 && allowsEviction(selecting[0], resident.Ready()) {
		return nil
	}
	for _, b := range selecting {
		refs = append(refs, o.pdbs.Ref(b))
	}
	return refs
}

func allowsEviction(b *policyv1.PodDisruptionBudget, podIsReady bool) bool {
	s := b.Status
	alwaysAllows := ptr.Deref(b.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow
	isMet := s.DesiredHealthy > 0 && s.CurrentHealthy >= s.DesiredHealthy
	if !podIsReady && (alwaysAllows || isMet) {
		return true
	}
	return s.ObservedGeneration >= b.Generation && s.DisruptionsAllowed > 0
}
