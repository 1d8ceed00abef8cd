package backends

import (
	"maps"
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"
	netutils "k8s.io/utils/net"

	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// Families returns a Service's address families, the primary first. It guesses only for one that was stored before it could name them.
func Families(s *corev1.Service) []corev1.IPFamily {
	switch {
	case len(s.Spec.IPFamilies) > 0:
		return s.Spec.IPFamilies
	case strings.Contains(s.Spec.ClusterIP, ":"):
		return []corev1.IPFamily{corev1.IPv6Protocol}
	case strings.Contains(s.Spec.ClusterIP, "."):
		return []corev1.IPFamily{corev1.IPv4Protocol}
	}
	return []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol}
}

// Address returns a pod's address of a family in its canonical form, or "" if it has none that parses.
func Address(p *pod.Pod, family corev1.IPFamily) string {
	for _, text := range p.IPs {
		if ip, err := netip.ParseAddr(text); err == nil && ip.Is4() { // This is the common case, and the text is canonical already.
			if family == corev1.IPv4Protocol {
				return text
			}
		} else if ip := netutils.ParseIPSloppy(text); ip != nil && (ip.To4() != nil) == (family == corev1.IPv4Protocol) {
			return ip.String()
		}
	}
	return ""
}

// Hostname returns the name that a pod has under a Service in DNS, or "".
func Hostname(p *pod.Pod, s *corev1.Service) string {
	if p.Subdomain == s.Name {
		return p.Hostname
	}
	return ""
}

// Reference returns an endpoint's reference to its pod.
func Reference(p *pod.Pod) *corev1.ObjectReference {
	return &corev1.ObjectReference{Kind: "Pod", Namespace: p.Namespace, Name: p.Name, UID: p.UID}
}

// Labels returns the labels that a Service hands on to its endpoints. The map is the caller's.
func Labels(s *corev1.Service) map[string]string {
	inherited := map[string]string{}
	maps.Copy(inherited, s.Labels)
	delete(inherited, corev1.IsHeadlessService)
	if s.Spec.ClusterIP == corev1.ClusterIPNone {
		inherited[corev1.IsHeadlessService] = ""
	}
	return inherited
}
