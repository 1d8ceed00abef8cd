package process

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

const (
	leaseName     = "kube-controller-manager"
	leaseDuration = 10 * time.Second
)

// candidate is a manager that stands for election through a proxy of its own, which tells its requests from its rival's.
type candidate struct {
	*lab.Manager
	campaigning atomic.Bool // has asked about the Lease
	cutOff      atomic.Bool // its requests about the Lease get no answer

	mu     sync.Mutex
	writes []string // other than for election, credentials and events
}

func stand(t *testing.T, c *lab.Cluster, bin string, flags ...string) *candidate {
	t.Helper()
	m, proxy := &candidate{}, c.NewProxy()
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
		switch path := r.URL.Path; {
		case strings.Contains(path, "/kube-system/leases"):
			m.campaigning.Store(true)
			if m.cutOff.Load() {
				<-r.Context().Done()
				return
			}
		case r.Method == http.MethodGet, strings.Contains(path, "/kube-system/serviceaccounts"),
			strings.HasSuffix(path, "reviews"), strings.Contains(path, "/kube-system/events"):
		default:
			m.mu.Lock()
			m.writes = append(m.writes, r.Method+" "+path)
			m.mu.Unlock()
		}
		forward(w)
	})
	m.Manager = c.ManageWith(t, bin, append([]string{
		proxy.Flag(), "--controllers=replicaset,serviceaccount,root-ca-cert-publisher,endpoint,garbagecollector", "--leader-elect=true",
		"--leader-elect-lease-duration=" + leaseDuration.String(), "--leader-elect-renew-deadline=8s", "--leader-elect-retry-period=500ms",
	}, flags...)...)
	lab.Eventually(t, "the manager stands for election", func() error { return lab.Want(m.campaigning.Load(), "no request about the Lease") })
	return m
}

// drain returns the writes since the last call.
func (m *candidate) drain() (writes []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	writes, m.writes = m.writes, nil
	return writes
}

func (m *candidate) silent() error {
	writes := m.drain()
	return lab.Want(len(writes) == 0, "the writes %v", writes)
}

func lease(t *testing.T, c *lab.Cluster) coordinationv1.LeaseSpec {
	t.Helper()
	return lab.OK(c.Client.CoordinationV1().Leases("kube-system").Get(t.Context(), leaseName, get))(t).Spec
}

func holder(t *testing.T, c *lab.Cluster) string { return ptr.Deref(lease(t, c).HolderIdentity, "") }

// vacate spares a scenario the wait for the Lease of the one before.
func vacate(t *testing.T, c *lab.Cluster) {
	_ = c.Client.CoordinationV1().Leases("kube-system").Delete(t.Context(), leaseName, metav1.DeleteOptions{})
}

// busy makes work for whoever leads, for longer than a lease lasts, while check must hold.
func busy(s scene.Scene, what string, check func() error) {
	t := s.T
	t.Helper()
	var round int32
	lab.Stays(t, leaseDuration+2*time.Second, what, func() error {
		round++
		s.Scale("rs/web", 1+round%3)
		return check()
	})
	s.Scale("rs/web", 4)
	lab.Eventually(t, "the leader is at work", s.HasPods("web", 4))
	lab.Must(t, check())
}
