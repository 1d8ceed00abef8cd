package autoscaler

import (
	"cmp"
	"fmt"
	"time"

	v2 "k8s.io/api/autoscaling/v2"

	"github.com/minikcm/minikcm/controllers/gates"
	"github.com/minikcm/minikcm/loop"
)

// A decision says what to write for one HPA.
type decision struct {
	hpa *hpa
	// rescale is nil if the target keeps its size.
	rescale *rescale
	// status lacks only the conditions, which are merged into it when it is written.
	status     *v2.HorizontalPodAutoscalerStatus
	conditions conditionSet
	warnings   []warning
	history    history
	// postponed is the error of a read that could not be sent yet, if that has prevented a decision.
	postponed error
}

type rescale struct {
	from, to int32
	reason   string
}

type warning struct{ reason, message string }

// keepStoredStatus takes back what was found, when another pass is to follow at once.
func (d *decision) keepStoredStatus() {
	d.status = d.hpa.Status.DeepCopy()
	d.conditions = nil
}

// needsMetrics is false if the target's size is settled by the HPA's bounds, or by a person who has stopped it.
func (cfg Config) needsMetrics(a *hpa, current int32) bool {
	return !cfg.stoppedByHand(a, current) && cfg.minReplicas(a) <= current && current <= a.Spec.MaxReplicas
}

func (cfg Config) plan(a *hpa, seen observation, past history, now time.Time) *decision {
	d := &decision{hpa: a, status: a.Status.DeepCopy(), history: past}
	if loop.Postponed(seen.scaleErr) {
		d.postponed = seen.scaleErr
		return d
	}
	d.status.ObservedGeneration = cfg.observedGeneration(a)
	if seen.scaleErr != nil {
		ref := a.Spec.ScaleTargetRef
		message := fmt.Sprintf("cannot read the scale of %s %s: %v", ref.Kind, ref.Name, seen.scaleErr)
		d.conditions.set(failed(v2.AbleToScale, "FailedGetScale", message))
		d.warnings = append(d.warnings, warning{"FailedGetScale", message})
		return d
	}
	current := seen.scale.Spec.Replicas
	d.conditions.note(v2.AbleToScale, true, "SucceededGetScale")
	d.status.CurrentReplicas, d.status.CurrentMetrics = current, nil
	d.history.begin(current, a.Status.LastScaleTime, now)
	d.correctScaledToZero(current)

	switch {
	case cfg.stoppedByHand(a, current):
		d.conditions.note(v2.ScalingActive, false, "ScalingDisabled")
		d.resize(current, 0, "")
	case current > a.Spec.MaxReplicas:
		d.resize(current, a.Spec.MaxReplicas, "Current number of replicas above Spec.MaxReplicas")
	case current < cfg.minReplicas(a):
		d.resize(current, cfg.minReplicas(a), "Current number of replicas below Spec.MinReplicas")
	case seen.selectorFault != nil:
		d.conditions.set(seen.selectorFault.condition)
		d.warnings = append(d.warnings, seen.selectorFault.warning)
	case seen.readings != nil:
		d.followMetrics(cfg, seen.readings, current, now)
	}
	return d
}

func (d *decision) resize(current, desired int32, reason string) {
	if desired == current {
		d.status.DesiredReplicas = desired
	} else {
		d.rescale = &rescale{current, desired, reason}
	}
}

func (d *decision) followMetrics(cfg Config, readings []reading, current int32, now time.Time) {
	highest := d.highestReading(readings, current)
	if highest == nil {
		return
	}
	d.conditions.note(v2.ScalingActive, true, "ValidMetricFound")
	stable, reason := d.history.stabilize(d.hpa.Spec.Behavior, cfg.DownscaleStabilization, current, highest.replicas, now)
	d.conditions.note(v2.AbleToScale, true, reason)
	bounds := d.hpa.Spec
	bounds.MinReplicas = new(cfg.minReplicas(d.hpa))
	desired, reason := d.history.limit(&bounds, current, stable, now)
	d.conditions.note(v2.ScalingLimited, desired != stable, reason)
	if desired > current {
		d.resize(current, desired, highest.name+" above target")
	} else {
		d.resize(current, desired, "All metrics below target")
	}
}

// highestReading records the readings, and returns the one that asks for the most replicas.
// While a metric is missing, the others may scale the target up and never down. It then returns nil.
func (d *decision) highestReading(readings []reading, current int32) (highest *reading) {
	var firstFailure *condition
	var postponed error
	stored := d.hpa.Status.CurrentMetrics
	d.status.CurrentMetrics = make([]v2.MetricStatus, len(readings))
	for i, r := range readings {
		switch {
		case loop.Postponed(r.err): // It holds a scale-down back as a failure does, but is none.
			postponed = r.err
			if i < len(stored) {
				d.status.CurrentMetrics[i] = stored[i]
			}
		case r.err != nil:
			reason := "FailedGet" + string(r.status.Type) + "Metric"
			firstFailure = cmp.Or(firstFailure, new(failed(v2.ScalingActive, reason, fmt.Sprintf("cannot use the %s: %v", r.name, r.err))))
			d.warnings = append(d.warnings, warning{reason, fmt.Sprintf("Cannot use the %s: %v", r.name, r.err)})
		default:
			d.status.CurrentMetrics[i] = r.status
			if highest == nil || r.replicas > highest.replicas {
				highest = &r
			}
		}
	}
	switch {
	case highest != nil && highest.replicas >= current:
		return highest
	case firstFailure != nil:
		d.conditions.set(*firstFailure)
		d.warnings = append(d.warnings, warning{"FailedComputeMetricsReplicas", "The size stays as it is: " + firstFailure.fault})
		return nil
	case postponed != nil:
		d.postponed = postponed
		d.keepStoredStatus()
		return nil
	default:
		return highest
	}
}

// observedGeneration is nil where the API server gives an HPA no generation, as before 1.37.
func (cfg Config) observedGeneration(a *hpa) *int64 {
	if a.Generation == 0 || cfg.Gates.Off(gates.HPAGeneration) {
		return nil
	}
	return new(a.Generation)
}
