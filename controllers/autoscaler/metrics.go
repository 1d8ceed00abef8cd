package autoscaler

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	v2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/minikcm/minikcm/controllers/internal/selectors"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// propose returns the most replicas that any metric asks for, and that metric. While one fails, nothing lower than the present size is proposed.
func (r *round) propose(target *autoscalingv1.Scale) (most int32, metric string, decided bool) {
	g, usable := r.gauge(target)
	if !usable {
		return 0, "", false
	}
	var failure *condition
	var postponed error
	r.status.CurrentMetrics = make([]v2.MetricStatus, len(r.hpa.Spec.Metrics))
	for i, spec := range r.hpa.Spec.Metrics {
		reading, err := g.read(spec)
		if loop.Postponed(err) { // It holds a scale-down back as a failure does, but is none.
			postponed = err
			if stored := r.hpa.Status.CurrentMetrics; i < len(stored) {
				r.status.CurrentMetrics[i] = stored[i]
			}
			continue
		}
		if err != nil {
			reason := "FailedGet" + string(spec.Type) + "Metric"
			failure = cmp.Or(failure, &condition{v2.ScalingActive, false, reason, fmt.Sprintf("cannot use the %s: %v", reading.name, err)})
			r.autoscalers.Warn(r.pass, r.hpa, reason, "Cannot use the %s: %v", reading.name, err)
			continue
		}
		reading.status.Type = spec.Type
		if r.status.CurrentMetrics[i] = reading.status; metric == "" || reading.replicas > most {
			most, metric = reading.replicas, reading.name
		}
	}
	unsure := metric == "" || most < g.current
	if failure == nil && postponed != nil && unsure {
		r.postponed = postponed
		return 0, "", false
	}
	if failure != nil && unsure {
		r.set(*failure)
		r.autoscalers.Warn(r.pass, r.hpa, "FailedComputeMetricsReplicas", "The size stays as it is: %s", failure.fault)
		return 0, "", false
	}
	return most, metric, metric != ""
}

// A gauge reads the metrics of one target.
type gauge struct {
	Config
	sizer
	source
	pods    []*pod.Pod
	running int32 // the replicas in the target's status
}

func (r *round) gauge(target *autoscalingv1.Scale) (g gauge, usable bool) {
	selector, err := labels.Parse(target.Status.Selector)
	switch {
	case target.Status.Selector == "":
		r.set(condition{v2.ScalingActive, false, "InvalidSelector", "the target's scale has no selector"})
		r.autoscalers.Warn(r.pass, r.hpa, "SelectorRequired", "The target's scale has no selector")
		return g, false
	case err != nil:
		r.fail(v2.ScalingActive, "InvalidSelector", fmt.Errorf("the target's selector: %w", err))
		return g, false
	}
	selector = selectors.Bounded(selector)
	r.memories.noteSelector(r.hpa, target.Status.Selector, selector)
	r.memories.noteVisit(r.hpa)
	pods := r.pods.Select(r.hpa.Namespace, selector)
	// A new leader learns the selectors one by one, so the last leader's verdict stands until it has been to every autoscaler.
	unsettled := storedCondition(r.hpa, v2.ScalingActive).Reason == "AmbiguousSelector" && !r.memories.othersVisited(r.hpa)
	if rivals := r.memories.rivals(r.hpa, pods); len(rivals) > 0 {
		r.fail(v2.ScalingActive, "AmbiguousSelector", ambiguity(rivals))
		return g, false
	}
	if unsettled {
		return g, false
	}
	slices.SortFunc(pods, func(a, b *pod.Pod) int { return cmp.Compare(a.Name, b.Name) }) // so that an error names the same pod each time
	size := sizer{target.Spec.Replicas, r.Tolerance, r.Tolerance}
	if b := r.hpa.Spec.Behavior; b != nil {
		size.down, size.up = toleranceOf(b.ScaleDown, r.Tolerance), toleranceOf(b.ScaleUp, r.Tolerance)
	}
	return gauge{r.Config, size, source{r.pass, r.discovery.Catalog(), r.hpa.Namespace, selector}, pods, target.Status.Replicas}, true
}

func toleranceOf(rules *v2.HPAScalingRules, otherwise float64) float64 {
	if rules == nil || rules.Tolerance == nil {
		return otherwise
	}
	return rules.Tolerance.AsApproximateFloat64()
}

// ambiguity names no rivals if the search was cut short, since each round would find others and write the status again.
func ambiguity(rivals []string) error {
	if len(rivals) > maxRivals {
		return fmt.Errorf("the target's pods are also those of more than %d other autoscalers", maxRivals)
	}
	return fmt.Errorf("the target's pods are also those of the autoscalers %v", rivals)
}

// A reading has its name even beside an error.
type reading struct {
	name     string
	replicas int32
	status   v2.MetricStatus
}

func (g gauge) read(spec v2.MetricSpec) (r reading, err error) {
	var now v2.MetricValueStatus
	switch {
	case spec.Resource != nil:
		m := spec.Resource
		r.name = fmt.Sprintf("%s resource", m.Name)
		r.replicas, now, err = g.resource(m.Name, "", m.Target)
		r.status.Resource = &v2.ResourceMetricStatus{Name: m.Name, Current: now}
	case spec.ContainerResource != nil:
		m := spec.ContainerResource
		r.name = fmt.Sprintf("%s resource of the container %s", m.Name, m.Container)
		r.replicas, now, err = g.resource(m.Name, m.Container, m.Target)
		r.status.ContainerResource = &v2.ContainerResourceMetricStatus{Name: m.Name, Container: m.Container, Current: now}
	case spec.Pods != nil:
		m := spec.Pods
		r.name = "pods metric " + m.Metric.Name
		r.replicas, now, err = g.custom(m)
		r.status.Pods = &v2.PodsMetricStatus{Metric: m.Metric, Current: now}
	case spec.Object != nil:
		m := spec.Object
		r.name = fmt.Sprintf("%s metric %s", m.DescribedObject.Kind, m.Metric.Name)
		r.replicas, now, err = g.overall(m.Target, func() (float64, error) { return g.objectValue(m.DescribedObject, m.Metric) })
		r.status.Object = &v2.ObjectMetricStatus{DescribedObject: m.DescribedObject, Metric: m.Metric, Current: now}
	case spec.External != nil:
		m := spec.External
		r.name = "external metric " + m.Metric.Name
		r.replicas, now, err = g.overall(m.Target, func() (float64, error) { return g.externalValue(m.Metric) })
		r.status.External = &v2.ExternalMetricStatus{Metric: m.Metric, Current: now}
	default:
		r.name, err = fmt.Sprintf("metric of the type %q", spec.Type), errors.New("there is no such type")
	}
	return r, err
}

var errNoGoal = errors.New("its target has no value of a sort that suits it")

func (g gauge) resource(name corev1.ResourceName, container string, target v2.MetricTarget) (_ int32, now v2.MetricValueStatus, err error) {
	var aim goal
	var request func(*pod.Pod) (float64, error)
	switch {
	case target.AverageValue != nil:
		aim = goal{value: milli(*target.AverageValue)}
	case target.AverageUtilization != nil:
		aim = goal{float64(*target.AverageUtilization), true}
		request = func(p *pod.Pod) (float64, error) { return requestOf(p, name, container) }
	default:
		return 0, now, errNoGoal
	}
	samples, err := g.usage(name, container)
	if err != nil {
		return 0, now, err
	}
	starting := func(p *pod.Pod, s sample) bool { return name == corev1.ResourceCPU && g.warmingUp(p, s, g.pass.Now()) }
	c, err := survey{samples, starting, request}.census(g.pods)
	if err != nil {
		return 0, now, err
	}
	if now.AverageValue = quantity(c.measured.average()); aim.percent {
		now.AverageUtilization = new(whole(c.measured.utilization()))
	}
	return g.perPod(c, aim), now, nil
}

func (g gauge) custom(m *v2.PodsMetricSource) (_ int32, now v2.MetricValueStatus, err error) {
	if m.Target.AverageValue == nil {
		return 0, now, errNoGoal
	}
	samples, err := g.podValues(m.Metric)
	if err != nil {
		return 0, now, err
	}
	c, err := survey{samples: samples}.census(g.pods)
	if err != nil {
		return 0, now, err
	}
	now.AverageValue = quantity(c.measured.average())
	return g.perPod(c, goal{value: milli(*m.Target.AverageValue)}), now, nil
}

// overall is for a metric that has one value for the whole target.
func (g gauge) overall(target v2.MetricTarget, fetch func() (float64, error)) (replicas int32, now v2.MetricValueStatus, err error) {
	value, err := fetch()
	switch {
	case err != nil:
		return 0, now, err
	case value < 0: // some adapters answer a failure so
		return 0, now, fmt.Errorf("its value is negative: %s", quantity(value))
	case target.AverageValue != nil && (target.Value == nil || target.Type == v2.AverageValueMetricType):
		now.AverageValue = quantity(math.Ceil(value / float64(max(g.running, 1))))
		return g.shared(value, milli(*target.AverageValue)), now, nil
	case target.Value != nil:
		now.Value = quantity(value)
		replicas, err = g.absolute(value/milli(*target.Value), g.pods)
		return replicas, now, err
	}
	return 0, now, errNoGoal
}
