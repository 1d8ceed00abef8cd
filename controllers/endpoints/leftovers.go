package endpoints

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/controllers/internal/backends"
	"github.com/minikcm/minikcm/loop"
)

// headStart is how long hand-made Endpoints may wait for their Service, if the leader changes between the two creates.
const headStart = 30 * time.Second

// findLeftovers runs once, when the loop starts.
func (c *controller) findLeftovers(*loop.Pass, struct{}) error {
	for _, e := range c.endpoints.Cache.List("") {
		if _, served := c.Services.Get(e.Namespace, e.Name); !served && !backends.IsLock(e.ObjectMeta) {
			c.leftovers.Set(e, e.CreationTimestamp.Add(headStart))
			c.queue.Add(loop.KeyOf(e))
		}
	}
	return nil
}

// removeIfLeftOver takes Endpoints whose Service is not in the cache.
func (c *controller) removeIfLeftOver(p *loop.Pass, e *endpoints) error {
	due, left := c.leftovers.Get(e)
	managed := e.Labels[managedByLabel] == manager
	_, isOwn := c.creating.Get(loop.KeyOf(e))
	// The label alone proves nothing, since exported Endpoints keep it, and are restored before their Service.
	if !left && (!isOwn || !managed) || loop.Terminating(e) {
		return nil
	}
	if !managed && p.Now().Before(due) {
		p.WakeAt(due)
		return nil
	}
	gone, err := c.Services.Confirm(p, loop.KeyOf(e), func(_ *corev1.Service, found bool) bool { return !found })
	if err != nil {
		return fmt.Errorf("checking that the Service is gone: %w", err)
	}
	if !gone {
		return nil
	}
	service := loop.CauseAt(c.Services.API(), loop.KeyOf(e)).Deleted()
	if err := c.endpoints.Delete(p.Because("ServiceMissing", service, "its Service does not exist"), e); err != nil {
		return err
	}
	c.creating.Remove(loop.KeyOf(e))
	return nil
}
