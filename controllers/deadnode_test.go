package controllers_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/minikcm/minikcm/controllers/nodelifecycle"
	"github.com/minikcm/minikcm/controllers/podgc"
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

// crowd puts ten pods into each of five slow namespaces.
func (w *world) crowd(body string) {
	for i := range 50 {
		w.put("pods", fmt.Sprint("slow-", i%5), fmt.Sprint("pod-", i), "%s", body)
	}
}

func (w *world) unready(namespace, name string) bool {
	return w.shows("pods", namespace, name, `"status":"False","type":"Ready"`)
}

func TestHangingWritesKeepNoOtherPodReadyOnADeadNode(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("nodes", "", "dead", isReady)
		w.crowd("spec: {nodeName: dead}, " + isReady)
		w.put("pods", "bystander", "web", "spec: {nodeName: dead}, "+isReady)
		w.put("pods", "slow-0", "exempt", "metadata: {ownerReferences: [{uid: other, controller: true}]}, spec: {nodeName: dead}, "+isReady)
		w.intercept(hang(func(r request) bool { return inSlow(r) && r.name != "exempt" }))
		w.run(lifecycle.Setup)
		w.pass(grace + 2*time.Second)
		w.expect(w.unready("bystander", "web"), "another tenant's pod is still ready")
		w.expect(w.unready("slow-0", "exempt"), "another workload's pod is still ready")
		w.intercept(nil)
		w.pass(time.Minute)
		for i := range 50 {
			w.expect(w.unready(fmt.Sprint("slow-", i%5), fmt.Sprint("pod-", i)), "pod %d is still ready", i)
		}
		w.expectNoAlarm()
	})
}

func TestHangingWritesDelayNoOtherTenantsEviction(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("nodes", "", "drained", isReady)
		w.crowd("spec: {nodeName: drained}")
		w.put("pods", "bystander", "web", "spec: {nodeName: drained}")
		w.intercept(hang(inSlow))
		w.run(eviction.Setup)
		w.put("nodes", "", "drained", "spec: {taints: [{key: drain, effect: NoExecute}]}")
		w.pass(2 * time.Second)
		w.expect(!w.exists("pods", "bystander", "web"), "the pod is still there")
	})
}

func TestARefusedEvictionMarksItsPodOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("nodes", "", "drained", "spec: {taints: [{key: drain, effect: NoExecute}]}")
		w.put("pods", "ns", "web", "spec: {nodeName: drained}")
		w.intercept(refuse(func(r request) bool { return r.verb == "delete" }))
		w.run(eviction.Setup)
		sent := w.during(time.Minute)
		w.expect(sent["patch pods"] == 0 && sent["delete pods"] > 0 && sent["delete pods"] < 10, "the retries cost %v", sent)
		w.expect(fmt.Sprint(w.warned()) == "[web: FailedReconcile]", "the warnings are %q", w.warned())
		w.intercept(nil)
		w.pass(time.Minute)
		w.expect(!w.exists("pods", "ns", "web"), "the pod is still there")
		w.expectNoAlarm()
	})
}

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

func TestHangingWritesDelayNoOtherTenantsPodCollection(t *testing.T) {
	for name, c := range map[string]struct {
		pod string
		due time.Duration
	}{
		"of a node that is gone": {"spec: {nodeName: gone}", 40 * time.Second},
		"past the threshold":     {"spec: {nodeName: node}, status: {phase: Succeeded}", 5 * time.Second},
		"never scheduled":        {`metadata: {deletionTimestamp: "2000-01-01T00:00:00Z"}`, 0},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.put("nodes", "", "node", isReady)
				w.intercept(hang(inSlow))
				w.run(podgc.Config{TerminatedThreshold: 1}.Setup)
				w.crowd(c.pod)
				w.pass(7 * time.Second)
				w.put("pods", "bystander", "doomed", "%s", c.pod)
				w.put("pods", "bystander", "newest", "spec: {nodeName: node}, status: {phase: Succeeded}")
				w.pass(c.due + time.Second)
				w.expect(!w.exists("pods", "bystander", "doomed") && w.exists("pods", "bystander", "newest"), "the wrong pods remain")
				w.expectNoAlarm()
			})
		})
	}
}

func TestAFinishedPodThatIsBackWithinTheThresholdIsKept(t *testing.T) {
	inWorld(t, func(w *world) {
		for _, name := range []string{"a", "b", "c"} {
			w.put("pods", "slow", name, "status: {phase: Succeeded}")
		}
		w.intercept(refuse(inSlow))
		w.run(podgc.Config{TerminatedThreshold: 1}.Setup)
		w.pass(time.Minute)
		w.remove("pods", "slow", "c")
		w.pass(6 * time.Second)
		w.intercept(nil)
		w.pass(time.Minute)
		w.expect(!w.exists("pods", "slow", "a") && w.exists("pods", "slow", "b"), "the wrong pods remain")
	})
}
