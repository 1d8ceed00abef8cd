package operator

import (
	"fmt"
	"os"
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
		s.AwaitEach("pod", "", scene.Label(attemptLabel)+" "+scene.Phase, "1 Running", "1 Running", "1 Running", "1 Running")
		setRule(s, "ns/$NS", "finish", `selector: "`+attemptLabel+`=1", effect: Exit, exitCode: 0`)
		s.Await("jobset/training", outcome, "Completed after 1 restarts")
	})

	s.Subtest("restarts on another node when one is lost", func(s scene.Scene) {
		const placement = "{.spec.nodeName} {.status.phase}"
		s.Apply(jobSet(restartOnce))
		s.AwaitEach("pod", "", placement, "minikcm Running", "minikcm Running", "minikcm Running", "minikcm Running")

		setRule(s, "node/minikcm", "lost", "effect: Silent")
		lab.Must(s.T, simulation.Skip(s.T.Context(), 10*time.Minute))
		s.Await("node/minikcm", scene.Condition("Ready"), "Unknown NodeStatusUnknown")
		// The pods are evicted, but no kubelet confirms that they have stopped. So the Jobs cannot fail yet, as on a real cluster.
		s.AwaitEach("job", "", scene.Condition("FailureTarget")+" {.status.terminating}",
			"True BackoffLimitExceeded 2", "True BackoffLimitExceeded 2")
		s.Expect("jobset/training", "{.status.restarts}", "0")
		s.T.Log(simulation.Explain(s.T.Context(), s.NS, "job/training-workers-0"))

		s.Do("taint", "node/minikcm", "node.kubernetes.io/out-of-service:NoExecute")
		lab.Must(s.T, simulation.Skip(s.T.Context(), time.Minute))
		s.AwaitEach("pod", "", placement, "minikcm-2 Running", "minikcm-2 Running", "minikcm-2 Running", "minikcm-2 Running")
		setRule(s, "ns/$NS", "finish", "effect: Exit, exitCode: 0")
		s.Await("jobset/training", outcome, "Completed after 1 restarts")
	})
}

func setRule(s scene.Scene, ref, name, fields string) {
	s.T.Helper()
	s.Patch(ref, fmt.Sprintf("metadata: {annotations: {simulate.minikcm.io/%s: %q}}", name, "{"+fields+"}"))
}
