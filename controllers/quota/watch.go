package quota

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/minikcm/minikcm/loop"
)

// A subject is the objects of one kind in one namespace.
type subject struct {
	namespace string
	source    schema.GroupResource
}

func (s subject) Tenant() string { return s.namespace }

func subjectsOf(q *corev1.ResourceQuota) (subjects []subject) {
	for source := range namesBySource(q) {
		subjects = append(subjects, subject{q.Namespace, source})
	}
	return subjects
}

// recountUnless follows the edits of a kind whose objects can change their charge.
func recountUnless[T interface {
	loop.Object
	comparable
}](c *controller, k *loop.Kind[T], same func(old, current T) bool) {
	k.OnLaterChange(func(old, current T) {
		var none T
		if old == none || current == none {
			return
		}
		if s := (subject{old.GetNamespace(), k.API().GroupResource()}); c.bySource.Count(s) > 0 && !same(old, current) {
			c.recount(s)
		}
	})
}

func (c *controller) recount(s subject) {
	if c.bySource.Count(s) > 0 {
		c.freed.AddAfter(s, batch)
	}
}

func (c *controller) noteAddition(s subject) {
	if c.bySource.Count(s) > 0 {
		c.added.AddAfter(s, additionBatch)
	}
}

func (c *controller) wakeQuotas(_ *loop.Pass, s subject) error {
	for _, q := range c.bySource.Get(s) {
		c.queue.Add(loop.KeyOf(q))
	}
	return nil
}

// catalogChanged wakes the quotas that have a count missing, since its kind may have arrived.
func (c *controller) catalogChanged() {
	for _, q := range c.quotas.List("") {
		if len(q.Status.Used) < len(q.Spec.Hard) {
			c.queue.AddAfter(loop.KeyOf(q), time.Second)
		}
	}
}

// classesChanged wakes the quotas that limit devices, since an extended resource may now stand for another class.
func (c *controller) classesChanged() {
	for _, q := range c.quotas.List("") {
		if len(namesBySource(q)[resourceClaims]) > 0 {
			c.queue.AddAfter(loop.KeyOf(q), batch)
		}
	}
}
