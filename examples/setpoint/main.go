// Setpoint is a closed feedback loop. It holds a PromQL signal at a set point, by scaling a workload or by publishing a limit.
package main

import (
	"log"
	"os"

	promapi "github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/cmd/app"
	"github.com/minikcm/minikcm/loop"
)

var (
	policyAPI    = loop.API{Group: "control.example.com", Version: "v1", Kind: "Policy", Resource: "policies", Namespaced: true}
	configMapAPI = loop.API{Version: "v1", Kind: "ConfigMap", Resource: "configmaps", Namespaced: true}
)

func main() {
	address := os.Getenv("PROMETHEUS_URL")
	if address == "" {
		log.Fatal("Set PROMETHEUS_URL to the address of Prometheus")
	}
	client, err := promapi.NewClient(promapi.Config{Address: address})
	if err != nil {
		log.Fatalf("PROMETHEUS_URL: %v", err)
	}
	app.Main(loop.Spec{Name: "setpoint", Setup: func(l *loop.Loop) { setup(l, promv1.NewAPI(client)) }})
}

type controller struct {
	prometheus promv1.API
	policies   *loop.Kind[*policy]
	configMaps *loop.Client[*corev1.ConfigMap]
	discovery  *loop.Discovery
}

func setup(l *loop.Loop, prometheus promv1.API) {
	c := &controller{
		prometheus: prometheus,
		policies:   loop.Watch(l, loop.Typed[*policy](policyAPI)),
		configMaps: loop.Connect(l, loop.Typed[*corev1.ConfigMap](configMapAPI)),
		discovery:  loop.Discover(l),
	}
	// Only a new spec wakes a policy early. Each poll writes a new signal to the status, so Reconcile would never rest.
	queue := loop.NewQueue(l, "setpoint", c.sync)
	c.policies.OnChange(func(old, current *policy) {
		if current != nil && (old == nil || old.Generation != current.Generation) {
			queue.Add(loop.KeyOf(current))
		}
	})
}

func (c *controller) sync(p *loop.Pass, key loop.Key) error {
	pol, exists := c.policies.Get(key.Namespace, key.Name)
	if !exists || loop.Terminating(pol) {
		return nil
	}
	p.WakeAfter(pol.Spec.Interval.Duration)
	report := func(next status) (err error) {
		next.ObservedGeneration, next.LastChange = pol.Generation, pol.Status.LastChange
		if next.Action != hold {
			next.LastChange = metav1.NewMicroTime(p.Now())
		}
		pol, err = c.policies.UpdateStatus(p, pol, func(pol *policy) { pol.Status = next })
		return err
	}

	knob, err := c.knob(p, pol)
	if err != nil {
		return report(status{Output: pol.Status.Output, Action: hold, Reason: "TargetFailed", Message: err.Error()})
	}
	signal, unsure := measure(p.Context(), c.prometheus, pol.Spec, p.Now())
	if unsure != nil {
		return report(status{Output: knob.output, Action: hold, Reason: unsure.reason, Message: unsure.message})
	}
	// The status goes first, so that no change is ever made without its time on record.
	next := decide(pol.Spec, knob.output, pol.Status.LastChange.Time, signal)
	if err := report(next); err != nil || next.Action == hold {
		return err
	}
	if err := knob.set(next.Output); err != nil {
		next.Output, next.Action, next.Reason, next.Message = knob.output, hold, "TargetFailed", err.Error()
	}
	return report(next) // the signal settles from now, however long the change took
}
