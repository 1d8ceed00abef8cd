package operator

import (
	"strings"
	"testing"
	"time"

	"github.com/minikcm/minikcm/examples/testbed"
)

// TestTime gives each test a simulation of its own, since a skip moves the clock of every namespace.
func TestTime(t *testing.T) {
	cluster := testbed.Start(t)
	for name, test := range map[string]func(space){
		"a Job fails seven times":               jobFails,
		"a CronJob fires without waiting":       cronJobFires,
		"minReadySeconds pass by themselves":    clockRuns,
		"a crash loop misses the deadline":      crashLoop,
		"a pod takes its whole grace period":    slowToStop,
		"a node goes silent, and it comes back": silentNode,
	} {
		t.Run(name, func(t *testing.T) {
			s := newSpace(t, cluster, simulate(t, cluster))
			test(s)
			s.kubectl("delete", "namespace", s.name)
		})
	}
}

func jobFails(s space) {
	s.rule(`{effect: Exit, exitCode: 3, after: 30s}`)
	s.apply(job(""))
	s.skip(time.Hour)
	s.expect("jobs/work", "{.status.failed} "+condition("Failed", "reason"), "7 BackoffLimitExceeded")
}

func cronJobFires(s space) {
	s.rule(`{effect: Exit, after: 1m}`)
	s.kubectl("create", "cronjob", "backup", "--image=backup", "--schedule=@daily")
	s.skip(24*time.Hour + 2*time.Minute)
	if jobs := s.kubectl("get", "jobs"); !strings.Contains(jobs, "Complete") {
		s.t.Errorf("no Job has completed:\n%s", jobs)
	}
}

func clockRuns(s space) {
	s.apply(deployment("shop:1", 1, 1))
	s.await("deployments/web", "{.status.availableReplicas}", "1")
}

func crashLoop(s space) {
	s.rule(`{effect: CrashLoop}`)
	s.apply(deployment("shop:1", 1, 0))
	s.skip(11 * time.Minute)
	s.expect("deployments/web", condition("Progressing", "reason"), "ProgressDeadlineExceeded")
	s.awaitOutput("CrashLoopBackOff", "get", "pods")
}

func slowToStop(s space) {
	s.rule(`{effect: SlowToStop}`)
	s.apply(pod(`terminationGracePeriodSeconds: 3600, containers: [{name: app, image: app}]`))
	s.await("pods/app", "{.status.phase}", "Running")
	s.kubectl("delete", "pod/app", "--wait=false")
	s.skip(30 * time.Minute)
	s.expect("pods/app", "{.status.phase}", "Running")
	s.skip(31 * time.Minute)
	s.expect("pods/app", "", testbed.Gone)
}

func silentNode(s space) {
	s.apply(deployment("shop:1", 3, 0))
	s.await("deployments/web", "{.status.availableReplicas}", "3")
	s.annotate("node/minikcm-2", `{effect: Silent}`)
	s.skip(time.Minute)
	s.expect("deployments/web", "{.status.availableReplicas}", "2")
	s.annotate("node/minikcm-2", "")
	s.await("deployments/web", "{.status.availableReplicas}", "3")

	s.annotate("node/minikcm-2", `{effect: Silent}`)
	s.skip(10 * time.Minute) // Its pod is evicted and replaced, but only a kubelet can say that it has stopped.
	s.expect("deployments/web", "{.status.availableReplicas}", "3")
	s.awaitOutput("Terminating", "get", "pods")
	s.annotate("node/minikcm-2", "")
}
