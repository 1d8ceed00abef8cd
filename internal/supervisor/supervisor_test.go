package supervisor

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/minikcm/minikcm/internal/memserver"
	"github.com/minikcm/minikcm/leaderelection"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

// candidate is a supervisor whose connection to the server can fail.
type candidate struct {
	*Supervisor
	server *memserver.Server
	stop   context.CancelFunc
	// failure, if it is set, answers every request.
	failure  atomic.Pointer[apierrors.StatusError]
	sessions atomic.Int32
}

func (c *candidate) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := c.failure.Load(); err != nil {
		return memserver.Failure(err), nil
	}
	return c.server.RoundTrip(r)
}

func (*candidate) CloseIdleConnections() {}

func startCandidate(t *testing.T, server *memserver.Server, identity string) *candidate {
	t.Helper()
	c := &candidate{server: server}
	ctx, stop := context.WithCancel(klog.NewContext(context.Background(), klog.Logger{}))
	supervisor, err := Start(ctx, Config{
		REST: func() (*rest.Config, error) {
			c.sessions.Add(1)
			return &rest.Config{Host: "http://memory", Transport: c, ContentConfig: rest.ContentConfig{ContentType: "application/json"}}, nil
		},
		Loops: []loop.Spec{{Name: "probe", Setup: func(l *loop.Loop) { loop.Watch(l, kinds.Namespaces) }}},
		Election: &leaderelection.Config{
			Namespace: "kube-system", Name: "lease", Identity: identity,
			LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second,
		},
		Clock: clock.RealClock{}, Metrics: prometheus.NewRegistry(),
	})
	if err != nil {
		t.Fatal(err)
	}
	c.Supervisor, c.stop = supervisor, stop
	t.Cleanup(func() {
		stop()
		<-c.Done()
	})
	time.Sleep(time.Second)
	return c
}

func (c *candidate) leads() bool { return c.latest.Load().fence() == nil }

func (c *candidate) rebuildCount(t *testing.T, reason string) float64 {
	t.Helper()
	var metric dto.Metric
	if err := c.rebuilds.WithLabelValues(reason).Write(&metric); err != nil {
		t.Fatal(err)
	}
	return metric.GetCounter().GetValue()
}

func onVirtualTime(t *testing.T, test func(*testing.T, *memserver.Server)) {
	synctest.Test(t, func(t *testing.T) { test(t, memserver.New(37, memserver.BuiltIn()...)) })
}

func TestALeaderThatStopsHandsOverAtOnce(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, server *memserver.Server) {
		first, second := startCandidate(t, server, "first"), startCandidate(t, server, "second")
		if !first.leads() || second.leads() {
			t.Fatalf("first leads: %t, second leads: %t", first.leads(), second.leads())
		}
		for _, check := range second.Ready() {
			if check.Err != nil {
				t.Errorf("the standby fails the check %s: %v", check.Name, check.Err)
			}
		}
		first.stop()
		if err := first.Wait(); err != nil {
			t.Errorf("stopping: %v", err)
		}
		time.Sleep(time.Second)
		if !second.leads() {
			t.Error("the standby has not taken over within a second")
		}
	})
}

func TestALeaderThatLosesItsLeaseStandsByAgain(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, server *memserver.Server) {
		first, second := startCandidate(t, server, "first"), startCandidate(t, server, "second")
		first.failure.Store(apierrors.NewServiceUnavailable("cut off"))
		for range 30 {
			time.Sleep(time.Second)
			if first.leads() && second.leads() {
				t.Fatal("both lead")
			}
		}
		if rebuilds := first.rebuildCount(t, leaseLost); !second.leads() || rebuilds != 1 {
			t.Fatalf("second leads: %t, rebuilds of first: %v", second.leads(), rebuilds)
		}
		first.failure.Store(nil)
		second.stop()
		time.Sleep(time.Minute)
		if !first.leads() {
			t.Error("the former leader does not campaign again")
		}
	})
}

func TestCredentialsThatStayRefusedAreReadOnceMoreAndThenEndIt(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, server *memserver.Server) {
		startCandidate(t, server, "leader")
		standby := startCandidate(t, server, "standby")
		standby.failure.Store(apierrors.NewUnauthorized("expired"))
		if err := standby.Wait(); !errors.Is(err, errRefused) {
			t.Errorf("it ended with %v", err)
		}
		if sessions, rebuilds := standby.sessions.Load(), standby.rebuildCount(t, credentialsRefused); sessions != 2 || rebuilds != 1 {
			t.Errorf("got %d sessions and %v rebuilds, want 2 and 1", sessions, rebuilds)
		}
	})
}
