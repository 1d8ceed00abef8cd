package main

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/minikcm/minikcm"
	"github.com/minikcm/minikcm/examples/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m, main) }

const (
	policies = "policies.control.example.com/default/"
	outcome  = "{.status.action} {.status.reason} {.status.output} signal={.status.signal} error={.status.error}"
	web      = "{scale: {kind: Deployment, name: web}}"
)

func manifest(name, query, target string) string {
	return fmt.Sprintf(`
apiVersion: control.example.com/v1
kind: Policy
metadata: {name: %s}
spec: {query: %q, target: %s, setPoint: 100, min: 1, max: 20, interval: 200ms, settle: 400ms, maxAge: 30s}
---`, name, query, target)
}

func TestFromInstallationToRemoval(t *testing.T) {
	prometheusPath, helmPath := prometheusProgram.path(t), helmProgram.path(t)
	c := testbed.Start(t)
	system := &plant{cluster: c, load: 200, abandoned: time.Now().Add(-time.Minute)}
	url, stopPrometheus := startPrometheus(t, prometheusPath, system)
	c.Manage(t, minikcm.Loops("deployment", "replicaset"), minikcm.SimulatedNode())
	helm := func(args ...string) {
		cmd := exec.Command(helmPath, append(args, "--kubeconfig="+c.Kubeconfig, "--namespace=control", "--wait")...)
		cmd.Env = append(os.Environ(), "HOME="+t.TempDir())
		testbed.Run(t, cmd)
	}

	helm("install", "setpoint", "./chart", "--create-namespace", "--set=prometheusURL=http://127.0.0.1:1")
	c.Await(t, "deployments.apps/control/setpoint", "{.status.availableReplicas}", "1")
	helm("upgrade", "setpoint", "./chart", "--set=prometheusURL="+url)
	c.Await(t, "deployments.apps/control/setpoint", "{.status.observedGeneration} {.status.updatedReplicas}/{.status.replicas}", "2 1/1")
	stop := c.RunPod(t, c.AwaitPods(t, "control", 1)[0])

	c.Apply(t, `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}
---`+manifest("web", "load_per_pod # a comment", web)+manifest("agents", "agent_requests", "{limit: agents}"))
	c.Await(t, policies+"web", outcome, "Hold OnTarget 2 signal=100 error=0")

	t.Run("it converges after a step in load", func(t *testing.T) {
		for _, step := range []struct {
			load float64
			want string
		}{{800, "8 signal=100 error=0"}, {240, "3 signal=80 error=-20"}} {
			system.set(step.load, "")
			c.Await(t, policies+"web", outcome, "Hold OnTarget "+step.want)
			if path := system.set(step.load, ""); len(path) < 3 || !monotonic(path) {
				t.Errorf("under a load of %v the scale went %v, want several steps in one direction", step.load, path)
			}
		}
	})

	t.Run("it publishes a limit", func(t *testing.T) {
		c.Await(t, policies+"agents", outcome, "Hold OnTarget 10 signal=100 error=0")
		c.Await(t, "configmaps/default/agents", "{.data.limit}", "10")
	})

	t.Run("it holds when in doubt", func(t *testing.T) {
		for _, fault := range []string{"SignalNotANumber", "SignalMissing"} {
			system.set(240, fault)
			c.Await(t, policies+"web", outcome, "Hold "+fault+" 3 signal= error=")
		}
		c.Apply(t, manifest("stale", "abandoned_load", web)+manifest("typo", "load(", web)+manifest("many", `{job="plant"}`, web)+
			manifest("thief", "agent_requests", "{limit: agents}")+manifest("lost", "agent_requests", "{scale: {kind: Nothing, name: web}}"))
		for name, reason := range map[string]string{"stale": "SignalStale", "typo": "QueryFailed", "many": "SignalAmbiguous", "thief": "TargetFailed", "lost": "TargetFailed"} {
			c.Await(t, policies+name, "{.status.action} {.status.reason}", "Hold "+reason)
		}
		system.set(240, "")
		c.Await(t, policies+"web", outcome, "Hold OnTarget 3 signal=80 error=-20")
		stopPrometheus()
		c.Await(t, policies+"web", outcome, "Hold QueryFailed 3 signal= error=")
		c.Await(t, "deployments.apps/default/web", "{.spec.replicas}", "3")
	})

	stop()
	helm("uninstall", "setpoint")
	c.AwaitPods(t, "control", 0)
	c.Await(t, "clusterroles.rbac.authorization.k8s.io//setpoint", "", testbed.Gone)
	c.Await(t, policies+"web", "{.spec.setPoint}", "100")
}
