package workloads

import (
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

// A namespace's pods go before its Jobs, so a pod that is kept for its successor must not wait for the Job to go.
func TestJobWithALimitForEachIndexDoesNotHoldItsNamespaceBeyondUpstream(t *testing.T) {
	s := shared(t)
	s.apply(job("work", lab.ImageManual, "completionMode: Indexed, completions: 2, parallelism: 2, backoffLimitPerIndex: 3"))
	s.exit(s.active("work", 2)[0].Name, 1)
	s.kubectl("delete", "namespace", s.ns, "--wait=false")
	s.reaches("the number of pods", 0, s.podCount(""))
	s.reaches("the number of Jobs", 0, func() any { return len(s.jobs("work")) })
}
