// Package endpoints keeps an Endpoints object for each Service that has a selector.
//
// It reads Services, pods and Endpoints. It also deletes Endpoints whose Service is gone.
package endpoints

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"

	"github.com/minikcm/minikcm/controllers/internal/backends"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

// Config holds the loop's settings.
type Config struct {
	// BatchPeriod is how long pods' changes are gathered before they are written.
	BatchPeriod time.Duration
}

const managedByLabel, manager = "endpoints.kubernetes.io/managed-by", "endpoint-controller"

type (
	endpoints = corev1.Endpoints
	subset    = corev1.EndpointSubset
	packed    = loop.Packed[*endpoints]
)

type controller struct {
	*backends.Backends
	endpoints  *loop.PackedKind[*endpoints]
	queue      *loop.Queue[loop.Key]
	amendments *backends.Amendments
	// leftovers holds the Endpoints that had no Service when the loop started, or lost it since.
	// One that is made later, by hand, may only be ahead of its Service. The value is the time from which it may go.
	leftovers *loop.Memory[time.Time]
	// creating holds the keys of Endpoints that the loop has asked for, and has not yet seen beside their Service.
	creating *lru.Cache
}

// Setup watches Services, pods and Endpoints. A Service is reconciled when it changes, or a pod that it selects does.
func (cfg Config) Setup(l *loop.Loop) {
	l.ReportAs(manager)
	c := &controller{Backends: backends.Watch(l), endpoints: loop.WatchPacked(l, kinds.Endpoints), amendments: backends.NewAmendments()}
	c.leftovers = loop.NewMemory[time.Time](c.endpoints.Cache)
	const unseenCreates = 1 << 12
	c.creating = lru.New(unseenCreates)
	c.queue = loop.NewQueue(l, "endpoint", c.reconcile)
	c.Wake(c.queue, cfg.BatchPeriod)
	c.Services.OnChange(func(old, current *corev1.Service) {
		key := loop.KeyOf(cmp.Or(current, old))
		if e, ok := c.endpoints.Cache.Get(key.Namespace, key.Name); ok && current == nil {
			c.leftovers.Set(e, time.Time{})
		}
		if current == nil || backends.Edited(old, current) {
			c.queue.Reset(key)
		} else {
			c.queue.Add(key)
		}
	})
	c.endpoints.Cache.OnLaterChange(func(old, current *packed) {
		if old == nil || current == nil {
			c.queue.Add(loop.KeyOf(cmp.Or(current, old)))
		}
	})
	loop.NewQueue(l, "endpoint_leftovers", c.findLeftovers).Add(struct{}{})
	loop.Explainer(c.Services, c.explain)
}

func (c *controller) reconcile(p *loop.Pass, key loop.Key) error {
	current, exists := c.endpoints.Get(key.Namespace, key.Name)
	service, served := c.Services.Get(key.Namespace, key.Name)
	switch {
	case !served && exists:
		return c.removeIfLeftOver(p, current)
	case !served || !backends.Selects(service):
		return nil
	case !exists:
		current = &endpoints{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
		c.creating.Add(key, nil)
	default:
		c.creating.Remove(key)
	}
	pods := c.Of(service)
	p.Rest(backends.Rest(len(pods)))
	want := plan(service, pods)
	if exists && (contentOf(current) == want.content || c.amendments.Repeats(current, want.digest)) {
		return nil
	}

	trigger := service.CreationTimestamp.Time
	if exists {
		trigger = triggerTime(current.Subsets, pods)
	}
	stored, err := c.write(p, current, exists, func(e *endpoints) { want.fill(e, trigger) })
	if err == nil && contentOf(stored) != want.content {
		c.amendments.Note(stored, want.digest())
	}
	return err
}

func (c *controller) write(p *loop.Pass, current *endpoints, exists bool, fill func(*endpoints)) (stored *endpoints, err error) {
	failure := "FailedToUpdateEndpoint"
	if exists {
		stored, err = c.endpoints.Update(p, current, fill)
	} else {
		fill(current)
		stored, err = c.endpoints.Create(p, current)
		failure = "FailedToCreateEndpoint"
	}
	if err != nil && !loop.Routine(err) {
		c.endpoints.Warn(p, current, failure, "Cannot write the endpoints of the Service %s: %v", loop.KeyOf(current), err)
	}
	return stored, err
}
