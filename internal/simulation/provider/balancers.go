package provider

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/internal/simulation/addresses"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

// SetupBalancers gives an address to each Service of the type LoadBalancer that has neither an address nor a loadBalancerClass.
func SetupBalancers(l *loop.Loop) {
	services := loop.Watch(l, kinds.Services)
	pool := addresses.ForBalancers(services)
	loop.Reconcile(services, "simulated_balancers", func(p *loop.Pass, service *corev1.Service) error {
		wanted := service.Spec.Type == corev1.ServiceTypeLoadBalancer && service.Spec.LoadBalancerClass == nil
		if !wanted || loop.Terminating(service) || len(service.Status.LoadBalancer.Ingress) > 0 {
			return nil
		}
		_, err := services.UpdateStatus(p, service, func(s *corev1.Service) {
			s.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: pool.Next(), IPMode: new(corev1.LoadBalancerIPModeVIP)}}
		})
		return err
	})
}
