package workloads

import (
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/lab"
)

func TestTTLAfterFinishedCountsFromTheEndOfTheJob(t *testing.T) {
	s := shared(t)
	s.apply(job("running", "v1", "ttlSecondsAfterFinished: 0"), job("kept", succeeds, ""), job("work", lab.ImageManual, "ttlSecondsAfterFinished: 8"))
	pod := s.active("work", 1)[0].Name
	s.keeps("the Jobs", "kept running work", s.jobNames(""))
	ended := time.Now().Truncate(time.Second)
	s.exit(pod, 0)
	s.reaches("the Jobs", "kept running", s.jobNames(""))
	if waited := time.Since(ended); waited < 8*time.Second {
		t.Errorf("the Job was deleted %v after it finished", waited)
	}
	s.reaches("the number of its pods", 0, s.podCount("work"))
}
