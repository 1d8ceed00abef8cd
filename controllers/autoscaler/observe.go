package autoscaler

import (
	"cmp"
	"fmt"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	v2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/minikcm/minikcm/controllers/internal/scale"
	"github.com/minikcm/minikcm/controllers/internal/selectors"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// An observation is all that a pass has read for one HPA.
type observation struct {
	// Either scale is set, or scaleErr says why it could not be read.
	api      loop.API
	scale    *autoscalingv1.Scale
	scaleErr error

	// selectorFault is set if the target's pods cannot be told, or are also another HPA's.
	selectorFault *selectorFault
	// readings has one item for each of the spec's metrics. It is nil if they were not read.
	readings []reading
}

type selectorFault struct {
	condition condition
	warning   warning
}

func (c *controller) observe(p *loop.Pass, a *hpa) (seen observation) {
	ref := a.Spec.ScaleTargetRef
	key := loop.Key{Namespace: a.Namespace, Name: ref.Name}
	seen.scale, seen.api, seen.scaleErr = scale.Read(p, c.discovery.Catalog(), ref.APIVersion, ref.Kind, key)
	if loop.Postponed(seen.scaleErr) {
		return seen
	}
	if seen.scaleErr != nil || !c.needsMetrics(a, seen.scale.Spec.Replicas) {
		c.peers.noteVisit(a)
		return seen
	}
	selector, fault := parseSelector(seen.scale)
	if fault != nil {
		c.peers.noteVisit(a)
		seen.selectorFault = fault
		return seen
	}
	c.peers.noteSelector(a, seen.scale.Status.Selector, selector)
	c.peers.noteVisit(a)

	pods := c.pods.Select(a.Namespace, selector)
	// A new leader learns the selectors one by one, so the last leader's verdict stands until every HPA has had a pass.
	mayBeAmbiguous := storedCondition(a, v2.ScalingActive).Reason == "AmbiguousSelector" && !c.peers.othersVisited(a)
	if rivals := c.peers.rivals(a, pods); len(rivals) > 0 {
		seen.selectorFault = newSelectorFault("AmbiguousSelector", ambiguity(rivals))
		return seen
	}
	if mayBeAmbiguous {
		return seen
	}

	// In this order, an error names the same pod each time.
	slices.SortFunc(pods, func(a, b *pod.Pod) int { return cmp.Compare(a.Name, b.Name) })
	size := sizer{seen.scale.Spec.Replicas, c.Tolerance, c.Tolerance}
	if b := a.Spec.Behavior; b != nil {
		size.down, size.up = toleranceOf(b.ScaleDown, c.Tolerance), toleranceOf(b.ScaleUp, c.Tolerance)
	}
	g := gauge{c.Config, size, source{p, c.discovery.Catalog(), a.Namespace, selector, &c.custom}, pods, seen.scale.Status.Replicas}
	seen.readings = make([]reading, len(a.Spec.Metrics))
	for i, spec := range a.Spec.Metrics {
		began := p.Now()
		seen.readings[i] = g.read(spec)
		seen.readings[i].took = p.Now().Sub(began)
	}
	return seen
}

func parseSelector(target *autoscalingv1.Scale) (labels.Selector, *selectorFault) {
	if target.Status.Selector == "" {
		return nil, &selectorFault{
			failed(v2.ScalingActive, "InvalidSelector", "the target's scale has no selector"),
			warning{"SelectorRequired", "The target's scale has no selector"},
		}
	}
	selector, err := labels.Parse(target.Status.Selector)
	if err != nil {
		return nil, newSelectorFault("InvalidSelector", fmt.Errorf("the target's selector: %w", err))
	}
	return selectors.Bounded(selector), nil
}

func newSelectorFault(reason string, err error) *selectorFault {
	return &selectorFault{failed(v2.ScalingActive, reason, err.Error()), warning{reason, err.Error()}}
}

func toleranceOf(rules *v2.HPAScalingRules, otherwise float64) float64 {
	if rules == nil || rules.Tolerance == nil {
		return otherwise
	}
	return rules.Tolerance.AsApproximateFloat64()
}

// ambiguity names no rivals if the search was cut short, since each pass would find others and write the status again.
func ambiguity(rivals []string) error {
	if len(rivals) > maxRivals {
		return fmt.Errorf("the target's pods are also those of more than %d other autoscalers", maxRivals)
	}
	return fmt.Errorf("the target's pods are also those of the autoscalers %v", rivals)
}
