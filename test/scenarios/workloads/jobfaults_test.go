package workloads

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestJobUnderFaults(t *testing.T) {
	c := private(t)
	proxy := c.NewProxy()

	t.Run("CountsExactlyThoughPodsAreDeletedAndTheManagerIsKilled", func(t *testing.T) {
		m := c.Manage(t)
		s := in(t, c)
		made := s.neverMoreActive("work", 4)
		s.apply(job("work", lab.ImageManual, "completions: 16, parallelism: 4"), job("doomed", "v1", ""))
		finish := func() {
			for _, pod := range s.active("work", 4) {
				s.exit(pod.Name, 0)
				_, _ = c.Kubectl("", "-n", s.ns, "delete", "pod", pod.Name, "--wait=false")
			}
		}
		s.active("doomed", 1)
		s.active("work", 4)
		m.Kill()
		finish() // with nobody watching
		s.kubectl("delete", "job/doomed")
		m = c.Manage(t)
		finish()
		s.eventually("counting is under way", func() error {
			st := s.job("work").Status
			return lab.Want(st.Succeeded > 4, "%d succeeded", st.Succeeded)
		})
		m.Kill()
		c.Manage(t)
		finish()
		finish()
		s.reaches("the state", complete(16), s.jobState("work"))
		s.reaches("the number of pods", 0, s.podCount(""))
		s.is("the number of pods there have been", 16, made())
	})

	c.Manage(t, proxy.Flag())

	t.Run("NeitherItNorADaemonSetOvershootsOnAStaleCache", func(t *testing.T) {
		s := in(t, c)
		s.apply(job("warm-up", succeeds, ""), daemonSet("warm-agent", "v1", ""))
		s.reaches("the state", complete(1), s.jobState("warm-up"))
		s.rolledOut("ds/warm-agent")
		proxy.Stall("pods")
		defer proxy.Resume("pods")
		work, agents := s.podsEverSeen("work"), s.podsEverSeen("agent")
		s.apply(job("work", succeeds, "completions: 3, parallelism: 3"), daemonSet("agent", "v1", ""))
		made := func() any { return fmt.Sprint(work(), agents()) }
		s.reaches("the numbers of pods there have been", "3 3", made)
		for i := range 2 {
			s.kubectl("annotate", "--overwrite", "job/work", "ds/agent", fmt.Sprint("poke=", i))
			s.keeps("the numbers of pods there have been", "3 3", made)
		}
		proxy.Resume("pods")
		s.reaches("the state", complete(3), s.jobState("work"))
		s.rolledOut("ds/agent")
		s.is("the numbers of pods there have been", "3 3", made())
	})

	// Pending creations belong to the Job that asked for them, not to whatever has its name next.
	t.Run("BeyondUpstream: RecreatedDuringAPodCreationStartsPromptly", func(t *testing.T) {
		s := in(t, c)
		arrived, letGo := scene.Hold(t, proxy, func(r *http.Request) bool {
			return r.Method == http.MethodPost && r.URL.Path == "/api/v1/namespaces/"+s.ns+"/pods"
		})
		s.apply(job("work", "first", ""))
		s.eventually("a pod creation is on its way", arrived)
		s.kubectl("delete", "job/work")
		s.apply(job("work", succeeds, ""))
		time.Sleep(lab.Quiet) // Nothing shows when the manager has seen the new Job.
		letGo()
		s.reaches("the number of pods of the new Job", 1, func() any { return len(where(s.pods("work"), runs(succeeds))) })
		s.reaches("the state", complete(1), s.jobState("work"))
		s.reaches("the pods, the stray one having been collected", succeeds, s.images("work"))
	})
}
