package jobs

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestJobUnderFaults(t *testing.T) {
	c := scene.PrivateWithScheduler(t)
	proxy := c.NewProxy()

	t.Run("CountsExactlyThoughPodsAreDeletedAndTheManagerIsKilled", func(t *testing.T) {
		m := c.Manage(t)
		s := scene.Fresh(t, c)
		made := s.NeverMoreActive("work", 4)
		s.Apply(scene.Job("work", lab.ImageManual, "completions: 16, parallelism: 4"), scene.Job("doomed", "v1", ""))
		finish := func() {
			for _, pod := range s.AwaitActive("work", 4) {
				s.Exit(pod.Name, 0)
				_, _ = c.Kubectl("", "-n", s.NS, "delete", "pod", pod.Name, "--wait=false")
			}
		}
		s.AwaitActive("doomed", 1)
		s.AwaitActive("work", 4)
		m.Kill()
		finish() // with nobody watching
		s.Do("delete", "job/doomed")
		m = c.Manage(t)
		finish()
		s.Eventually("counting is under way", func() error {
			st := s.Job("work").Status
			return lab.Want(st.Succeeded > 4, "%d succeeded", st.Succeeded)
		})
		m.Kill()
		c.Manage(t)
		finish()
		finish()
		s.AwaitValue("the state", scene.JobComplete(16), s.JobState("work"))
		s.AwaitValue("the number of pods", 0, s.PodCount(""))
		s.ExpectValue("the number of pods there have been", 16, made())
	})

	c.Manage(t, proxy.Flag())

	t.Run("NeitherItNorADaemonSetOvershootsOnAStaleCache", func(t *testing.T) {
		s := scene.Fresh(t, c)
		s.Apply(scene.Job("warm-up", scene.ImageSucceeds, ""), scene.DaemonSet("warm-agent", "v1", ""))
		s.AwaitValue("the state", scene.JobComplete(1), s.JobState("warm-up"))
		s.AwaitRollout("ds/warm-agent")
		proxy.Stall("pods")
		defer proxy.Resume("pods")
		work, agents := s.PodsEverSeen("work"), s.PodsEverSeen("agent")
		s.Apply(scene.Job("work", scene.ImageSucceeds, "completions: 3, parallelism: 3"), scene.DaemonSet("agent", "v1", ""))
		made := func() any { return fmt.Sprint(work(), agents()) }
		s.AwaitValue("the numbers of pods there have been", "3 3", made)
		for i := range 2 {
			s.Do("annotate", "--overwrite", "job/work", "ds/agent", fmt.Sprint("poke=", i))
			s.KeepValue("the numbers of pods there have been", "3 3", made)
		}
		proxy.Resume("pods")
		s.AwaitValue("the state", scene.JobComplete(3), s.JobState("work"))
		s.AwaitRollout("ds/agent")
		s.ExpectValue("the numbers of pods there have been", "3 3", made())
	})

	// Pending creations belong to the Job that asked for them, not to whatever has its name next.
	t.Run("RecreatedDuringAPodCreationStartsPromptly", func(t *testing.T) {
		lab.BeyondUpstream(t)
		s := scene.Fresh(t, c)
		arrived, letGo := scene.Hold(t, proxy, func(r *http.Request) bool {
			return r.Method == http.MethodPost && r.URL.Path == "/api/v1/namespaces/"+s.NS+"/pods"
		})
		s.Apply(scene.Job("work", "first", ""))
		s.Eventually("a pod creation is on its way", arrived)
		s.Do("delete", "job/work")
		s.Apply(scene.Job("work", scene.ImageSucceeds, ""))
		// A watch keeps its order, so an answer to a later Job shows that the manager has seen this one.
		s.Apply(scene.Job("later", "v1", "suspend: true"))
		s.AwaitValue("the state of the later Job", "Suspended/JobSuspended", s.JobState("later"))
		letGo()
		s.AwaitValue("the number of pods of the new Job", 1,
			func() any { return len(scene.Where(s.Pods("work"), scene.Runs(scene.ImageSucceeds))) })
		s.AwaitValue("the state", scene.JobComplete(1), s.JobState("work"))
		s.AwaitValue("the pods, the stray one having been collected", scene.ImageSucceeds, s.PodImages("work"))
	})
}
