package operate

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
)

// A restore takes resourceVersions back. A manager may rebuild its caches or exit, and is then restarted.
func TestRestoreOfEtcdIsNoticedBeyondUpstream(t *testing.T) {
	c := group(t)
	m := c.Manage(t, fewLoops)
	supervised := func(check func() error) func() error {
		return func() error {
			if _, exited := m.Wait(time.Millisecond); exited {
				m = c.Manage(t, fewLoops)
			}
			return check()
		}
	}
	ns := atWork(t, c)
	original := podsOf(t, c, ns, "web")[0]
	restore := c.Snapshot()

	for i := range 1000 {
		lab.OK(c.Client.CoreV1().ConfigMaps(ns).Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("later-", i)}}, create))(t)
	}
	scale(t, c, ns, "web", 5)
	lab.Eventually(t, "the future has five pods", hasPods(t, c, ns, "web", 5))
	restore(m)

	scale(t, c, ns, "web", 3)
	lab.Eventually(t, "the restored cluster is served", supervised(hasPods(t, c, ns, "web", 3)))
	lab.Stays(t, 5*time.Second, "no pod is made twice", supervised(hasPods(t, c, ns, "web", 3)))
	lab.Must(t, found(c.Client.CoreV1().Pods(ns).Get(t.Context(), original.Name, get)))
}
