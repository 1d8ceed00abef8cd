package process

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// A restore takes resourceVersions back. Every manager notices, and starts afresh without being restarted.
func TestRestoreOfEtcdIsNoticed(t *testing.T) {
	lab.BeyondUpstream(t)
	c := group(t)

	// travel restores etcd behind the managers' backs, and returns a namespace whose ReplicaSet "web" then has three pods.
	travel := func(t *testing.T, managers ...*lab.Manager) scene.Scene {
		s := atWork(t, c)
		original := s.Pods("web")[0]
		restore := c.Snapshot()
		for i := range 1000 {
			later := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("later-", i)}}
			lab.OK(c.Client.CoreV1().ConfigMaps(s.NS).Create(t.Context(), later, create))(t)
		}
		s.Scale("rs/web", 5)
		lab.Eventually(t, "the future has five pods", s.HasPods("web", 5))
		restore(managers...)

		s.Scale("rs/web", 3)
		lab.Within(t, lab.Startup, "the restored cluster is served", s.HasPods("web", 3))
		lab.Stays(t, 3*time.Second, "no pod is made twice", s.HasPods("web", 3))
		lab.Must(t, s.Exists("pod/"+original.Name)())
		for _, m := range managers {
			lab.Eventually(t, "the manager has started afresh", logged(m, "starting afresh"))
			running(t, m)
		}
		return s
	}

	t.Run("without leader election", func(t *testing.T) { travel(t, c.Manage(t, fewLoops)) })

	t.Run("by a leader and its standby", func(t *testing.T) {
		flags := []string{fewLoops, "--leader-elect=true", "--leader-elect-lease-duration=300s", "--leader-elect-renew-deadline=280s"}
		leader := c.Manage(t, flags...)
		c.Namespace(t)
		standby := c.Manage(t, flags...)
		lab.Eventually(t, "the standby is warm", caller{}.gets(standby.URL+"/readyz", 200))
		s := travel(t, leader, standby)

		leader.Signal(syscall.SIGTERM)
		lab.Eventually(t, "the standby leads", logged(standby, "Leading"))
		s.Scale("rs/web", 4)
		lab.Eventually(t, "it works from the restored state", s.HasPods("web", 4))
		lab.Stays(t, 2*time.Second, "no pod is made twice", s.HasPods("web", 4))
	})
}

func logged(m *lab.Manager, text string) func() error {
	return func() error { return lab.Want(strings.Contains(m.Log(), text), "no %q in %s", text, m.LogTail(5)) }
}
