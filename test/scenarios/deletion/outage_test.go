package deletion

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// A kind's list fails as the outage begins and once as it ends. Those two failures are not ten seconds of that kind failing.
func TestGarbageCollectorGivesUpOnNoKindOverAnOutage(t *testing.T) {
	lab.Slow(t)
	lab.BeyondUpstream(t)
	c := scene.Private(t)
	proxy := c.NewProxy()
	c.Manage(t, proxy.Flag(), "--controllers=garbagecollector")
	const ns = metav1.NamespaceDefault
	collectorAtWork(t, c, ns)
	owner := scene.Named(t, c, ns, "v1", "Secret", "owner")
	dependent := scene.ConfigMap(t, c, ns, "dependent", scene.OwnedBy(owner.Ref()))

	var began, over atomic.Bool
	var laterLists atomic.Int32
	scene.Intercept(t, proxy, func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
		census := strings.HasSuffix(r.URL.Path, ns+"/configmaps")
		if census {
			began.Store(true)
		}
		if began.Load() && (!over.Load() || census && laterLists.Add(1) == 1) {
			scene.Refuse(w, http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable)
			return
		}
		forward(w)
	})
	owner.Delete(t, scene.Orphan)
	lab.Eventually(t, "the outage has begun", func() error { return lab.Want(began.Load(), "no list of ConfigMaps") })
	lab.Stays(t, 11*time.Second, "the owner waits", owner.Terminating)
	over.Store(true)
	lab.Eventually(t, "the owner is gone", owner.Gone)
	lab.Must(t, lab.Want(laterLists.Load() > 1, "the owner go without a list of ConfigMaps"))
	lab.Must(t, lab.All(dependent.Intact, scene.HasOwners(t, dependent))())
}

func TestGarbageCollectorAsksForNoOwnerThatIsStillBeingListed(t *testing.T) {
	lab.Slow(t)
	lab.BeyondUpstream(t)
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
