package family

import (
	"cmp"
	"fmt"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// startPatience is how long a pod may be unready, or overstay its deletion, before its owner counts as stuck.
const startPatience = 30 * time.Second

// ExplainPods says which of its pods an owner is waiting for, and which PVCs an unscheduled pod needs.
func (f Pods[O]) ExplainPods(e *loop.Explanation, pods []*pod.Pod) {
	var unready, terminating loop.Finding
	add := func(to *loop.Finding, waited *pod.Pod, since time.Time) {
		to.Causes = append(to.Causes, f.Children.Ref(waited))
		to.Stuck = to.Stuck || e.Now().Sub(since) > startPatience
	}
	for _, child := range pods {
		if child.Terminating() {
			add(&terminating, child, child.Deletion.Deadline.Time)
		} else if !child.Finished() && !child.Ready() {
			add(&unready, child, cmp.Or(child.ReadyChanged, child.Created))
			f.explainPVCs(e, child)
		}
	}
	unready.Text = fmt.Sprintf("pods that are not ready: %d of %d", len(unready.Causes), len(Active(pods)))
	terminating.Text = fmt.Sprintf("pods that are still being deleted: %d", len(terminating.Causes))
	for _, finding := range []loop.Finding{unready, terminating} {
		if len(finding.Causes) > 0 {
			e.Add(finding)
		}
	}
}

func (f Pods[O]) explainPVCs(e *loop.Explanation, waiting *pod.Pod) {
	if waiting.Claims == nil || waiting.NodeName != "" {
		return
	}
	finding := loop.Finding{Text: "it needs its PVCs"}
	for _, volume := range waiting.Claims.Volumes {
		if source := volume.PersistentVolumeClaim; source != nil {
			pvc := loop.Ref{API: kinds.PersistentVolumeClaims.API(), Namespace: waiting.Namespace, Name: source.ClaimName}
			finding.Causes = append(finding.Causes, pvc)
		}
	}
	if len(finding.Causes) > 0 {
		e.AddAbout(f.Children.Ref(waiting), finding)
	}
}

// Missing is the finding about an owner whose plan is to create a pod. A running manager would have done so already.
var Missing = loop.Finding{
	Text: "it lacks a pod that should have been created", Stuck: true,
	Advice: "if a quota or admission refuses the pod, mend that or the template; otherwise check that a manager leads, with minikcm status",
}
