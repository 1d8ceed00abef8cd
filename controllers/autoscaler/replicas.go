package autoscaler

import (
	"errors"
	"fmt"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// Amounts are thousandths, held as floats so that none overflows.

func milli(q resource.Quantity) float64 {
	if rough := q.AsApproximateFloat64(); math.Abs(rough) > 1e15 {
		return max(min(rough, 1e100), -1e100) * 1000
	}
	return float64(q.MilliValue())
}

func quantity(milli float64) *resource.Quantity {
	return resource.NewMilliQuantity(int64(max(min(milli, 9e18), -9e18)), resource.DecimalSI)
}

// whole rounds up to a number that a replica count can hold.
func whole(n float64) int32 { return int32(max(min(math.Ceil(n), math.MaxInt32), 0)) }

// A sample is one pod's metric, averaged over the window that ends at its time.
type sample struct {
	value  float64
	at     time.Time
	window time.Duration
}

// A load is what some pods use and request.
type load struct{ pods, used, requested float64 }

func (l load) plus(other load) load {
	return load{l.pods + other.pods, l.used + other.used, l.requested + other.requested}
}

func (l load) average() float64     { return math.Trunc(l.used / l.pods) }
func (l load) utilization() float64 { return math.Trunc(l.used * 100 / l.requested) }

// podGroups sorts a target's pods by how far their metrics can be believed.
type podGroups struct{ measured, unready, missing load }

// A goal is an average value for each pod, or a percentage of what they request.
type goal struct {
	value   float64
	percent bool
}

func (g goal) ratio(l load) float64 {
	if g.percent {
		return l.utilization() / g.value
	}
	return l.average() / g.value
}

// sizer turns the ratio of a metric to its goal into a number of replicas.
type sizer struct {
	current  int32
	down, up float64 // the tolerances
}

func (s sizer) tolerates(ratio float64) bool { return 1-s.down <= ratio && ratio <= 1+s.up }

// proportional never moves against the metric. The extra pods of a rollout would otherwise grow a target that is under its goal,
// and pods that overload has made unready would shrink one that is over it.
func (s sizer) proportional(ratio, pods float64) int32 {
	switch {
	case s.tolerates(ratio):
		return s.current
	case ratio < 1:
		return min(whole(ratio*pods), s.current)
	}
	return max(whole(ratio*pods), s.current)
}

// perPod is for a metric that each pod has. When scaling up, pods that are unready or lack the metric count as using nothing.
// When scaling down, pods that lack it count as fully used. Missing data can therefore only damp a change.
func (s sizer) perPod(c podGroups, g goal) int32 {
	ratio, all := g.ratio(c.measured), c.measured
	switch {
	case ratio > 1:
		all = all.plus(c.missing).plus(c.unready)
	case ratio < 1:
		all = all.plus(c.missing)
		if g.percent {
			all.used += c.missing.requested * max(g.value, 100) / 100
		} else {
			all.used += c.missing.pods * g.value
		}
	}
	cautious := g.ratio(all)
	replicas := s.proportional(cautious, all.pods)
	if all != c.measured && (ratio > 1) != (cautious > 1) {
		return s.current
	}
	return replicas
}

// shared is for a metric of the whole target, of which each replica is to bear a part.
// It goes by the size that was asked for, which unlike the number of pods does not rise during a rollout.
func (s sizer) shared(total, each float64) int32 {
	if s.current > 0 && s.tolerates(total/(each*float64(s.current))) {
		return s.current
	}
	return whole(total / each)
}

// absolute is for a metric of the whole target that is to be kept at a value.
func (s sizer) absolute(ratio float64, pods []*pod.Pod) (int32, error) {
	if s.current == 0 {
		return whole(ratio), nil
	}
	if len(pods) == 0 && !s.tolerates(ratio) {
		return 0, errNoPods
	}
	ready := 0.0
	for _, p := range pods {
		if p.Phase == corev1.PodRunning && p.Ready() {
			ready++
		}
	}
	return s.proportional(ratio, ready), nil
}

var errNoPods = errors.New("the target's selector matches no pod")

// A podMetric is one metric of some pods. Either function may be nil.
type podMetric struct {
	samples map[string]sample // by pod
	// starting reports whether a sample shows only a pod's start-up.
	starting func(*pod.Pod, sample) bool
	request  func(*pod.Pod) (float64, error)
}

// group sorts the pods, and leaves out those that have failed or are terminating.
func (v podMetric) group(pods []*pod.Pod) (c podGroups, err error) {
	if len(pods) == 0 {
		return c, errNoPods
	}
	for _, p := range pods {
		if p.Terminating() || p.Phase == corev1.PodFailed {
			continue
		}
		one := load{pods: 1}
		if v.request != nil {
			one.requested, err = v.request(p)
			if err != nil {
				return c, err
			}
		}
		switch s, measured := v.samples[p.Name]; {
		case p.Phase == corev1.PodPending || measured && v.starting != nil && v.starting(p, s):
			c.unready = c.unready.plus(one)
		case !measured:
			c.missing = c.missing.plus(one)
		default:
			one.used = s.value
			c.measured = c.measured.plus(one)
		}
	}
	if c.measured.pods == 0 {
		return c, errors.New("no ready pod has the metric")
	}
	if v.request != nil && c.measured.requested <= 0 {
		return c, errors.New("the pods request none of the resource")
	}
	return c, nil
}

// warmingUp reports whether a sample of CPU may show the burst of a pod's start.
func (cfg Config) warmingUp(p *pod.Pod, s sample, now time.Time) bool {
	ready := p.Condition(corev1.PodReady).Status
	switch {
	case ready == "" || p.Started.IsZero():
		return true
	case now.Before(p.Started.Add(cfg.CPUInitialization)):
		return ready == corev1.ConditionFalse || s.at.Before(p.ReadyChanged.Add(s.window))
	}
	return ready == corev1.ConditionFalse && p.ReadyChanged.Before(p.Started.Add(cfg.InitialReadinessDelay))
}

// requestOf returns what one container of a pod requests or, for "", the pod.
func requestOf(p *pod.Pod, name corev1.ResourceName, container string) (total float64, err error) {
	if p.Resources != nil && container == "" {
		if amount, given := p.Resources.Requests[name]; given {
			return milli(amount) + milli(p.Overhead[name]), nil
		}
	}
	for _, c := range p.Containers {
		if c.Role == pod.Init || container != "" && c.Name != container {
			continue
		}
		amount, given := c.Resources.Requests[name]
		if !given {
			return 0, fmt.Errorf("missing request for %s in container %s of Pod %s", name, c.Name, p.Name)
		}
		total += milli(amount)
	}
	return total, nil
}
