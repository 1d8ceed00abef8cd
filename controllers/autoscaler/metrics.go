package autoscaler

import (
	"errors"
	"fmt"
	"math"
	"time"

	v2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// A gauge reads the metrics of one target.
type gauge struct {
	Config
	sizer
	source
	pods    []*pod.Pod
	running int32 // It is the number of replicas in the target's status.
}

// A reading is one metric, and the replicas that it asks for. After an error, only its name and type mean anything.
type reading struct {
	name     string
	replicas int32
	status   v2.MetricStatus
	err      error
	took     time.Duration
}

func (g gauge) read(spec v2.MetricSpec) (r reading) {
	var err error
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
	r.status.Type, r.err = spec.Type, err
	return r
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
	c, err := podMetric{samples, starting, request}.group(g.pods)
	if err != nil {
		return 0, now, err
	}
	now.AverageValue = quantity(c.measured.average())
	if name == corev1.ResourceMemory {
		now.AverageValue.Format = resource.BinarySI
	}
	if aim.percent {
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
	c, err := podMetric{samples: samples}.group(g.pods)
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
	case value < 0: // Some adapters report a failure in this way.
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
