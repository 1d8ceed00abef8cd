package jobs

import (
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestTTLAfterFinishedCountsFromTheEndOfTheJob(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.Job("running", "v1", "ttlSecondsAfterFinished: 0"), scene.Job("kept", scene.ImageSucceeds, ""),
		scene.Job("work", lab.ImageManual, "ttlSecondsAfterFinished: 2"))
	pod := s.AwaitActive("work", 1)[0].Name
	s.KeepValue("the Jobs", "kept running work", s.JobNames(""))
	ended := time.Now().Truncate(time.Second)
	s.Exit(pod, 0)
	s.AwaitValue("the Jobs", "kept running", s.JobNames(""))
	if waited := time.Since(ended); waited < 2*time.Second {
		t.Errorf("the Job was deleted %v after it finished", waited)
	}
	s.AwaitValue("the number of its pods", 0, s.PodCount("work"))
}
