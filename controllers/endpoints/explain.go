package endpoints

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/minikcm/minikcm/controllers/internal/backends"
	"github.com/minikcm/minikcm/loop"
)

func (c *controller) explain(e *loop.Explanation, s *corev1.Service) error {
	explainLoadBalancer(e, s)
	if !backends.Selects(s) {
		e.Add(loop.Finding{Text: "it has no selector, or is an ExternalName, so its endpoints are not taken from pods"})
		return nil
	}
	listed := listingFor(s, c.Of(s)).subsets()
	selector, serving := labels.Set(s.Spec.Selector), map[string]bool{}
	for _, part := range listed {
		for _, a := range part.Addresses {
			serving[a.TargetRef.Name] = true
		}
	}
	selected := loop.ByLabel(c.Pods).Select(s.Namespace, selector.AsSelectorPreValidated())
	if len(selected) == 0 {
		e.Add(loop.Finding{
			Text: fmt.Sprintf("its selector %s matches no pod", selector), Stuck: true,
			Advice: "mend the selector or the pods' labels, or start the pods",
		})
		c.explainNearMisses(e, s)
		return nil
	}
	e.Add(loop.Finding{Text: fmt.Sprintf("its selector %s matches %d pods, of which %d take traffic", selector, len(selected), len(serving))})
	idle := loop.Finding{Text: "some pods are not ready, or have no address of its family", Stuck: len(serving) == 0}
	for _, candidate := range selected {
		if !serving[candidate.Name] && (!candidate.Ready() || !candidate.Active() || backends.Address(candidate, familyOf(s, candidate)) == "") {
			idle.Causes = append(idle.Causes, c.Pods.Ref(candidate))
		}
	}
	if len(idle.Causes) > 0 {
		e.Add(idle)
	}
	targets, offered := backends.TargetsOf(s), map[backends.Target]bool{}
	for _, candidate := range selected {
		for _, binding := range targets.On(candidate) {
			offered[binding.Target] = true
		}
	}
	for _, port := range s.Spec.Ports {
		if !offered[backends.TargetOf(&port)] {
			e.Add(loop.Finding{
				Text:  fmt.Sprintf("no pod has a %s port named %q, the target of its port %d", port.Protocol, port.TargetPort.StrVal, port.Port),
				Stuck: true, Advice: "give a container's port that name, or set targetPort to a number",
			})
		}
	}
	return nil
}

// balancerPatience is how long a cloud may take to give a Service an address.
const balancerPatience = 2 * time.Minute

func explainLoadBalancer(e *loop.Explanation, s *corev1.Service) {
	if s.Spec.Type != corev1.ServiceTypeLoadBalancer || len(s.Status.LoadBalancer.Ingress) > 0 || loop.Terminating(s) {
		return
	}
	finding := loop.Finding{
		Text: "it is a LoadBalancer, and nothing has given it an address", Stuck: e.Now().Sub(s.CreationTimestamp.Time) > balancerPatience,
		Advice: "check that a cloud-controller-manager or another load balancer's controller runs, and read its log",
	}
	if class := s.Spec.LoadBalancerClass; class != nil {
		finding.Advice = "check that the controller of the loadBalancerClass " + *class + " runs, and read its log"
	}
	e.Add(finding)
}

// explainNearMisses names pods that differ from the selector in one label, one pod for each way to differ.
func (c *controller) explainNearMisses(e *loop.Explanation, s *corev1.Service) {
	const enough = 3
	examples := map[string]string{}
	for _, candidate := range c.Pods.List(s.Namespace) {
		var misses []string
		for key, want := range s.Spec.Selector {
			if got, has := candidate.Labels[key]; has && got != want {
				misses = append(misses, fmt.Sprintf("has %s=%s, not %s", key, got, want))
			} else if !has && len(s.Spec.Selector) > 1 {
				misses = append(misses, "lacks the label "+key)
			}
		}
		if len(misses) == 1 && (examples[misses[0]] == "" || candidate.Name < examples[misses[0]]) {
			examples[misses[0]] = candidate.Name
		}
	}
	for _, miss := range slices.Sorted(maps.Keys(examples))[:min(len(examples), enough)] {
		e.Add(loop.Finding{Text: fmt.Sprintf("the pod %s nearly matches: it %s", examples[miss], miss)})
	}
}
