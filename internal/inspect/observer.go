package inspect

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/loop"
)

// deletionPatience is how long past its time an object may linger before it counts as stuck.
const deletionPatience = 10 * time.Second

// explained are the finalizers about which a built-in loop has something better to say.
var explained = []string{
	metav1.FinalizerDeleteDependents, metav1.FinalizerOrphanDependents,
	"kubernetes.io/pvc-protection", "scheduling.k8s.io/podgroup-protection",
}

const volumesObserver = "cluster-volumes"

// observers only explain, and plan does without them. Each joins kinds that no single loop may read.
var observers = []loop.Spec{
	{Name: "cluster-apis", Setup: observeAPIs}, {Name: "cluster-nodes", Setup: observeNodes}, {Name: volumesObserver, Setup: observeVolumes},
}

// observe sets up a loop that only explains. It speaks of what is no loop's business, such as other programs' finalizers.
func observe(l *loop.Loop) {
	everyKind := loop.WatchAll(l, func(*loop.Kind[loop.Object], loop.Object, loop.Object) {})
	terminating := func(_ *loop.Kind[loop.Object], o loop.Object) bool { return loop.Terminating(o) }
	everyKind.Explainer(terminating, func(e *loop.Explanation, k *loop.Kind[loop.Object], o loop.Object) error {
		for _, finding := range deletionFindings(k.API(), o, e.Now()) {
			e.Add(finding)
		}
		return nil
	})
}

func deletionFindings(api loop.API, o loop.Object, now time.Time) (findings []loop.Finding) {
	overdue := now.Sub(o.GetDeletionTimestamp().Time) > deletionPatience
	for _, finalizer := range o.GetFinalizers() {
		if !slices.Contains(explained, finalizer) {
			findings = append(findings, loop.Finding{
				Text: fmt.Sprintf("it is being deleted, and the finalizer %s holds it", finalizer), Stuck: overdue,
				Advice: "check the controller that the finalizer belongs to; removing it by hand skips that controller's clean-up",
			})
		}
	}
	if grace := o.GetDeletionGracePeriodSeconds(); api.GroupResource().String() == "pods" && grace != nil && *grace > 0 {
		findings = append(findings, loop.Finding{
			Text: "it is being deleted, and its kubelet has not reported that it has stopped", Stuck: overdue,
			Advice: "check its node; if that is shut down for good, taint it node.kubernetes.io/out-of-service",
		})
	}
	return findings
}
