package provider

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	cloudprovider "k8s.io/cloud-provider"
)

// BalancerAnnotation holds the name of a Service's balancer, if the provider has a clientset.
const BalancerAnnotation = "testcloud.example/balancer"

func aboutService(method Method, cluster string, service *corev1.Service, nodes []*corev1.Node) Request {
	request := Request{
		Method: method, Subject: service.Name, Cluster: cluster,
		Balancer: cloudprovider.DefaultLoadBalancerName(service), Service: service, Nodes: nodes,
	}
	for _, port := range service.Spec.Ports {
		request.Ports = append(request.Ports, port.Port)
	}
	for _, node := range nodes {
		request.Backends = append(request.Backends, node.Name)
	}
	return request
}

func (p *provider) GetLoadBalancerName(_ context.Context, _ string, service *corev1.Service) string {
	return cloudprovider.DefaultLoadBalancerName(service)
}

func (p *provider) GetLoadBalancer(ctx context.Context, cluster string, service *corev1.Service) (*corev1.LoadBalancerStatus, bool, error) {
	answer, err := p.call(ctx, aboutService(GetBalancer, cluster, service, nil))
	return answer.Status, answer.Yes, err
}

func (p *provider) EnsureLoadBalancer(
	ctx context.Context, cluster string, service *corev1.Service, nodes []*corev1.Node,
) (*corev1.LoadBalancerStatus, error) {
	request := aboutService(EnsureBalancer, cluster, service, nodes)
	answer, err := p.call(ctx, request)
	if err == nil && p.client != nil && service.Annotations[BalancerAnnotation] == "" {
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, BalancerAnnotation, request.Balancer)
		_, err = p.client.CoreV1().Services(service.Namespace).Patch(ctx, service.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return answer.Status, err
}

func (p *provider) UpdateLoadBalancer(ctx context.Context, cluster string, service *corev1.Service, nodes []*corev1.Node) error {
	_, err := p.call(ctx, aboutService(UpdateBalancer, cluster, service, nodes))
	return err
}

func (p *provider) EnsureLoadBalancerDeleted(ctx context.Context, cluster string, service *corev1.Service) error {
	_, err := p.call(ctx, aboutService(DeleteBalancer, cluster, service, nil))
	return err
}

func (p *provider) ListRoutes(ctx context.Context, cluster string) ([]*cloudprovider.Route, error) {
	answer, err := p.call(ctx, Request{Method: ListRoutes, Cluster: cluster})
	return answer.Routes, err
}

func (p *provider) CreateRoute(ctx context.Context, cluster, nameHint string, route *cloudprovider.Route) error {
	_, err := p.call(ctx, Request{Method: CreateRoute, Subject: string(route.TargetNode), Cluster: cluster, Route: route, NameHint: nameHint})
	return err
}

func (p *provider) DeleteRoute(ctx context.Context, cluster string, route *cloudprovider.Route) error {
	_, err := p.call(ctx, Request{Method: DeleteRoute, Subject: string(route.TargetNode), Cluster: cluster, Route: route})
	return err
}
