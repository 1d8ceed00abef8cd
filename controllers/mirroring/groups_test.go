package mirroring

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestGroups(t *testing.T) {
	type subsets = []corev1.EndpointSubset
	on := func(port int32, ready, unready string) (s corev1.EndpointSubset) {
		if port != 0 {
			s.Ports = []corev1.EndpointPort{{Port: port}}
		}
		for ip := range strings.FieldsSeq(ready) {
			s.Addresses = append(s.Addresses, corev1.EndpointAddress{IP: ip})
		}
		for ip := range strings.FieldsSeq(unready) {
			s.NotReadyAddresses = append(s.NotReadyAddresses, corev1.EndpointAddress{IP: ip})
		}
		return s
	}
	for want, given := range map[string]subsets{
		"IPv4 80 81 10.0.0.1=true; [] 0":                     {on(80, "10.0.0.1", ""), on(81, "10.0.0.1", "")},
		"IPv4 80 10.0.0.1=true 10.0.0.2=true; [] 0":          {on(80, "10.0.0.1", ""), on(80, "10.0.0.2", "")},
		"IPv4 80 10.0.0.1=false; [] 0":                       {on(80, "", "10.0.0.1"), on(80, "10.0.0.1", "")},
		"IPv4 10.0.0.1=true; IPv6 fd00::1=true; [] 0":        {on(0, "010.0.0.1 FD00:0::1", "")},
		"IPv4 80 10.0.0.1=true; [nonsense] 0":                {on(80, "nonsense 10.0.0.1", "")},
		"IPv4 80 10.0.0.8=true 10.0.0.9=true; [] 1":          {on(80, "10.0.0.8 10.0.0.9", "10.0.0.1")},
		"IPv4 80 10.0.0.1=true; IPv4 81 10.0.0.2=true; [] 0": {on(80, "10.0.0.1", ""), on(81, "10.0.0.2", "")},
	} {
		groups, invalid, dropped := groupsOf(given, 2)
		got := ""
		for _, g := range groups {
			got += string(g.Family)
			for _, p := range g.Ports {
				got += fmt.Sprint(" ", *p.Port)
			}
			for _, e := range g.Endpoints {
				got += fmt.Sprintf(" %s=%t", e.Addresses[0], *e.Conditions.Ready)
			}
			got += "; "
		}
		got += fmt.Sprint(invalid, dropped)
		if got != want {
			t.Errorf("%q, not %q", got, want)
		}
	}
}

func TestManyPortsAndAddressesAreNotMultiplied(t *testing.T) {
	const n = 1000
	var wide corev1.EndpointSubset
	var narrow []corev1.EndpointSubset
	for i := range n {
		port := corev1.EndpointPort{Name: fmt.Sprint("p", i), Port: int32(i + 1)}
		wide.Ports = append(wide.Ports, port)
		wide.Addresses = append(wide.Addresses, corev1.EndpointAddress{IP: fmt.Sprintf("fd00::%x", i)})
		narrow = append(narrow, corev1.EndpointSubset{
			Ports: []corev1.EndpointPort{port}, Addresses: []corev1.EndpointAddress{{IP: fmt.Sprintf("fd01::%x", i)}},
		})
	}
	for want, given := range map[int][]corev1.EndpointSubset{n: {wide}, 2 * n: append(narrow, wide)} {
		groups, _, _ := groupsOf(given, n)
		listed, served := 0, 0
		for _, g := range groups {
			listed += len(g.Endpoints)
			served += len(g.Endpoints) * len(g.Ports)
		}
		if listed != want || served != n*n+want-n {
			t.Errorf("%d addresses became %d endpoints, for %d pairs of port and address", want, listed, served)
		}
	}
}
