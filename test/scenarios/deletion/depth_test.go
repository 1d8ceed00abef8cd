package deletion

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestGarbageCollectorOnLargeFamilies(t *testing.T) {
	lab.BeyondUpstream(t)
	c := scene.Private(t)
	proxy := c.NewProxy()
	_, ns := scene.Manage(t, c, proxy.Flag())
	collectorAtWork(t, c, ns)

	// slowCensus keeps each census fresh for long, however busy the machine is, and counts them.
	slowCensus := func(t *testing.T, ns string) *atomic.Int32 {
		taken := new(atomic.Int32)
		scene.Intercept(t, proxy, func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
			if r.URL.Path == "/api/v1/namespaces/"+ns+"/podtemplates" {
				taken.Add(1)
				time.Sleep(time.Second)
			}
			forward(w)
		})
		return taken
	}

	t.Run("one census serves many levels of a chain", func(t *testing.T) {
		ns := c.Namespace(t)
		links, taken := scene.Chain(t, c, ns, 30), slowCensus(t, ns)
		links[0].Delete(t, scene.Foreground)
		lab.Eventually(t, "the top is gone", links[0].Gone)
		for _, link := range links {
			lab.Must(t, link.Gone())
		}
		if n := int(taken.Load()); n == 0 || n > len(links)/2 {
			t.Errorf("the namespace was listed %d times", n)
		}
	})

	t.Run("a chain stops at a link that is held", func(t *testing.T) {
		ns := c.Namespace(t)
		links := scene.Chain(t, c, ns, 6)
		links[3].Patch(t, "metadata: {%s}", scene.Pinned)
		slowCensus(t, ns)
		links[0].Delete(t, scene.Foreground)
		lab.Eventually(t, "the links below are gone", lab.All(links[4].Gone, links[3].Shows("{.metadata.finalizers[*]}", "example.com/pin")))
		lab.Stays(t, lab.Quiet, "the link above waits", links[2].Terminating)
		links[3].Unpin(t)
		lab.Eventually(t, "the top is gone", links[0].Gone)
	})

	t.Run("a chain stops at a link with a dependent that no cache shows", func(t *testing.T) {
		ns := c.Namespace(t)
		links, resume := scene.Chain(t, c, ns, 6), scene.Stall(t, proxy, "secrets")
		scene.Named(t, c, ns, "v1", "Secret", "unseen", scene.OwnedBy(links[2].Ref(scene.Blocking)))
		slowCensus(t, ns)
		links[0].Delete(t, scene.Foreground)
		lab.Eventually(t, "the links below are gone", links[3].Gone)
		lab.Stays(t, lab.Quiet, "its owner waits", links[2].Terminating)
		resume()
		lab.Eventually(t, "the top is gone", links[0].Gone)
	})

	t.Run("a ring goes", func(t *testing.T) {
		links := scene.Chain(t, c, c.Namespace(t), 10)
		links[0].Patch(t, "metadata: {%s}", scene.OwnedBy(links[9].Ref(scene.Blocking)))
		links[0].Delete(t, scene.Foreground)
		for _, link := range links {
			lab.Eventually(t, "each link is gone", link.Gone)
		}
	})

	t.Run("a crowd of dependents holds up no other deletion", func(t *testing.T) {
		owner := scene.ConfigMap(t, c, ns, "popular")
		var last scene.Object
		for i := range 250 {
			last = scene.ConfigMap(t, c, ns, fmt.Sprint("crowd-", i), scene.OwnedBy(owner.Ref()))
		}
		arrived, release := scene.Hold(t, proxy, func(r *http.Request) bool {
			return r.Method == http.MethodDelete && strings.Contains(r.URL.Path, "/crowd-")
		})
		owner.Delete(t, scene.Background)
		lab.Eventually(t, "the crowd's deletion has begun", arrived)
		collectorAtWork(t, c, ns)
		release()
		lab.Eventually(t, "the crowd goes", last.Gone)
	})
}
