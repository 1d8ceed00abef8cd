package inspect

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestAnUntestedReleaseIsNamed(t *testing.T) {
	lab.BeyondUpstream(t)
	c := scene.Private(t)
	r := reader{c: c}
	for minor, want := range map[int]string{30: "1.30, older", 99: "1.99, newer"} {
		proxy := c.NewProxy()
		proxy.Intercept(func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
			if r.URL.Path == "/version" {
				fmt.Fprintf(w, `{"major":"1","minor":"%d"}`, minor)
			} else {
				forward(w)
			}
		})
		manager := c.Manage(t, proxy.Flag(), "--controllers=serviceaccount")
		lab.Within(t, lab.Startup, "the manager warns", func() error {
			return lab.Want(strings.Contains(manager.Log(), "Warning: The API server is "+want), "its log lacks %q", want)
		})
		c.Namespace(t) // It works all the same.
		plan := "plan --controllers=serviceaccount " + proxy.Flag()
		lab.Eventually(t, "the plan says so, with its usual status", lab.All(
			r.says(plan, 0, want, "nothing to do"), r.says(plan+" -o json", 0, `"untested"`, want)))
		manager.Kill()
	}
}

// On an older release, this shows that a loop whose API is not served is quietly off.
func TestATestedReleaseGetsNoComplaint(t *testing.T) {
	lab.BeyondUpstream(t)
	c := scene.Private(t)
	manager := c.Manage(t)
	ns := c.Namespace(t)
	c.Do(t, "", "delete", "namespace", ns)
	r := newReader(t, c)
	lab.Eventually(t, "the cluster has settled", r.says("plan", 0, "nothing to do"))
	if output, _ := r.run("plan"); strings.Count(output, "\n") != 6 || strings.Count(output, " is left out: it needs --") != 3 {
		t.Errorf("the plan should only name the three loops that need flags:\n%s", output)
	}
	lab.Stays(t, 5*time.Second, "the manager only says that it starts, and what it deletes", func() error {
		log := manager.Log()
		return lab.Want(strings.Count(log, "\n") == 1+strings.Count(log, `"Destructive write"`), "its log is:\n%s", log)
	})
}

func TestThePlanNamesAStatusFieldOfANewerRelease(t *testing.T) {
	lab.BeyondUpstream(t)
	s := scene.Shared(t)
	s.AddWorkload("deploy/web", 0, scene.PodBody{}, "")
	s.AwaitObserved("deploy/web")
	proxy := s.NewProxy()
	scene.Intercept(t, proxy, func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
		if !strings.HasSuffix(r.URL.Path, "/deployments") {
			forward(w)
			return
		}
		r.Header.Set("Accept", "application/json")
		r.Header.Del("Accept-Encoding")
		answer := httptest.NewRecorder()
		forward(answer)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, strings.ReplaceAll(answer.Body.String(), `"status":{`, `"status":{"warmReplicas":1,`))
	})
	output, _ := reader{c: s.Cluster}.run("plan", "--controllers=deployment", proxy.Flag())
	lab.Must(t, lab.Want(strings.Contains(output, "minikcm does not know status.warmReplicas"), "the plan is:\n%s", output))
}
