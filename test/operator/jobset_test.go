package operator

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/minikcm/minikcm/simtest"
	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/programs"
	"github.com/minikcm/minikcm/test/scene"
)

const (
	attemptLabel = "jobset.sigs.k8s.io/restart-attempt"
	readyJobs    = "{.status.replicatedJobsStatus[0].ready}"
	outcome      = "{.status.terminalState} after {.status.restarts} restarts"
	restartOnce  = "failurePolicy: {maxRestarts: 1}"
)

// jobSet is two Jobs of two pods each. The first pod that fails ends its Job.
func jobSet(policy string) string {
	return fmt.Sprintf(`
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: training}
spec:
  %s
  replicatedJobs:
  - name: workers
    replicas: 2
    template:
      spec:
        parallelism: 2
        completions: 2
        backoffLimit: 0
        template: {spec: {restartPolicy: Never, containers: [{name: trainer, image: "trainer:1"}]}}
`, policy)
}

// The subtests run one after the other, since the last one moves the clock and loses a node.
func TestJobSet(t *testing.T) {
	lab.BeyondUpstream(t)
	program, manifests, err := programs.FindJobSet(t.Context(), os.Stderr)
	lab.Must(t, err)
	c := lab.Private(t)
	t.Setenv("TEST_ASSET_MINIKCM", lab.Subject())
	simulation := simtest.Start(t, lab.OK(os.ReadFile(c.Path("admin.conf")))(t))
	install(t, c, program, manifests)
	s := scene.At(t, c, "default")

	s.Subtest("succeeds", func(s scene.Scene) {
		s.Apply(jobSet(restartOnce))
		s.Await("jobset/training", readyJobs, "2")
		setRule(s, "ns/$NS", "finish", "effect: Exit, exitCode: 0")
		s.Await("jobset/training", outcome, "Completed after 0 restarts")
		s.AwaitEach("pod", "", scene.Phase, "Succeeded", "Succeeded", "Succeeded", "Succeeded")
	})

	s.Subtest("restarts after a failure", func(s scene.Scene) {
		s.Apply(jobSet(restartOnce))
		s.Await("jobset/training", readyJobs, "2")
		setRule(s, "ns/$NS", "fail", `selector: "`+attemptLabel+`=0,jobset.sigs.k8s.io/job-index=1", index: 0, effect: Exit, exitCode: 3`)
		awaitSecondAttempt(s)
		setRule(s, "ns/$NS", "finish", `selector: "`+attemptLabel+`=1", effect: Exit, exitCode: 0`)
		s.Await("jobset/training", outcome, "Completed after 1 restarts")
	})

	s.Subtest("restarts on another node when one is lost", func(s scene.Scene) {
		s.Apply(jobSet(restartOnce))
		s.Await("jobset/training", readyJobs, "2")
		lost := s.ReadEach("pod", "job-name=training-workers-0", "{.spec.nodeName}")[0]

		setRule(s, "node/"+lost, "lost", "effect: Silent")
		lab.Must(s.T, simulation.Skip(s.T.Context(), 10*time.Minute))
		s.Await("node/"+lost, scene.Condition("Ready"), "Unknown NodeStatusUnknown")
		// The pod is evicted, but no kubelet confirms that it has stopped. So its Job cannot fail yet.
		s.Await("job/training-workers-0", scene.Condition("FailureTarget"), "True BackoffLimitExceeded")
		s.Keep("jobset/training", "{.status.restarts}", "0")
		s.T.Log(simulation.Explain(s.T.Context(), s.NS, "job/training-workers-0"))

		s.Do("taint", "node", lost, "node.kubernetes.io/out-of-service:NoExecute")
		lab.Must(s.T, simulation.Skip(s.T.Context(), time.Minute))
		awaitSecondAttempt(s)
		s.ExpectValue("whether a pod is on the lost node", false, slices.Contains(s.ReadEach("pod", "", "{.spec.nodeName}"), lost))
		setRule(s, "ns/$NS", "finish", "effect: Exit, exitCode: 0")
		s.Await("jobset/training", outcome, "Completed after 1 restarts")
	})
}

// awaitSecondAttempt waits until all four pods have been replaced.
func awaitSecondAttempt(s scene.Scene) {
	s.T.Helper()
	s.AwaitEach("pod", "", scene.Label(attemptLabel)+" "+scene.Phase, "1 Running", "1 Running", "1 Running", "1 Running")
}

func setRule(s scene.Scene, ref, name, fields string) {
	s.T.Helper()
	s.Patch(ref, fmt.Sprintf("metadata: {annotations: {simulate.minikcm.io/%s: %q}}", name, "{"+fields+"}"))
}
