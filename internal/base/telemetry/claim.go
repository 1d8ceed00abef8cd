package telemetry

import (
	"errors"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

// Claim is one manager's use of a registry that belongs to another program.
type Claim struct {
	prometheus.Registerer

	mu         sync.Mutex
	registered []prometheus.Collector
}

// NewClaim fails if another manager is using the registry, since the two would overwrite each other's gauges.
func NewClaim(registry prometheus.Registerer) (*Claim, error) {
	c := &Claim{Registerer: registry}
	// A vector that has no series is never shown, and still cannot be registered twice.
	marker := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "minikcm_registry_claim", Help: "Marks a registry that a manager uses."}, nil)
	err := c.Register(marker)
	if _, taken := errors.AsType[prometheus.AlreadyRegisteredError](err); taken {
		return nil, errors.New("another manager is using the metrics registry: give each its own, or a name of its own with minikcm.Cluster")
	}
	return c, err
}

// Register adds a collector until the claim is released.
func (c *Claim) Register(collector prometheus.Collector) error {
	if err := c.Registerer.Register(collector); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.registered = append(c.registered, collector)
	return nil
}

// MustRegister is Register, and panics on an error.
func (c *Claim) MustRegister(collectors ...prometheus.Collector) {
	for _, collector := range collectors {
		if err := c.Register(collector); err != nil {
			panic(err)
		}
	}
}

// Release removes all that was registered through the claim. The marker goes last.
func (c *Claim) Release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := len(c.registered) - 1; i >= 0; i-- {
		c.Unregister(c.registered[i])
	}
	c.registered = nil
}
