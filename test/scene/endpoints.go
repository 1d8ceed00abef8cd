package scene

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
)

const (
	// ManagedBy is the label that says who keeps an EndpointSlice.
	ManagedBy = "endpointslice.kubernetes.io/managed-by"
	// FromPods is ManagedBy's value on the EndpointSlices that are made from pods.
	FromPods = "endpointslice-controller.k8s.io"
	mirrored = "endpointslicemirroring-controller.k8s.io"
	// PodName is a template of an endpoint's pod.
	PodName = "{.targetRef.name}"
	// EndpointConditions is a template of an endpoint's pod and conditions.
	EndpointConditions = "{.targetRef.name} ready={.conditions.ready} serving={.conditions.serving} terminating={.conditions.terminating}"
	// WebService is the body of a Service for the pods labelled app=web.
	WebService = "spec: {selector: {app: web}, ports: [{port: 80}]}"
)

// SlicesOf is a label selector for the EndpointSlices that one manager keeps for a Service.
func SlicesOf(service, manager string) string {
	return fmt.Sprintf("kubernetes.io/service-name=%s,%s=%s", service, ManagedBy, manager)
}

// EndpointsAre renders each endpoint in the selected live slices; .slice is the slice that holds it.
func (s Scene) EndpointsAre(selector, template string, want ...string) func() error {
	return func() error {
		var got []string
		for _, slice := range s.List("slice", selector) {
			endpoints, _ := slice.Object["endpoints"].([]any)
			delete(slice.Object, "endpoints")
			for _, e := range endpoints {
				if slice.GetDeletionTimestamp() == nil {
					e.(map[string]any)["slice"] = slice.Object
					got = append(got, s.Render(e, template))
				}
			}
		}
		return s.SameLines(got, want)
	}
}

// AwaitEndpoints waits for the endpoints that a Service gets from its pods.
func (s Scene) AwaitEndpoints(service, template string, want ...string) {
	s.T.Helper()
	lab.Eventually(s.T, service+" has the expected endpoints", s.EndpointsAre(SlicesOf(service, FromPods), template, want...))
}

// AwaitMirrored waits for the endpoints that a Service gets from its Endpoints object.
func (s Scene) AwaitMirrored(service, template string, want ...string) {
	s.T.Helper()
	lab.Eventually(s.T, service+" has the expected mirrored endpoints", s.EndpointsAre(SlicesOf(service, mirrored), template, want...))
}

// WebOnPort80 is the spec of WebService.
const WebOnPort80 = "selector: {app: web}, ports: [{port: 80}]"

// NewService makes a Service with a spec written as YAML.
func NewService(t *testing.T, c *lab.Cluster, ns, name, spec string) Object {
	t.Helper()
	return Create(t, c, ns, "{apiVersion: v1, kind: Service, metadata: {name: %s, labels: {team: blue}}, spec: {%s}}", name, spec)
}

// HasEndpoints checks an Endpoints object against entries such as "10.0.0.1:80" and
// "10.0.0.2:80 unready", however they are grouped into subsets.
func HasEndpoints(t *testing.T, c *lab.Cluster, ns, name string, want ...string) func() error {
	slices.Sort(want)
	return func() error {
		endpoints, err := c.Client.CoreV1().Endpoints(ns).Get(t.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		var got []string
		for _, s := range endpoints.Subsets {
			for suffix, addresses := range map[string][]corev1.EndpointAddress{"": s.Addresses, " unready": s.NotReadyAddresses} {
				for _, a := range addresses {
					if len(s.Ports) == 0 {
						got = append(got, a.IP+suffix)
					}
					for _, p := range s.Ports {
						got = append(got, fmt.Sprintf("%s:%d%s", a.IP, p.Port, suffix))
					}
				}
			}
		}
		slices.Sort(got)
		return lab.Want(slices.Equal(got, want), "%s listing %q, not %q", name, got, want)
	}
}
