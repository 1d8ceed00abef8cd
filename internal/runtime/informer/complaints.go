package informer

import (
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"
)

// A failure is told of once it has happened failuresWorthTelling times in a row, or has lasted for outageWorthTelling.
const failuresWorthTelling, outageWorthTelling = 4, 15 * time.Second

// complaints says which resources cannot be read: once in the log, and for as long as it lasts in a metric.
type complaints struct {
	logger  klog.Logger
	failing *prometheus.GaugeVec

	mu         sync.Mutex
	byResource map[string]int // Several caches may hold one resource.
	ofServer   int            // Those that are about the whole API server share one line in the log.
}

// A complaint is one cache's part in that.
type complaint struct {
	*complaints
	resource          string
	made, aboutServer bool
}

func (c *complaint) make(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	aboutServer := concernsWholeServer(err)
	if c.made && (aboutServer || !c.aboutServer) {
		return
	}
	if c.made {
		c.ofServer-- // The server is back, and this resource has a fault of its own.
	} else {
		c.byResource[c.resource]++
		c.failing.WithLabelValues(c.resource).Set(1)
	}
	c.made, c.aboutServer = true, aboutServer
	if !aboutServer {
		c.logger.Error(err, "Cannot list or watch; the work that needs it waits", "resource", c.resource)
		return
	}
	c.ofServer++
	if c.ofServer == 1 {
		c.logger.Error(err, "Cannot list or watch anything on the API server; all work waits")
	}
}

func (c *complaint) withdraw() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.made {
		return
	}
	c.made = false
	if c.aboutServer {
		c.ofServer--
	}
	c.byResource[c.resource]--
	if c.byResource[c.resource] == 0 {
		delete(c.byResource, c.resource)
		c.failing.DeleteLabelValues(c.resource)
	}
}

func concernsWholeServer(err error) bool {
	return errors.As(err, new(*net.OpError)) || errors.As(err, new(*tls.CertificateVerificationError)) || apierrors.IsUnauthorized(err)
}
