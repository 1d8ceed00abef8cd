package backends

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// A Target is the container port that a Service's port names. It is zero for one that gives a number, which every pod takes.
type Target struct {
	Name     string
	Protocol corev1.Protocol
}

// TargetOf returns the target of a Service's port.
func TargetOf(port *corev1.ServicePort) Target {
	if port.TargetPort.Type == intstr.Int {
		return Target{}
	}
	return Target{port.TargetPort.StrVal, port.Protocol}
}

// A Binding is the number that a target has on some pod.
type Binding struct {
	Target
	Number int32
}

// NumberFor returns the number on which the traffic of a port with this binding's target arrives.
func (b Binding) NumberFor(port *corev1.ServicePort) int32 {
	return cmp.Or(b.Number, port.TargetPort.IntVal, port.Port)
}

// Targets finds a Service's targets on pods, in time that does not grow with the number of the Service's ports.
type Targets struct {
	// Ports holds the Service's ports by their targets.
	Ports  map[Target][]*corev1.ServicePort
	bySpec map[*pod.Spec][]Binding
}

// TargetsOf returns a Service's targets, for one pass.
func TargetsOf(s *corev1.Service) *Targets {
	t := &Targets{Ports: map[Target][]*corev1.ServicePort{}, bySpec: map[*pod.Spec][]Binding{}}
	for i := range s.Spec.Ports {
		port := &s.Spec.Ports[i]
		t.Ports[TargetOf(port)] = append(t.Ports[TargetOf(port)], port)
	}
	return t
}

// On returns the targets that a pod has, sorted. Of two ports with one name the first counts, and a sidecar's comes last.
func (t *Targets) On(p *pod.Pod) []Binding {
	if known, ok := t.bySpec[p.Spec]; ok {
		return known
	}
	var found []Binding
	if t.Ports[Target{}] != nil {
		found = append(found, Binding{})
	}
	for _, role := range [...]pod.Role{pod.Main, pod.Sidecar} {
		for _, container := range p.Containers {
			for _, offered := range container.Ports {
				target := Target{offered.Name, offered.Protocol}
				if container.Role == role && offered.Name != "" && t.Ports[target] != nil {
					found = append(found, Binding{target, offered.ContainerPort})
				}
			}
		}
	}
	slices.SortStableFunc(found, func(a, b Binding) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Protocol, b.Protocol))
	})
	t.bySpec[p.Spec] = slices.CompactFunc(found, func(a, b Binding) bool { return a.Target == b.Target })
	return t.bySpec[p.Spec]
}
