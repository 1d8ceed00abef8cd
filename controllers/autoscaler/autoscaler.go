// Package autoscaler is the horizontal pod autoscaler.
//
// At each period it reads an autoscaler's metrics, sets the scale of its target, and writes its status.
package autoscaler

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	v2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/scale"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// Config holds the loop's settings.
type Config struct {
	// SyncPeriod is the time between readings.
	SyncPeriod time.Duration
	// Tolerance is the relative distance from a target that causes no scaling, unless an autoscaler has its own.
	Tolerance float64
	// DownscaleStabilization is how long a higher recommendation holds off scaling down, unless an autoscaler has its own.
	DownscaleStabilization time.Duration
	// CPUInitialization is how long a new pod's CPU use counts only once it is ready.
	CPUInitialization time.Duration
	// InitialReadinessDelay is the time after its start within which a pod that turned unready was never ready.
	InitialReadinessDelay time.Duration
}

type (
	hpa     = v2.HorizontalPodAutoscaler
	hpaSpec = v2.HorizontalPodAutoscalerSpec
)

type controller struct {
	Config
	autoscalers *loop.Kind[*hpa]
	pods        loop.Labels[*pod.Pod]
	discovery   *loop.Discovery
	memories    *memories
}

// Setup is the loop.
func (cfg Config) Setup(l *loop.Loop) {
	l.ReportAs("horizontal-pod-autoscaler")
	c := &controller{Config: cfg, autoscalers: loop.Watch(l, kinds.HorizontalPodAutoscalers), discovery: loop.Discover(l), memories: newMemories()}
	c.pods = loop.ByLabel(loop.Watch(l, pod.Resource))
	queue := loop.NewQueue(l, "horizontalpodautoscaler", c.pass)
	c.autoscalers.OnChange(func(old, current *hpa) {
		c.memories.follow(old, current)
		switch {
		case old == nil:
			queue.Add(loop.KeyOf(current))
		case current == nil || old.Generation != current.Generation || !reflect.DeepEqual(old.Spec, current.Spec):
			queue.Reset(loop.KeyOf(old))
		}
	})
}

func (c *controller) pass(p *loop.Pass, key loop.Key) error {
	a, exists := c.autoscalers.Get(key.Namespace, key.Name)
	if !exists {
		return nil
	}
	m := c.memories.of(a)
	if m == nil {
		return nil // Its handler is about to wake it.
	}
	if last := m.setback; last != nil && p.Now().Before(last.until) && reflect.DeepEqual(last.spec, &a.Spec) {
		p.WakeAt(last.until)
		return last.err
	}
	next := p.Now().Add(c.SyncPeriod)
	p.WakeAt(next)
	r := &round{controller: c, memory: m, pass: p, hpa: a, status: a.Status.DeepCopy()}
	scaleErr, statusErr := r.run()
	err := errors.Join(scaleErr, statusErr)
	m.setback = nil
	if scaleErr != nil && !transient(scaleErr) || loop.Refused(statusErr) {
		m.setback = &setback{err, next, &a.Spec}
	}
	return err
}

// transient reports whether an error says nothing that belongs in the status. A 404 for the scale's path, and not for the target, does.
func transient(err error) bool {
	return loop.Routine(err) && (loop.Absent(err) || !apierrors.IsNotFound(err))
}

// A round is one pass over one autoscaler.
type round struct {
	*controller
	*memory
	pass       *loop.Pass
	hpa        *hpa
	status     *v2.HorizontalPodAutoscalerStatus
	conditions []condition
	// postponed is the error of a metric that could not be asked for yet, if that has kept the round from deciding.
	postponed error
}

// discard takes back what the round has found, when another is to follow at once.
func (r *round) discard() { r.status, r.conditions = r.hpa.Status.DeepCopy(), nil }

func (r *round) run() (scaleErr, statusErr error) {
	r.status.ObservedGeneration = observedGeneration(r.hpa)
	scaleErr = r.autoscale()
	p := r.pass
	if at := r.history.lastChange(); !at.IsZero() {
		// Every round sets it, in case the status of the round that scaled could not be written.
		r.status.LastScaleTime = new(metav1.NewTime(at).Rfc3339Copy())
	}
	r.status.Conditions = merge(r.status.Conditions, r.reported, r.conditions, p.Now())
	if p.Rehearsal() {
		r.explain()
	}
	_, statusErr = r.autoscalers.UpdateStatus(p, r.hpa, func(a *hpa) { a.Status = *r.status })
	switch {
	case statusErr == nil && len(r.conditions) > 0:
		r.reported = r.conditions
	case statusErr != nil && !loop.Routine(statusErr) && !loop.TooLarge(statusErr): // The runtime warns of the size.
		r.autoscalers.Warn(p, r.hpa, "FailedUpdateStatus", "Cannot write the status: %v", statusErr)
	}
	return scaleErr, statusErr
}

// observedGeneration is nil where the API server gives an autoscaler no generation, as before 1.37.
func observedGeneration(a *hpa) *int64 {
	if a.Generation == 0 {
		return nil
	}
	return new(a.Generation)
}

// autoscale returns the error of a write, or of a read that was postponed. A read that fails is only a condition.
func (r *round) autoscale() error {
	ref := r.hpa.Spec.ScaleTargetRef
	target, api, err := scale.Read(r.pass, r.discovery.Catalog(), ref.APIVersion, ref.Kind, loop.Key{Namespace: r.hpa.Namespace, Name: ref.Name})
	if loop.Postponed(err) {
		r.discard()
		return err
	}
	defer r.memories.noteVisit(r.hpa)
	if err != nil {
		r.fail(v2.AbleToScale, "FailedGetScale", fmt.Errorf("cannot read the scale of %s %s: %w", ref.Kind, ref.Name, err))
		return nil
	}
	r.note(v2.AbleToScale, true, "SucceededGetScale")
	current := target.Spec.Replicas
	r.status.CurrentReplicas, r.status.CurrentMetrics = current, nil
	r.history.begin(current, r.hpa.Status.LastScaleTime, r.pass.Now())
	r.correctScaledToZero(current)
	desired, why, decided := r.decide(target)
	if r.postponed != nil {
		r.discard()
	}
	if !decided {
		return r.postponed
	}
	if desired == current {
		r.status.DesiredReplicas = desired
		return nil
	}
	return r.rescale(api, target, desired, why)
}

func (r *round) rescale(api loop.API, target *autoscalingv1.Scale, desired int32, why string) error {
	if desired == 0 {
		if err := r.announceZero(); err != nil {
			return err
		}
	}
	current := target.Spec.Replicas
	err := loop.SetScale(r.pass, api, target, desired)
	if transient(err) && !loop.Uncertain(err) {
		r.discard()
		return err
	}
	if err != nil {
		if loop.Uncertain(err) {
			r.history.attempted(current, desired, r.pass.Now())
		} else {
			r.correctScaledToZero(current)
		}
		r.set(condition{v2.AbleToScale, false, "FailedUpdateScale", fmt.Sprintf("cannot set the target's scale: %v", err)})
		r.autoscalers.Warn(r.pass, r.hpa, "FailedRescale", "New size: %d; reason: %s; error: %v", desired, why, err)
		return fmt.Errorf("setting the target's scale: %w", err)
	}
	r.note(v2.AbleToScale, true, "SucceededRescale")
	if reportsZero(r.hpa) {
		r.set(zeroCondition(desired == 0))
	}
	r.autoscalers.Event(r.pass, r.hpa, "SuccessfulRescale", "New size: %d; reason: %s", desired, why)
	r.history.scaled(desired-current, r.pass.Now())
	r.status.DesiredReplicas = desired
	return nil
}

func (r *round) decide(target *autoscalingv1.Scale) (desired int32, why string, decided bool) {
	current, fewest, most := target.Spec.Replicas, ptr.Deref(r.hpa.Spec.MinReplicas, 1), r.hpa.Spec.MaxReplicas
	switch {
	case current == 0 && !scaledToZero(r.hpa):
		r.note(v2.ScalingActive, false, "ScalingDisabled")
		return 0, "", true
	case current > most:
		return most, "Current number of replicas above Spec.MaxReplicas", true
	case current < fewest:
		return fewest, "Current number of replicas below Spec.MinReplicas", true
	}
	proposed, metric, decided := r.propose(target)
	if !decided {
		return 0, "", false
	}
	r.note(v2.ScalingActive, true, "ValidMetricFound")
	stable, reason := r.history.stabilize(r.hpa.Spec.Behavior, r.DownscaleStabilization, current, proposed, r.pass.Now())
	r.note(v2.AbleToScale, true, reason)
	desired, reason = r.history.limit(&r.hpa.Spec, current, stable, r.pass.Now())
	r.note(v2.ScalingLimited, desired != stable, reason)
	if desired > current {
		return desired, metric + " above target", true
	}
	return desired, "All metrics below target", true
}
