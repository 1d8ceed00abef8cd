package controllers_test

import (
	"context"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/minikcm/minikcm/controllers/nodelifecycle"
	"github.com/minikcm/minikcm/controllers/tainteviction"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/internal/runtime/stubserver"
)

const (
	grace   = 50 * time.Second
	isReady = `status: {phase: Running, conditions: [{type: Ready, status: "True"}]}`
)

var (
	lifecycle = nodelifecycle.Config{
		MonitorPeriod: 5 * time.Second, GracePeriod: grace, StartupGracePeriod: grace, EvictionRate: 1, UnhealthyZoneThreshold: 0.55,
	}
	eviction = tainteviction.Config{NodeGracePeriod: grace}
)

func TestADeadNodeIsEmptiedBehindAProxyThatEndsWatches(t *testing.T) {
	for name, throttles := range map[string]bool{"resets": false, "resets and throttles": true} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.put("nodes", "", "dead", isReady)
				w.put("nodes", "", "living", isReady)
				w.put("pods", "ns", "web", "spec: {nodeName: dead, tolerations: [{operator: Exists, tolerationSeconds: 30}]}, "+isReady)
				began := time.Now()
				w.intercept(func(r request) (*http.Response, error) {
					const period = 20 * time.Second
					into := time.Since(began) % period
					switch {
					case r.verb != "watch":
						return nil, nil
					case throttles && into < 4*time.Second:
						response, err := stubserver.Failure(http.StatusTooManyRequests, "TooManyRequests", "later")
						response.Header.Set("Retry-After", "5")
						return response, err
					}
					return stubserver.Stream(r.Request, func(out io.Writer) error {
						ctx, cancel := context.WithCancel(r.Context())
						go func() {
							timing.Sleep(ctx, period-into)
							cancel()
						}()
						_ = w.watch(ctx, r, out)
						return io.ErrUnexpectedEOF
					})
				})
				w.run(lifecycle.Setup, eviction.Setup)
				for w.exists("pods", "ns", "web") {
					w.expect(time.Since(began) < grace+time.Minute, "the pod is still there")
					w.put("leases", "kube-node-lease", "living", "spec: {renewTime: %q}", time.Now().UTC().Format("2006-01-02T15:04:05.000000Z"))
					w.pass(5 * time.Second)
				}
				w.expect(time.Since(began) > grace+30*time.Second, "the pod went after only %v", time.Since(began))
				w.expect(!w.shows("nodes", "", "living", "Unknown"), "the living node was taken for dead")
			})
		})
	}
}
