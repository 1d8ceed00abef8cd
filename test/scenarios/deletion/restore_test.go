package deletion

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// The restored revision overtakes the caches' before the manager is let back, as if it had been bumped.
func TestGarbageCollectorSparesWhatARestoreBringsBack(t *testing.T) {
	lab.BeyondUpstream(t)
	c := scene.Private(t)
	proxy := c.NewProxy()
	c.Manage(t, proxy.Flag(), "--controllers=garbagecollector", "--use-service-account-credentials=true")
	const ns = metav1.NamespaceDefault
	collectorAtWork(t, c, ns)
	owner := scene.Named(t, c, ns, "v1", "Secret", "owner")
	dependent := scene.ConfigMap(t, c, ns, "dependent", scene.OwnedBy(owner.Ref()))
	restore := c.Snapshot()
	owner.Delete(t, scene.Background)
	lab.Eventually(t, "in the future the dependent is collected", dependent.Gone)

	refuse := func(suffix string) {
		scene.Intercept(t, proxy, func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
			if strings.HasSuffix(r.URL.Path, suffix) {
				scene.Refuse(w, http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable)
				return
			}
			forward(w)
		})
	}
	refuse("")
	restore()
	for i := range 100 {
		scene.ConfigMap(t, c, ns, fmt.Sprint("later-", i))
	}
	lab.Stays(t, 3*time.Second, "the restore has brought both back", lab.All(owner.Intact, dependent.Intact))

	refuse("/secrets")
	stray := scene.ConfigMap(t, c, ns, "stray", scene.OwnedBy("{apiVersion: v1, kind: ConfigMap, name: absent, uid: absent}"))
	lab.Within(t, 2*lab.Patience, "the collector is at work again", stray.Gone)
	lab.Stays(t, 3*time.Second, "the dependent remains, though no cache shows its owner", dependent.Intact)
}
