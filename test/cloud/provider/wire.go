package provider

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"
)

// Method names a call to the cloud. The older interfaces' calls by name and by provider ID share one.
type Method string

// The cloud's methods.
const (
	Initialize       Method = "Initialize"
	InstanceMetadata Method = "InstanceMetadata"
	InstanceExists   Method = "InstanceExists"
	InstanceShutdown Method = "InstanceShutdown"
	InstanceID       Method = "InstanceID"
	InstanceType     Method = "InstanceType"
	NodeAddresses    Method = "NodeAddresses"
	GetZone          Method = "GetZone"
	GetBalancer      Method = "GetLoadBalancer"
	EnsureBalancer   Method = "EnsureLoadBalancer"
	UpdateBalancer   Method = "UpdateLoadBalancer"
	DeleteBalancer   Method = "EnsureLoadBalancerDeleted"
	ListRoutes       Method = "ListRoutes"
	CreateRoute      Method = "CreateRoute"
	DeleteRoute      Method = "DeleteRoute"
)

// Changes tells whether a call may change the cloud. Initialize may, since real providers start their own loops there.
func (m Method) Changes() bool {
	switch m {
	case Initialize, EnsureBalancer, UpdateBalancer, DeleteBalancer, CreateRoute, DeleteRoute:
		return true
	default:
		return false
	}
}

// Request is one call as the cloud receives it.
type Request struct {
	Method  Method
	Caller  string
	Subject string // It is the name of an instance, of a route's node, or of a Service.
	Cluster string

	Balancer string
	Ports    []int32
	Backends []string

	Route    *cloudprovider.Route
	NameHint string

	// Service and Nodes are what the host passed in. They are sent only with Config.Echo.
	Service *corev1.Service
	Nodes   []*corev1.Node
}

// Answer is what the cloud says to a call, or how it tells the provider to misbehave.
type Answer struct {
	Yes      bool
	Instance *cloudprovider.InstanceMetadata
	Status   *corev1.LoadBalancerStatus
	Routes   []*cloudprovider.Route

	Error      string // The text of a sentinel error stands for that error.
	RetryAfter time.Duration
	Panic      bool
}
