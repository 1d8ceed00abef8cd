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

// Claim is [Family.Claim]. In a rehearsal it also says which of the pods the owner is waiting for.
func (f Pods[O]) Claim(p *loop.Pass, owner O) ([]*pod.Pod, error) {
	pods, err := f.Family.Claim(p, owner)
	if p.Rehearsal() {
		f.explain(p, owner, pods)
	}
	return pods, err
}

func (f Pods[O]) explain(p *loop.Pass, owner O, pods []*pod.Pod) {
	var unready, leaving loop.Finding
	add := func(to *loop.Finding, waited *pod.Pod, since time.Time) {
		to.Causes, to.Stuck = append(to.Causes, f.Children.Ref(waited)), to.Stuck || p.Now().Sub(since) > startPatience
	}
	for _, child := range pods {
		if child.Terminating() {
			add(&leaving, child, child.Deletion.Deadline.Time)
		} else if !child.Finished() && !child.Ready() {
			add(&unready, child, cmp.Or(child.ReadyChanged, child.Created))
			f.explainClaims(p, child)
		}
	}
	unready.Text = fmt.Sprintf("pods that are not ready: %d of %d", len(unready.Causes), len(Active(pods)))
	leaving.Text = fmt.Sprintf("pods that are still being deleted: %d", len(leaving.Causes))
	for _, finding := range []loop.Finding{unready, leaving} {
		if len(finding.Causes) > 0 {
			f.Owners.Explain(p, owner, finding)
		}
	}
}

func (f Pods[O]) explainClaims(p *loop.Pass, waiting *pod.Pod) {
	if waiting.Claims == nil || waiting.NodeName != "" {
		return
	}
	finding := loop.Finding{Text: "it needs its claims"}
	for _, volume := range waiting.Claims.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			finding.Causes = append(finding.Causes, loop.Ref{API: kinds.PersistentVolumeClaims.API(), Namespace: waiting.Namespace, Name: claim.ClaimName})
		}
	}
	if len(finding.Causes) > 0 {
		f.Children.Explain(p, waiting, finding)
	}
}

// Missing is the finding about an owner that a rehearsal would create a pod for. A running manager would have done so already.
var Missing = loop.Finding{
	Text: "it lacks a pod that should have been created", Stuck: true,
	Advice: "if a quota or admission refuses the pod, mend that or the template; otherwise check that a manager leads, with minikcm status",
}
