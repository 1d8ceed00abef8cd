package balancer

import (
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/loop"
)

// A balancer is what this leader knows of one that may exist in the cloud.
type balancer struct {
	// service is the Service as it was last seen. It is nil if nothing is known.
	service *corev1.Service
	// ensured is set while the cloud is known to have what that Service asks for, with these backends.
	ensured  bool
	backends digest
	// updatedAt is when the backends were last updated, or zero.
	updatedAt time.Time
	// status is what the last ensure has returned, or nil. Published is set once the Service has had it.
	status    *corev1.LoadBalancerStatus
	published bool
	// deleted is set when only the finalizer is left to remove.
	deleted bool
}

// A ledger holds the balancers by their Services' keys. Unlike a [loop.Memory] it outlasts a
// Service, so that a balancer is deleted even if somebody has taken the finalizer off.
type ledger struct {
	mu        sync.Mutex
	balancers map[loop.Key]balancer
}

func (l *ledger) get(key loop.Key) balancer {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.balancers[key]
}

func (l *ledger) set(b balancer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.balancers == nil {
		l.balancers = map[loop.Key]balancer{}
	}
	l.balancers[loop.KeyOf(b.service)] = b
}

func (l *ledger) forget(key loop.Key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.balancers, key)
}

func (l *ledger) keys() []loop.Key {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.balancers))
}
