package scene

import (
	"cmp"
	"fmt"
	"strings"
)

// PodBody is the body of a pod or pod template. By default it is labelled app=web, sits on node-0 and becomes ready.
type PodBody struct {
	App, Image, Node      string // node "-" leaves it to the scheduler
	Meta, Spec, Container string // further YAML fields
}

func (p PodBody) String() string {
	return fmt.Sprintf("metadata: {labels: {app: %s}, %s}, spec: {nodeName: %q, containers: [{name: app, image: %q, %s}], %s}",
		cmp.Or(p.App, "web"), p.Meta, strings.TrimPrefix(cmp.Or(p.Node, "node-0"), "-"), cmp.Or(p.Image, "app"), p.Container, p.Spec)
}

// AddPod creates a pod.
func (s Scene) AddPod(name string, p PodBody) {
	s.T.Helper()
	s.Create("pod/"+name, p.String())
}

// AddWorkload creates a Deployment or StatefulSet.
func (s Scene) AddWorkload(ref string, replicas int, p PodBody, spec string) {
	s.T.Helper()
	s.Create(ref, fmt.Sprintf("spec: {replicas: %d, selector: {matchLabels: {app: %s}}, template: {%s}, %s}", replicas,
		cmp.Or(p.App, "web"), p, spec))
}
