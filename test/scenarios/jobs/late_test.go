package jobs

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// timeOut answers the first create of a resource with a timeout. It lets that create reach the API server when land is called.
func timeOut(s scene.Scene, proxy *lab.Proxy, resource string) (land func()) {
	held := make(chan func(http.ResponseWriter), 1)
	var struck atomic.Bool
	scene.Intercept(s.T, proxy, func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
		if r.Method != http.MethodPost || !strings.HasSuffix(r.URL.Path, s.NS+"/"+resource) || struck.Swap(true) {
			forward(w)
			return
		}
		body, _ := io.ReadAll(r.Body)
		*r = *r.WithContext(context.Background())
		r.Body = io.NopCloser(bytes.NewReader(body))
		held <- forward
		scene.Refuse(w, http.StatusGatewayTimeout, metav1.StatusReasonTimeout)
	})
	return func() {
		s.T.Helper()
		reply := httptest.NewRecorder()
		(<-held)(reply)
		s.ExpectValue("the answer to the late create", http.StatusCreated, reply.Code)
	}
}

// refusePodPatches answers the next patches of pods as a webhook may, with a 404 that is not about the pod.
func refusePodPatches(s scene.Scene, proxy *lab.Proxy, times int32) {
	var refused atomic.Int32
	scene.Intercept(s.T, proxy, func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
		if r.Method == http.MethodPatch && strings.Contains(r.URL.Path, s.NS+"/pods/") && refused.Add(1) <= times {
			scene.Refuse(w, http.StatusNotFound, metav1.StatusReasonNotFound)
			return
		}
		forward(w)
	})
}

func TestLateAndRefusedWrites(t *testing.T) {
	lab.BeyondUpstream(t)
	c := scene.PrivateWithScheduler(t)
	proxy := c.NewProxy()
	c.Manage(t, proxy.Flag())

	// In each case the pod of the retry has gone, so its name is free for the late one.
	exit := func(code int32) func(scene.Scene, string) {
		return func(s scene.Scene, pod string) {
			s.Exit(pod, code)
			s.Delete("pod/" + pod)
		}
	}
	for name, tc := range map[string]struct {
		spec  string
		then  func(s scene.Scene, pod string)
		state string
		pods  int
	}{
		"Completed": {"", exit(0), scene.JobComplete(1), 0},
		"Failed":    {"backoffLimit: 0", exit(1), "failed=1 Failed/BackoffLimitExceeded FailureTarget/BackoffLimitExceeded", 0},
		"Suspended": {"", func(s scene.Scene, _ string) { s.Patch("job/work", `"spec":{"suspend":true}`) }, "Suspended/JobSuspended", 0},
		"IndexDone": {"completionMode: Indexed, completions: 2", exit(0), "active=1 succeeded=1", 1},
		"Enough":    {"completions: 2", exit(0), "active=1 succeeded=1", 1},
	} {
		t.Run("AJobRemovesALatePod/"+name, func(t *testing.T) {
			s := scene.Fresh(t, c)
			land := timeOut(s, proxy, "pods")
			s.Apply(scene.Job("work", lab.ImageManual, tc.spec))
			tc.then(s, s.AwaitActive("work", 1)[0].Name)
			s.AwaitValue("the state", tc.state, s.JobState("work"))
			s.AwaitValue("the number of pods", tc.pods, s.PodCount(""))
			for _, pod := range s.Pods("") {
				s.Report(pod.Name, true)
				s.AwaitValue("the number of ready pods", 1, func() any { return *s.Job("work").Status.Ready })
			}
			pods, before := scene.Identities(s.Pods("")), s.Job("work")
			land()
			s.AwaitValue("the number of pods", tc.pods, s.PodCount(""))
			s.ExpectValue("the pods", pods, scene.Identities(s.Pods("")))
			s.AwaitValue("the state", tc.state, s.JobState("work"))
			if name == "Completed" || name == "Failed" {
				s.ExpectValue("the Job's resourceVersion", before.ResourceVersion, s.Job("work").ResourceVersion)
			}
		})
	}

	t.Run("TheLatePodOfADeletedJobIsCollected", func(t *testing.T) {
		s := scene.Fresh(t, c)
		land := timeOut(s, proxy, "pods")
		s.Apply(scene.Job("work", lab.ImageManual, ""))
		s.AwaitActive("work", 1)
		s.Do("delete", "job/work")
		s.AwaitValue("the number of pods", 0, s.PodCount(""))
		land()
		s.AwaitValue("the number of pods", 0, s.PodCount(""))
	})

	t.Run("ACronJobRemovesTheLateJobOfARunThatIsOver", func(t *testing.T) {
		s, at := scene.Fresh(t, c), scene.Ago(time.Hour)
		land := timeOut(s, proxy, "jobs")
		s.Apply(scene.CronJob("report", lab.ImageManual, scene.Daily(at), scene.UTC+"successfulJobsHistoryLimit: 0"))
		s.SetLastRun("report", at.Add(-time.Minute))
		s.Exit(s.AwaitActive("report", 1)[0].Name, 0)
		s.AwaitValue("the Jobs", "", s.JobNames(""))
		land()
		s.AwaitValue("the Jobs", "", s.JobNames(""))
		s.AwaitValue("the number of pods", 0, s.PodCount(""))
		s.ExpectValue("status.active", "", s.ActiveRuns("report")())
	})

	t.Run("AWebhooks404LeavesNoTrackingFinalizer", func(t *testing.T) {
		s := scene.Fresh(t, c)
		s.Apply(scene.Job("work", lab.ImageManual, ""))
		s.Report(s.AwaitActive("work", 1)[0].Name, true)
		refusePodPatches(s, proxy, 2)
		s.Do("delete", "job/work")
		s.AwaitValue("the number of pods", 0, s.PodCount(""))
	})

	t.Run("AWebhooks404LeavesNoStrayWithItsOwner", func(t *testing.T) {
		s := scene.Fresh(t, c)
		s.Apply(scene.Deployment("web", lab.ImageManual, "replicas: 1"))
		name := s.AwaitActive("web", 1)[0].Name
		refusePodPatches(s, proxy, 2)
		s.Patch("pod/"+name, `"metadata":{"labels":{"app":"quarantined"}}`)
		s.AwaitValue("the number of its owners", 0, func() any { return len(s.Pod(name).OwnerReferences) })
	})
}
