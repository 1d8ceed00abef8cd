// Package autoscaler carries out HorizontalPodAutoscalers.
//
// Once in each period it reads an HPA's target scale and metrics, and works out how many replicas each metric asks for.
// It takes the highest number, damps it by the HPA's stabilization windows and policies, sets the scale, and writes the status.
package autoscaler

import (
	"cmp"
	"errors"
	"reflect"
	"time"

	v2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/minikcm/minikcm/controllers/gates"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// Config holds the loop's settings.
type Config struct {
	// SyncPeriod is the time between readings.
	SyncPeriod time.Duration
	// Tolerance is the relative distance from a target that causes no scaling, unless an HPA has its own.
	Tolerance float64
	// DownscaleStabilization is how long a higher recommendation holds off scaling down, unless an HPA has its own.
	DownscaleStabilization time.Duration
	// CPUInitialization is how long a new pod's CPU use counts only once it is ready.
	CPUInitialization time.Duration
	// InitialReadinessDelay is the time after its start within which a pod that turned unready was never ready.
	InitialReadinessDelay time.Duration
	Gates                 gates.Settings
}

type (
	hpa     = v2.HorizontalPodAutoscaler
	hpaSpec = v2.HorizontalPodAutoscalerSpec
)

type controller struct {
	Config
	hpas      *loop.Kind[*hpa]
	pods      loop.Labels[*pod.Pod]
	discovery *loop.Discovery
	memories  *loop.Memory[*memory]
	peers     *peers
	custom    customVersion
	series    series
}

// memory is what is kept of one HPA between its passes.
type memory struct {
	history history
	// reported holds the conditions that the last pass found, if its status was stored.
	reported conditionSet
	// failure is the last pass's, or nil.
	failure *failure
}

// A failure is a write that has failed. It stands until the next period, since to try again means to read every metric again.
type failure struct {
	err   error
	until time.Time
	spec  *hpaSpec
}

// Setup watches HPAs and pods. An HPA is reconciled at once when its spec changes, and otherwise once in each period.
func (cfg Config) Setup(l *loop.Loop) {
	l.ReportAs("horizontal-pod-autoscaler")
	c := &controller{Config: cfg, hpas: loop.Watch(l, kinds.HorizontalPodAutoscalers), discovery: loop.Discover(l), peers: newPeers()}
	c.pods = loop.ByLabel(loop.Watch(l, pod.Resource))
	c.series = newSeries(l.Metrics())
	c.memories = loop.NewMemory[*memory](c.hpas)
	queue := loop.NewQueue(l, "horizontalpodautoscaler", c.reconcile)
	c.hpas.OnChange(func(old, current *hpa) {
		c.peers.follow(old, current)
		switch {
		case old == nil:
			queue.Add(loop.KeyOf(current))
		case current == nil || old.Generation != current.Generation || !reflect.DeepEqual(old.Spec, current.Spec):
			queue.Reset(loop.KeyOf(old))
		}
	})
	loop.Explainer(c.hpas, c.explain)
}

func (c *controller) reconcile(p *loop.Pass, key loop.Key) error {
	a, exists := c.hpas.Get(key.Namespace, key.Name)
	if !exists {
		return nil
	}
	m := c.memories.Update(a, func(known *memory) *memory { return cmp.Or(known, &memory{}) })
	if last := m.failure; last != nil && p.Now().Before(last.until) && reflect.DeepEqual(last.spec, &a.Spec) {
		p.WakeAt(last.until)
		return last.err
	}
	began := p.Now()
	nextPeriod := began.Add(c.SyncPeriod)
	p.WakeAt(nextPeriod)

	seen := c.observe(p, a)
	d := c.plan(a, seen, m.history, p.Now())
	scaleErr, statusErr := c.apply(p, seen, d, m)

	err := errors.Join(scaleErr, statusErr)
	c.series.record(seen, d, err, p.Now().Sub(began))
	m.failure = nil
	if scaleErr != nil && !transient(scaleErr) || loop.Refused(statusErr) {
		m.failure = &failure{err, nextPeriod, &a.Spec}
	}
	return err
}

// transient reports whether an error says nothing that belongs in the status. A 404 for the scale's path, and not for the target, does.
func transient(err error) bool {
	return loop.Routine(err) && (loop.Absent(err) || !apierrors.IsNotFound(err))
}
