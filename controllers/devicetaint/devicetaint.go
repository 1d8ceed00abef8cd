// Package devicetaint deletes the pods whose devices have a NoExecute taint that their claims do not tolerate, or no longer do.
//
// It reads pods, ResourceClaims, and the two sources of taints: ResourceSlices and DeviceTaintRules. It gives a pod the condition
// DisruptionTarget and then deletes it, after a live read has shown that the taint is still there. It also writes each rule's status.
// A deadline counts from the taint's timeAdded, so a restart neither resets nor hastens it.
package devicetaint

import (
	"fmt"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/minikcm/minikcm/controllers/gates"
	"github.com/minikcm/minikcm/controllers/internal/eviction"
	"github.com/minikcm/minikcm/controllers/internal/served"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// Config holds the loop's settings.
type Config struct{ Gates gates.Settings }

type (
	claim = resourcev1.ResourceClaim
	rule  = resourcev1.DeviceTaintRule
	slice = resourcev1.ResourceSlice
)

type controller struct {
	Config
	pods    *pod.Kind
	claims  *loop.Kind[*claim]
	slices  *loop.Kind[*slice]
	rules   served.Kind[*rule]
	evictor *eviction.Evictor
	indexes

	podQueue, ruleQueue *loop.Queue[loop.Key]
	allRules            *loop.Queue[struct{}]
	progress            served.Memory[progress, *rule]
}

// Setup watches pods, ResourceClaims, ResourceSlices and DeviceTaintRules, with one queue for pods and one for the rules' statuses.
func (cfg Config) Setup(l *loop.Loop) {
	c := &controller{
		Config: cfg,
		pods:   loop.Watch(l, pod.Resource),
		claims: loop.Watch(l, kinds.ResourceClaims),
		slices: loop.Watch(l, kinds.ResourceSlices.Without("spec.devices.attributes", "spec.devices.capacity", "spec.sharedCounters")),
		// The alpha version is left out. Up to 1.34 its selector has more fields, without which a rule would select too much.
		rules: served.Watch(l, kinds.DeviceTaintRules, "v1beta2"),
	}
	c.progress = served.NewMemory[progress](c.rules)
	c.evictor = eviction.New(c.pods, eviction.Wording{
		EventReason: "DeviceTaintManagerEviction", ConditionReason: "DeletionByDeviceTaintManager",
		Message: "One of the pod's devices has a NoExecute taint that its claim does not tolerate",
	})
	c.podQueue = loop.NewQueue(l, "device_taint_pod", c.reconcilePod)
	c.ruleQueue = served.Reconcile(l, c.rules, "device_taint_rule", c.reconcileRule)
	c.allRules = loop.NewQueue(l, "device_taint_rules", c.wakeEachRule)
	c.watch()
	loop.Explainer(c.pods, c.explainPod)
	served.Explainer(c.rules, c.explainRule)
}

func (c *controller) reconcilePod(p *loop.Pass, key loop.Key) error {
	target, exists := c.pods.Get(key.Namespace, key.Name)
	if !exists || !target.Active() {
		return nil
	}
	threats := c.threatsTo(target)
	if len(threats) == 0 {
		c.evictor.Cancel(p, target)
		return nil
	}
	first := threats[0]
	c.evictor.Schedule(target)
	if p.Now().Before(first.due) {
		p.WakeAt(first.due)
		return nil
	}

	confirmed, err := c.confirm(p, first)
	if err != nil {
		return fmt.Errorf("checking that the device %s is still tainted: %w", first.device(), err)
	}
	if !confirmed {
		return nil
	}
	c.pods.About(p, target)
	tainted := p.Because("DeviceTainted", first.cause(), "it does not tolerate the taint %s of its device %s", first.taint.Key, first.device())
	if err := c.evictor.Evict(tainted, target); err != nil {
		return err
	}
	p.Logger().Info("Evicted a pod whose claim does not tolerate a device's taint", "device", first.device(), "taint", first.taint.Key)
	c.creditRules(threats, p.Now())
	return nil
}

// confirm asks the API server whether the source of a threat still makes its pod due.
func (c *controller) confirm(p *loop.Pass, t threat) (bool, error) {
	isDue := func(taints []taint) bool {
		threats := threatsOf(t.result, taints)
		return len(threats) > 0 && !p.Now().Before(threats[0].due)
	}
	if t.rule != nil {
		return c.rules.Newest().Confirm(p, loop.KeyOf(t.rule), func(live *rule, found bool) bool {
			return found && isDue(taintsOfRule(live, t.device()))
		})
	}
	return c.slices.Confirm(p, loop.KeyOf(t.slice), func(live *slice, found bool) bool {
		return found && isDue(taintsOfSlice(live, t.device()))
	})
}
