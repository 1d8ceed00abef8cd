package cluster

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/minikcm/minikcm/test/scene"
)

// pod is the body of a pod or pod template. By default it is labelled app=web, sits on node-0 and becomes ready.
type pod struct {
	app, image, node      string // node "-" leaves it to the scheduler
	meta, spec, container string // further YAML fields
}

func (p pod) String() string {
	return fmt.Sprintf("metadata: {labels: {app: %s}, %s}, spec: {nodeName: %q, containers: [{name: app, image: %q, %s}], %s}",
		cmp.Or(p.app, "web"), p.meta, strings.TrimPrefix(cmp.Or(p.node, "node-0"), "-"), cmp.Or(p.image, "app"), p.container, p.spec)
}

func (s stage) pod(name string, p pod) {
	s.t.Helper()
	s.create("pod/"+name, p.String())
}

// workload creates a Deployment or StatefulSet.
func (s stage) workload(ref string, replicas int, p pod, spec string) {
	s.t.Helper()
	s.create(ref, fmt.Sprintf("spec: {replicas: %d, selector: {matchLabels: {app: %s}}, template: {%s}, %s}", replicas, cmp.Or(p.app, "web"), p, spec))
}

// running reports a lab.ImageManual pod as running, with these addresses if any are given.
func (s stage) running(name string, ready bool, ips ...string) {
	s.t.Helper()
	scene.Report(s.t, scene.Pod(s.t, s.Cluster, s.ns, name), ready, ips...)
}

func (s stage) finish(name string, code int32) {
	s.t.Helper()
	scene.Exit(s.t, scene.Pod(s.t, s.Cluster, s.ns, name), code)
}
