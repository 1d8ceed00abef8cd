package balancer

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/loop"
)

func (c *controller) explain(e *loop.Explanation, service *corev1.Service) error {
	const advice = "if that lasts, kubectl describe shows the cloud's answer among the Service's Events"
	switch {
	case wantsBalancer(service) && len(service.Status.LoadBalancer.Ingress) > 0:
	case wantsBalancer(service) && c.provider.Balancers == nil:
		e.Add(loop.Finding{Text: "it has no address, and the cloud provider has no load balancers", Stuck: true})
	case wantsBalancer(service):
		e.Add(loop.Finding{Text: "it waits for the cloud to make its load balancer", Advice: advice})
	case needsCleanup(service, balancer{}):
		e.Add(loop.Finding{Text: "it waits for the cloud to delete its load balancer", Advice: advice})
	}
	return nil
}
