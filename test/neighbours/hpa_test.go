package neighbours

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestMetricsServerLeadsAnHPAUpAndDown(t *testing.T) {
	a := startAutoscaled(t)
	a.NeverMoreActive("web", 5)
	a.AlwaysServing("web", 2)

	a.kubelet.setLoad(loadForFive)
	a.awaitReplicas(5)
	lab.Stays(t, 3*resolution, "five pods carry the load", a.hasReplicas(5))

	a.kubelet.setLoad(loadForTwo)
	a.awaitReplicas(2)
	lab.Stays(t, 3*resolution, "two pods carry the load", a.hasReplicas(2))
	expectStockRights(a.Scene)
}

func TestMetricsServerKilledDelaysNothingElse(t *testing.T) {
	a := startAutoscaled(t)
	a.server.Kill()
	a.Await("hpa/web", scene.Condition("ScalingActive"), "False FailedGetResourceMetric")
	a.outlastOutage(a.startServer)
}

// A frozen server accepts connections and never answers, so whoever asks it waits for a time-out.
func TestMetricsServerFrozenDelaysNothingElse(t *testing.T) {
	a := startAutoscaled(t)
	a.server.Signal(syscall.SIGSTOP)
	a.outlastOutage(func() { a.server.Signal(syscall.SIGCONT) })
}

// outlastOutage requires the other loops to work before the aggregator has noticed that metrics-server is out, after that,
// and in a manager that starts meanwhile. Then it ends the outage, and requires the HPA and the deletion of namespaces to resume.
func (a *autoscaled) outlastOutage(end func()) {
	expectPromptLoops(a.Scene, "at once")
	lab.Within(a.T, lab.Startup, "the metrics API is unavailable", a.Shows(metricsAPI, available, "False"))
	expectPromptLoops(a.Scene, "once the API is marked unavailable")
	a.manager.Kill()
	a.manager = a.Manage(a.T, autoscalingFlags...)
	expectPromptLoops(a.Scene, "from the start of a new manager")
	a.Await("hpa/web", scene.Condition("ScalingActive"), "False FailedGetResourceMetric")
	lab.Must(a.T, a.hasReplicas(2)())

	a.kubelet.setLoad(loadForFive)
	end()
	a.awaitReplicas(5)
	lab.Within(a.T, lab.Startup, "the namespaces that were deleted during the outage have gone", func() error {
		phases := a.ReadEach("ns", "", scene.Phase)
		return lab.Want(!slices.Contains(phases, "Terminating"), "the phases %q", phases)
	})
	expectStockRights(a.Scene)
}

// prompt is generous for a noisy machine, and still below the 32 seconds for which client-go waits for discovery.
const prompt = 25 * time.Second

// expectPromptLoops gives work to the loops that depend on discovery, and to the workloads' loops, and times them together.
// Five seconds of that are the pause before a namespace is emptied.
func expectPromptLoops(outer scene.Scene, when string) {
	outer.T.Helper()
	began := time.Now()
	s := scene.Fresh(outer.T, outer.Cluster)
	s.Create("quota/pods", "spec: {hard: {pods: 10}}")
	s.Await("quota/pods", "{.status.used.pods}", "0")
	s.AddWorkload("deploy/other", 2, scene.PodBody{App: "other"}, "")
	s.Await("deploy/other", "{.status.readyReplicas}", "2")

	s.Delete("deploy/other")
	s.AwaitValue("the number of pods that the garbage collector has left", 0, s.PodCount("other"))
	s.Await("quota/pods", "{.status.used.pods}", "0")

	// The Namespace itself has to stay, since an API that is out might hold some of its objects.
	s.Create("cm/content", "")
	s.Delete("ns/$NS")
	s.AwaitGone("cm/content")

	took := time.Since(began).Round(100 * time.Millisecond)
	report := fmt.Sprintf("%s, the other loops took %v", when, took)
	if took > prompt {
		s.T.Error(report)
		return
	}
	s.T.Log(report)
}
