// Package addresses hands out addresses from 198.18.0.0/15, which is set aside for tests and leads nowhere.
package addresses

import (
	"net/netip"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/loop"
)

const poolSize = 1<<16 - 2

// A Pool counts up through one half of the range, and passes over the addresses that are in use.
type Pool struct {
	secondByte byte
	inUse      func(address string) bool
	count      atomic.Uint32
}

// ForPods returns the pool of pods' addresses. Call it in Setup.
func ForPods(pods *loop.Kind[*corev1.Pod]) *Pool {
	byAddress := loop.NewIndex(pods, "address", func(p *corev1.Pod) []string { return []string{p.Status.PodIP} })
	return &Pool{secondByte: 18, inUse: func(address string) bool { return byAddress.Count(address) > 0 }}
}

// ForBalancers returns the pool of load balancers' addresses. Call it in Setup.
func ForBalancers(services *loop.Kind[*corev1.Service]) *Pool {
	byAddress := loop.NewIndex(services, "address", func(s *corev1.Service) (addresses []string) {
		for _, ingress := range s.Status.LoadBalancer.Ingress {
			addresses = append(addresses, ingress.IP)
		}
		return addresses
	})
	return &Pool{secondByte: 19, inUse: func(address string) bool { return byAddress.Count(address) > 0 }}
}

// Next returns a free address or, if all are in use, any.
func (p *Pool) Next() (address string) {
	for range poolSize {
		n := (p.count.Add(1)-1)%poolSize + 1
		address = netip.AddrFrom4([4]byte{198, p.secondByte, byte(n >> 8), byte(n)}).String()
		if !p.inUse(address) {
			break
		}
	}
	return address
}
