package backends

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// PortKey is a port of Endpoints in a form that can be compared. It is zero for a subset that has no port.
type PortKey struct {
	Name, AppProtocol string
	Number            int32
	Protocol          corev1.Protocol
}

// PortsOf returns a subset's ports, or else the zero one.
func PortsOf(s corev1.EndpointSubset) (keys []PortKey) {
	if len(s.Ports) == 0 {
		return []PortKey{{}}
	}
	for _, p := range s.Ports {
		keys = append(keys, PortKey{p.Name, ptr.Deref(p.AppProtocol, ""), p.Port, p.Protocol})
	}
	return keys
}

// IsLock reports whether some old program uses the Endpoints to elect a leader.
func IsLock(endpoints metav1.ObjectMeta) bool {
	return metav1.HasAnnotation(endpoints, "control-plane.alpha.kubernetes.io/leader")
}

// Optional returns the value of a field that is left out when it is zero.
func Optional[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}
