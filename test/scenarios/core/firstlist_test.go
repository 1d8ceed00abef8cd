package core

import (
	"net/http"
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestGarbageCollectorAsksForNoOwnerThatIsStillBeingListedBeyondUpstream(t *testing.T) {
	c := scene.Private(t)
	owner := scene.Named(t, c, "default", "v1", "ServiceAccount", "owner")
	scene.ConfigMap(t, c, "default", "dependent", scene.OwnedBy(owner.Ref()))
	proxy, began := c.NewProxy(), time.Now()
	arrived, release := scene.Hold(t, proxy, func(r *http.Request) bool { return r.URL.Path == "/api/v1/serviceaccounts" })
	c.Manage(t, proxy.Flag())
	lab.Within(t, lab.Startup, "the list has begun", arrived)
	lab.Stays(t, 8*time.Second, "the owner is not asked for", func() error {
		for _, r := range c.Requests(began) {
			if r.ObjectRef.Name == owner.GetName() {
				return lab.Want(false, "%+v", r)
			}
		}
		return nil
	})
	release()
	collectorAtWork(t, c, "default")
}
