package autoscaler

import (
	"fmt"

	v2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/gates"
	"github.com/minikcm/minikcm/controllers/internal/conditions"
	"github.com/minikcm/minikcm/controllers/internal/tenant"
	"github.com/minikcm/minikcm/loop"
)

// apply writes the scale and then the status. A read that has failed is no error here, because the status reports it.
func (c *controller) apply(p *loop.Pass, seen observation, d *decision, m *memory) (scaleErr, statusErr error) {
	for _, w := range d.warnings {
		c.hpas.Warn(p, d.hpa, w.reason, "%s", w.message)
	}
	scaleErr = d.postponed
	if d.rescale != nil {
		scaleErr = c.setScale(p, seen, d)
	}
	m.history = d.history

	if at := d.history.lastChange(); !at.IsZero() {
		// Every pass sets it, in case the status of the pass that scaled could not be written.
		d.status.LastScaleTime = new(metav1.NewTime(at).Rfc3339Copy())
	}
	d.status.Conditions = merge(d.status.Conditions, m.reported, d.conditions, p.Now())
	if c.Gates.Off(gates.HPAScaleToZero) {
		d.status.Conditions = conditions.Remove(d.status.Conditions, v2.ScaledToZero)
	}
	_, statusErr = c.hpas.UpdateStatus(p, d.hpa, func(a *hpa) { a.Status = *d.status })
	if statusErr == nil && len(d.conditions) > 0 {
		m.reported = d.conditions
	}
	if tenant.DeservesWarning(statusErr) {
		c.hpas.Warn(p, d.hpa, "FailedUpdateStatus", "Cannot write the status: %v", statusErr)
	}
	return scaleErr, statusErr
}

// setScale resizes the target, and adds the outcome to the decision's status and history.
func (c *controller) setScale(p *loop.Pass, seen observation, d *decision) error {
	r := d.rescale
	if r.to == 0 {
		if err := c.announceZero(p, d); err != nil {
			return err
		}
	}
	err := setScaleUnlessResized(p.Because("Autoscaled", c.hpas.Cause(d.hpa), "%s", r.reason), seen, r.to)
	switch {
	case err == nil:
		d.conditions.note(v2.AbleToScale, true, "SucceededRescale")
		if reportsZero(d.hpa) {
			d.conditions.set(zeroCondition(r.to == 0))
		}
		d.history.scaled(r.to-r.from, p.Now())
		d.status.DesiredReplicas = r.to
		c.hpas.Event(p, d.hpa, "SuccessfulRescale", "New size: %d; reason: %s", r.to, r.reason)
		return nil
	case loop.Uncertain(err):
		d.history.attempted(r.from, r.to, p.Now())
	case transient(err):
		d.keepStoredStatus()
		return err
	default:
		d.correctScaledToZero(r.from)
	}
	d.conditions.set(failed(v2.AbleToScale, "FailedUpdateScale", fmt.Sprintf("cannot set the target's scale: %v", err)))
	c.hpas.Warn(p, d.hpa, "FailedRescale", "New size: %d; reason: %s; error: %v", r.to, r.reason, err)
	return fmt.Errorf("setting the target's scale: %w", err)
}

// setScaleUnlessResized reads the scale again after a conflict. A busy target changes while its metrics are read,
// and would do so again in the next pass. Only another size makes the decision out of date.
func setScaleUnlessResized(p *loop.Pass, seen observation, replicas int32) error {
	const retries = 3
	err := loop.SetScale(p, seen.api, seen.scale, replicas)
	for try := 0; try < retries && apierrors.IsConflict(err); try++ {
		fresh, readErr := loop.LiveScale(p, seen.api, loop.KeyOf(seen.scale))
		if readErr != nil || fresh.UID != seen.scale.UID || fresh.Spec.Replicas != seen.scale.Spec.Replicas {
			break
		}
		err = loop.SetScale(p, seen.api, fresh, replicas)
	}
	return err
}

// announceZero stores the condition ScaledToZero before the target is scaled to zero. In the other order, a crash or
// a refused status between the two writes would leave a target that looks stopped by a person, and is never woken.
func (c *controller) announceZero(p *loop.Pass, d *decision) error {
	announced, err := c.hpas.UpdateStatus(p, d.hpa, func(a *hpa) {
		a.Status.Conditions = merge(a.Status.Conditions, nil, conditionSet{zeroCondition(true)}, p.Now())
	})
	if err != nil {
		return fmt.Errorf("recording that the target is about to be scaled to zero: %w", err)
	}
	d.hpa = announced
	d.status.Conditions = announced.Status.DeepCopy().Conditions
	d.conditions.set(zeroCondition(true))
	return nil
}
