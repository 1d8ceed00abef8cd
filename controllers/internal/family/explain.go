package family

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// StartPatience is how long a pod may be unready, or overstay its deletion, before its owner counts as stuck.
const StartPatience = 30 * time.Second

// ExplainPods says which of its pods an owner is waiting for.
func (f Pods[O]) ExplainPods(e *loop.Explanation, pods []*pod.Pod) {
	f.ExplainAdoptions(e, pods)
	var unready, terminating loop.Finding
	add := func(to *loop.Finding, waited *pod.Pod, since time.Time) {
		to.Causes = append(to.Causes, f.Children.Ref(waited))
		to.Stuck = to.Stuck || e.Now().Sub(since) > StartPatience
	}
	for _, child := range pods {
		if child.Terminating() {
			add(&terminating, child, child.Deletion.Deadline.Time)
		} else if !child.Finished() && !child.Ready() {
			add(&unready, child, cmp.Or(child.ReadyChanged, child.Created))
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

// ExplainAdoptions names the orphans among an owner's children. A running manager would have adopted them already.
func (f *Family[O, C]) ExplainAdoptions(e *loop.Explanation, children []C) {
	var orphans []string
	for _, child := range children {
		if loop.ControllerOf(child) == nil {
			orphans = append(orphans, child.GetName())
		}
	}
	if len(orphans) == 0 {
		return
	}
	name := slices.Min(orphans)
	if len(orphans) > 1 {
		name += fmt.Sprintf(" and %d more", len(orphans)-1)
	}
	e.Add(loop.Finding{
		Text:  fmt.Sprintf("it has yet to adopt the %s %s. Until then it does nothing else, and its status is stale", f.Children.API().Kind, name),
		Stuck: true, Advice: "if the adoption is refused, mend the cause or delete the orphan",
	})
}

// Missing is the finding about an owner whose plan is to create a pod. A running manager would have done so already.
var Missing = loop.Finding{
	Text: "it lacks a pod that should have been created", Stuck: true,
	Advice: "if a quota or admission refuses the pod, mend that or the template",
}
