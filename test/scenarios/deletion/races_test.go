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

func TestOwnersThatWaitForEachOtherGo(t *testing.T) {
	lab.BeyondUpstream(t)
	c := scene.Private(t)
	const ns, blocking = "default", "blockOwnerDeletion: true"
	a := scene.ConfigMap(t, c, ns, "a")
	b := scene.ConfigMap(t, c, ns, "b", scene.OwnedBy(a.Ref(blocking)))
	a.Patch(t, "metadata: {%s}", scene.OwnedBy(b.Ref(blocking)))
	a.Delete(t, scene.Foreground)
	b.Delete(t, scene.Foreground)
	proxy := c.NewProxy()
	scene.Manage(t, c, proxy.Flag())
	lab.Eventually(t, "both are gone", lab.All(a.Gone, b.Gone))

	t.Run("a dependent that was adopted behind the cache survives", func(t *testing.T) {
		old, adopter := scene.Named(t, c, ns, "v1", "Secret", "old"), scene.Named(t, c, ns, "v1", "Secret", "adopter")
		dependent := scene.ConfigMap(t, c, ns, "adopted", scene.OwnedBy(old.Ref()))
		arrived, release := scene.Hold(t, proxy, func(r *http.Request) bool {
			return r.Method == http.MethodDelete && strings.HasSuffix(r.URL.Path, "/adopted")
		})
		old.Delete(t, scene.Background)
		lab.Eventually(t, "the delete is on its way", arrived)
		dependent.Patch(t, "metadata: {%s}", scene.OwnedBy(adopter.Ref()))
		release()
		lab.Stays(t, 2*time.Second, "it survives", dependent.Intact)
	})

	t.Run("a list that answers 404 once leaves nothing in a namespace", func(t *testing.T) {
		doomed := c.Namespace(t)
		role := scene.Named(t, c, doomed, "rbac.authorization.k8s.io/v1", "Role", "reader")
		var refused atomic.Bool
		scene.Intercept(t, proxy, func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
			if strings.HasSuffix(r.URL.Path, doomed+"/roles") && !refused.Swap(true) {
				scene.Refuse(w, http.StatusNotFound, metav1.StatusReasonNotFound)
				return
			}
			forward(w)
		})
		namespace := scene.Lookup(t, c, "", "namespaces", doomed)
		namespace.Delete(t, scene.Background)
		lab.Eventually(t, "the namespace is gone", namespace.Gone)
		lab.Must(t, lab.All(role.Gone, func() error { return lab.Want(refused.Load(), "no list") })())
	})
}
