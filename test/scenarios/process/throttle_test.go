package process

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// The bulk delete is first throttled, which shrinks the bound on writes in flight, and then held, which fills it.
func TestNodeHealthAndTheLeaseOvertakeABulkDelete(t *testing.T) {
	lab.BeyondUpstream(t)
	c := group(t)
	c.Nodes.AddThree()
	proxy := c.NewProxy()
	c.Manage(t, proxy.Flag(), "--leader-elect=true", "--node-monitor-grace-period=8s")
	s := atWork(t, c)
	s.Scale("rs/web", 100)
	lab.Eventually(t, "the pods exist", s.HasPods("web", 100))

	var throttled atomic.Int32
	released, release := context.WithCancel(t.Context())
	defer release()
	scene.Intercept(t, proxy, func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
		if r.Method == http.MethodDelete && strings.Contains(r.URL.Path, "/pods/") {
			if throttled.Add(1) <= 20 {
				throttle(w, r, forward)
				return
			}
			<-released.Done()
		}
		forward(w)
	})
	s.Delete("rs/web")
	lab.Eventually(t, "deletes are stuck", func() error { return lab.Want(throttled.Load() > 20, "%d deletes", throttled.Load()) })

	before := lease(t, c)
	c.Nodes.Silence("node-0")
	lab.Eventually(t, "the silent node is tainted", func() error {
		taints := lab.OK(c.Client.CoreV1().Nodes().Get(t.Context(), "node-0", get))(t).Spec.Taints
		return lab.Want(slices.ContainsFunc(taints, func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectNoExecute }), "%v", taints)
	})
	after := lease(t, c)
	lab.Must(t, lab.Want(after.RenewTime.After(before.RenewTime.Time) && after.AcquireTime.Equal(before.AcquireTime), "%v, then %v",
		&before, &after))
	lab.Must(t, s.HasPods("web", 100)())
	release()
	lab.Eventually(t, "the pods go", s.HasPods("web", 0))
}
