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
var explained = []string{metav1.FinalizerDeleteDependents, metav1.FinalizerOrphanDependents, "kubernetes.io/pvc-protection"}

// unsupported says what is lost for the kinds whose upstream loop minikcm lacks.
var unsupported = map[string]string{
	"validatingadmissionpolicies.admissionregistration.k8s.io": "its expressions are not type-checked into its status; it is enforced all the same",
	"storageversionmigrations.storagemigration.k8s.io":         "the migration is not carried out",
	"devicetaintrules.resource.k8s.io":                         "pods are not evicted for a device's taint",
	"podcertificaterequests.certificates.k8s.io":               "the request is not cleaned up",
}

// observe is a loop for rehearsals alone. It speaks of what is no loop's business: other programs' finalizers, and kinds that have no loop.
func observe(l *loop.Loop) {
	type address struct {
		kind *loop.Kind[loop.Object]
		key  loop.Key
	}
	queue := loop.NewQueue(l, "observer", func(p *loop.Pass, a address) error {
		o, _ := a.kind.Get(a.key.Namespace, a.key.Name)
		if loss, ok := unsupported[a.kind.API().GroupResource().String()]; ok {
			a.kind.Explain(p, o, loop.Finding{Text: loss, Unsupported: true})
		}
		for _, finding := range deletionFindings(a.kind.API(), o, p.Now()) {
			a.kind.Explain(p, o, finding)
		}
		return nil
	})
	loop.WatchAll(l, func(k *loop.Kind[loop.Object], _, o loop.Object) {
		if o != nil && (loop.Terminating(o) || unsupported[k.API().GroupResource().String()] != "") {
			queue.Add(address{k, loop.KeyOf(o)})
		}
	})
}

func deletionFindings(api loop.API, o loop.Object, now time.Time) (findings []loop.Finding) {
	if !loop.Terminating(o) {
		return nil
	}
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
