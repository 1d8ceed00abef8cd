package workloads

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
func (s space) timeOut(proxy *lab.Proxy, resource string) (land func()) {
	held := make(chan func(http.ResponseWriter), 1)
	var struck atomic.Bool
	scene.Intercept(s.T, proxy, func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
		if r.Method != http.MethodPost || !strings.HasSuffix(r.URL.Path, s.ns+"/"+resource) || struck.Swap(true) {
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
		s.Helper()
		reply := httptest.NewRecorder()
		(<-held)(reply)
		s.is("the answer to the late create", http.StatusCreated, reply.Code)
	}
}

// refusePodPatches answers the next patches of pods as a webhook may, with a 404 that is not about the pod.
func (s space) refusePodPatches(proxy *lab.Proxy, times int32) {
	var refused atomic.Int32
	scene.Intercept(s.T, proxy, func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
		if r.Method == http.MethodPatch && strings.Contains(r.URL.Path, s.ns+"/pods/") && refused.Add(1) <= times {
			scene.Refuse(w, http.StatusNotFound, metav1.StatusReasonNotFound)
			return
		}
		forward(w)
	})
}

func TestLateAndRefusedWritesBeyondUpstream(t *testing.T) {
	c := private(t)
	proxy := c.NewProxy()
	c.Manage(t, proxy.Flag())

	// In each case the pod of the retry has gone, so its name is free for the late one.
	exit := func(code int32) func(space, string) {
		return func(s space, pod string) {
			s.exit(pod, code)
			s.deletePod(pod)
		}
	}
	for name, tc := range map[string]struct {
		spec  string
		then  func(s space, pod string)
		state string
		pods  int
	}{
		"Completed": {"", exit(0), complete(1), 0},
		"Failed":    {"backoffLimit: 0", exit(1), "failed=1 Failed/BackoffLimitExceeded FailureTarget/BackoffLimitExceeded", 0},
		"Suspended": {"", func(s space, _ string) { s.patch("job/work", `{"spec":{"suspend":true}}`) }, "Suspended/JobSuspended", 0},
		"IndexDone": {"completionMode: Indexed, completions: 2", exit(0), "active=1 succeeded=1", 1},
		"Enough":    {"completions: 2", exit(0), "active=1 succeeded=1", 1},
	} {
		t.Run("AJobRemovesALatePod/"+name, func(t *testing.T) {
			s := in(t, c)
			land := s.timeOut(proxy, "pods")
			s.apply(job("work", lab.ImageManual, tc.spec))
			tc.then(s, s.active("work", 1)[0].Name)
			s.reaches("the state", tc.state, s.jobState("work"))
			s.reaches("the number of pods", tc.pods, s.podCount(""))
			for _, pod := range s.pods("") {
				s.ready(pod.Name, true)
				s.reaches("the number of ready pods", 1, func() any { return *s.job("work").Status.Ready })
			}
			pods, before := identities(s.pods("")), s.job("work")
			land()
			s.reaches("the number of pods", tc.pods, s.podCount(""))
			s.is("the pods", pods, identities(s.pods("")))
			s.reaches("the state", tc.state, s.jobState("work"))
			if name == "Completed" || name == "Failed" {
				s.is("the Job's resourceVersion", before.ResourceVersion, s.job("work").ResourceVersion)
			}
		})
	}

	t.Run("TheLatePodOfADeletedJobIsCollected", func(t *testing.T) {
		s := in(t, c)
		land := s.timeOut(proxy, "pods")
		s.apply(job("work", lab.ImageManual, ""))
		s.active("work", 1)
		s.kubectl("delete", "job/work")
		s.reaches("the number of pods", 0, s.podCount(""))
		land()
		s.reaches("the number of pods", 0, s.podCount(""))
	})

	t.Run("ACronJobRemovesTheLateJobOfARunThatIsOver", func(t *testing.T) {
		s, at := in(t, c), ago(time.Hour)
		land := s.timeOut(proxy, "jobs")
		s.apply(cronJob("report", lab.ImageManual, daily(at), utc+"successfulJobsHistoryLimit: 0"))
		s.lastRan("report", at.Add(-time.Minute))
		s.exit(s.active("report", 1)[0].Name, 0)
		s.reaches("the Jobs", "", s.jobNames(""))
		land()
		s.reaches("the Jobs", "", s.jobNames(""))
		s.reaches("the number of pods", 0, s.podCount(""))
		s.is("status.active", "", s.activeRuns("report")())
	})

	t.Run("AWebhooks404LeavesNoTrackingFinalizer", func(t *testing.T) {
		s := in(t, c)
		s.apply(job("work", lab.ImageManual, ""))
		s.ready(s.active("work", 1)[0].Name, true)
		s.refusePodPatches(proxy, 2)
		s.kubectl("delete", "job/work")
		s.reaches("the number of pods", 0, s.podCount(""))
	})

	t.Run("AWebhooks404LeavesNoStrayWithItsOwner", func(t *testing.T) {
		s := in(t, c)
		s.apply(deployment("web", lab.ImageManual, "replicas: 1"))
		name := s.active("web", 1)[0].Name
		s.refusePodPatches(proxy, 2)
		s.patch("pod/"+name, `{"metadata":{"labels":{"app":"quarantined"}}}`)
		s.reaches("the number of its owners", 0, func() any { return len(s.pod(name).OwnerReferences) })
	})
}
