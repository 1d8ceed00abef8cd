package cluster

import (
	"fmt"

	"github.com/minikcm/minikcm/test/lab"
)

const (
	managedBy  = "endpointslice.kubernetes.io/managed-by"
	fromPods   = "endpointslice-controller.k8s.io"
	mirrored   = "endpointslicemirroring-controller.k8s.io"
	podName    = "{.targetRef.name}"
	conditions = "{.targetRef.name} ready={.conditions.ready} serving={.conditions.serving} terminating={.conditions.terminating}"
	webService = "spec: {selector: {app: web}, ports: [{port: 80}]}"
)

func slicesOf(service, manager string) string {
	return fmt.Sprintf("kubernetes.io/service-name=%s,%s=%s", service, managedBy, manager)
}

// endpointsAre renders each endpoint in the selected live slices; .slice is the slice that holds it.
func (s stage) endpointsAre(selector, template string, want ...string) func() error {
	return func() error {
		var got []string
		for _, slice := range s.list("slice", selector) {
			endpoints, _ := slice.Object["endpoints"].([]any)
			delete(slice.Object, "endpoints")
			for _, e := range endpoints {
				if slice.GetDeletionTimestamp() == nil {
					e.(map[string]any)["slice"] = slice.Object
					got = append(got, s.render(e, template))
				}
			}
		}
		return s.same(got, want)
	}
}

// awaitEndpoints waits for the endpoints that a Service gets from its pods.
func (s stage) awaitEndpoints(service, template string, want ...string) {
	s.t.Helper()
	lab.Eventually(s.t, service+" has the expected endpoints", s.endpointsAre(slicesOf(service, fromPods), template, want...))
}

// awaitMirrored waits for the endpoints that a Service gets from its Endpoints object.
func (s stage) awaitMirrored(service, template string, want ...string) {
	s.t.Helper()
	lab.Eventually(s.t, service+" has the expected mirrored endpoints", s.endpointsAre(slicesOf(service, mirrored), template, want...))
}
