// Package endpoints keeps an Endpoints object for each Service that has a selector.
//
// It reads Services, pods and Endpoints. It also deletes Endpoints whose Service is gone.
package endpoints

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/backends"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

// Config holds the loop's settings.
type Config struct {
	// BatchPeriod is how long pods' changes are gathered before they are written.
	BatchPeriod time.Duration
}

const managedByLabel, manager = "endpoints.kubernetes.io/managed-by", "endpoint-controller"

// headStart is how long hand-made Endpoints may wait for their Service, if the leader changes between the two creates.
const headStart = 30 * time.Second

type (
	endpoints = corev1.Endpoints
	subset    = corev1.EndpointSubset
)

type controller struct {
	*backends.Backends
	endpoints  *loop.Kind[*endpoints]
	queue      *loop.Queue[loop.Key]
	amendments *backends.Amendments
	// leftovers holds the UIDs of Endpoints that had no Service when the loop started, or lost it since.
	// One that is made later, by hand, may only be ahead of its Service. The value is the time from which it may go.
	leftovers sync.Map
}

// Setup is the loop.
func (cfg Config) Setup(l *loop.Loop) {
	l.ReportAs(manager)
	c := &controller{Backends: backends.Watch(l), endpoints: loop.Watch(l, kinds.Endpoints), amendments: backends.NewAmendments()}
	c.queue = loop.NewQueue(l, "endpoint", c.sync)
	c.Wake(c.queue, cfg.BatchPeriod)
	c.Services.OnChange(func(old, current *corev1.Service) {
		key := loop.KeyOf(cmp.Or(current, old))
		if e, ok := c.endpoints.Get(key.Namespace, key.Name); ok && current == nil {
			c.leftovers.Store(e.UID, time.Time{})
		}
		if current == nil || backends.Edited(old, current) {
			c.queue.Reset(key)
		} else {
			c.queue.Add(key)
		}
	})
	c.endpoints.OnLaterChange(func(old, current *endpoints) {
		if current == nil {
			c.leftovers.Delete(old.UID)
		}
		if old == nil || current == nil {
			c.queue.Add(loop.KeyOf(cmp.Or(current, old)))
		}
	})
	loop.NewQueue(l, "endpoint_leftovers", c.findLeftovers).Add(struct{}{})
}

func (c *controller) findLeftovers(*loop.Pass, struct{}) error {
	for _, e := range c.endpoints.List("") {
		if _, served := c.Services.Get(e.Namespace, e.Name); !served && !backends.IsLock(e) {
			c.leftovers.Store(e.UID, e.CreationTimestamp.Add(headStart))
			c.queue.Add(loop.KeyOf(e))
		}
	}
	return nil
}

func (c *controller) sync(p *loop.Pass, key loop.Key) error {
	current, exists := c.endpoints.Get(key.Namespace, key.Name)
	service, served := c.Services.Get(key.Namespace, key.Name)
	switch {
	case !served && exists:
		return c.removeIfLeftOver(p, current)
	case !served:
		return nil
	case !backends.Selects(service):
		c.Services.Explain(p, service, loop.Finding{Text: "it has no selector, or is an ExternalName, so its endpoints are not taken from pods"})
		return nil
	case !exists:
		current = &endpoints{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	}
	pods := c.Of(service)
	p.Rest(backends.Rest(len(pods)))
	subsets := listingFor(service, pods).subsets()
	if p.Rehearsal() {
		c.explain(p, service, subsets)
	}
	subsets, truncated := truncate(subsets)
	labels := backends.Labels(service)
	labels[managedByLabel] = manager
	want := content{backends.DigestOfMap(labels), digestOf(subsets), truncated}
	if exists && (contentOf(current) == want || c.amendments.Repeats(current, want.digest)) {
		return nil
	}

	trigger := service.CreationTimestamp.Time
	if exists {
		trigger = triggerTime(current.Subsets, pods)
	}
	stored, err := c.write(p, current, exists, func(e *endpoints) {
		e.Labels, e.Subsets = labels, subsets
		annotate(e, corev1.EndpointsOverCapacity, "truncated", truncated)
		annotate(e, corev1.EndpointsLastChangeTriggerTime, trigger.UTC().Format(time.RFC3339Nano), !trigger.IsZero())
	})
	if err == nil && contentOf(stored) != want {
		c.amendments.Note(stored, want.digest())
	}
	return err
}

// content is equal for Endpoints that are the same in all that the loop keeps up to date.
type content struct {
	labels, subsets backends.Digest
	truncated       bool
}

func contentOf(e *endpoints) content {
	_, truncated := e.Annotations[corev1.EndpointsOverCapacity]
	return content{backends.DigestOfMap(e.Labels), digestOf(e.Subsets), truncated}
}

func (c content) digest() backends.Digest { return backends.DigestOf(c) }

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

func annotate(e *endpoints, key, value string, present bool) {
	if present {
		metav1.SetMetaDataAnnotation(&e.ObjectMeta, key, value)
	} else {
		delete(e.Annotations, key)
	}
}

func (c *controller) removeIfLeftOver(p *loop.Pass, e *endpoints) error {
	stored, _ := c.leftovers.Load(e.UID)
	due, left := stored.(time.Time)
	managed := e.Labels[managedByLabel] == manager
	if !left && !managed || loop.Terminating(e) {
		return nil
	}
	if !managed && p.Now().Before(due) {
		p.WakeAt(due)
		return nil
	}
	_, found, err := c.Services.Live(p, loop.KeyOf(e))
	if err != nil {
		return fmt.Errorf("checking that the Service is gone: %w", err)
	}
	if found {
		p.WakeAfter(timing.Recheck)
		return nil
	}
	return c.endpoints.Delete(p, e)
}
