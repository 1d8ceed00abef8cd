package scenarios

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/test/cloud/provider"
	"github.com/minikcm/minikcm/test/cloud/rig"
	"github.com/minikcm/minikcm/test/cloud/testcloud"
	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// chapter is something that users do, and the state that a host must then bring about.
type chapter struct {
	act               func()
	balancers, routes string
	check             func() error
}

// story makes a balancer and routes, changes them, and removes what it has added.
func (s *stage) story() []chapter {
	const kept = "a=10.128.0.0/24 unreachable=10.128.1.0/24"
	joins := lab.All(s.Shows("node/b", uninitialized+network, routed), s.Shows("node/b", addresses, "InternalIP=10.0.0.3 Hostname=b"))
	return []chapter{
		{func() { s.addService("web") }, "web[80]->a,unreachable", kept, s.served("web")},
		{func() { s.addNode("b") }, "web[80]->a,b,unreachable", "a=10.128.0.0/24 b=10.128.2.0/24 unreachable=10.128.1.0/24", joins},
		{func() { s.Delete("node/b") }, "web[80]->a,unreachable", kept, s.served("web")},
		{func() { s.Delete("svc/web") }, "", kept, s.Absent("svc/web")},
	}
}

// killAfter plays the story, and kills the host when the cloud has applied the first call that fatal picks.
// With unattended, the rest of the story then happens while no host runs. It reports whether there was such a call.
func (s *stage) killAfter(unattended bool, fatal func(n int, call testcloud.Call) bool) (killed bool) {
	living := []*corev1.Node{s.addNode("a"), s.addNode("unreachable", initialized, silent)}
	// Polls are kept rare, so that the nth call is much the same in each run.
	const rarePolls = "--node-monitor-period=1h"
	var count atomic.Int32
	var once sync.Once
	victim, dead := make(chan *rig.Host, 1), make(chan struct{})
	s.cloud.AfterEach(func(call testcloud.Call) {
		if fatal(int(count.Add(1)), call) {
			once.Do(func() {
				s.kill(<-victim)
				close(dead)
			})
		}
	})
	victim <- s.start(rarePolls)

	story, restart := s.story(), sync.OnceFunc(func() { s.start(rarePolls) })
	for i, c := range story {
		c.act()
		mayWait := unattended && i < len(story)-1
		s.Eventually(fmt.Sprintf("chapter %d is over", i), func() error {
			if isClosed(dead) && mayWait {
				return nil
			}
			if isClosed(dead) {
				restart()
			}
			return s.reached(c)
		})
	}
	s.Eventually("the story's end holds", func() error {
		if isClosed(dead) {
			restart()
		}
		return errors.Join(s.reached(story[len(story)-1]), s.Shows("node/a", uninitialized+network, routed)())
	})
	s.cloud.AfterEach(nil)
	lab.Must(s.T, s.intact(living...)())
	return isClosed(dead)
}

func (s *stage) reached(c chapter) error {
	return errors.Join(c.check(), scene.Same(s.balancers(), c.balancers), scene.Same(s.routes(), c.routes))
}

func inBothEndings(t *testing.T, name string, play func(s *stage, unattended bool)) {
	for ending, unattended := range map[string]bool{"restarted at once": false, "deleted meanwhile": true} {
		t.Run(name+"/"+ending, func(t *testing.T) { play(newStage(t), unattended) })
	}
}

// Upstream's host fails some of these. As it starts, it updates the balancer of a Service that it is deleting.
func TestKilledAfterTheFirstCallOfEachKind(t *testing.T) {
	lab.BeyondUpstream(t)
	t.Parallel()
	for _, method := range []provider.Method{
		provider.EnsureBalancer, provider.UpdateBalancer, provider.DeleteBalancer, provider.CreateRoute, provider.DeleteRoute,
	} {
		inBothEndings(t, string(method), func(s *stage, unattended bool) {
			killed := s.killAfter(unattended, func(_ int, call testcloud.Call) bool {
				return call.Method == method && (call.Subject == "web" || call.Subject == "b")
			})
			lab.Must(s.T, lab.Want(killed, "no call of %s", method))
		})
	}
}

func TestKilledAfterEachCallInTurn(t *testing.T) {
	lab.BeyondUpstream(t)
	lab.Slow(t)
	t.Parallel()
	calls := 0
	t.Run("undisturbed", func(t *testing.T) {
		s := stageOn(t, borrowCluster(t))
		s.killAfter(false, func(int, testcloud.Call) bool { return false })
		calls = len(s.cloud.Calls("", ""))
	})
	for fatal := 1; fatal <= calls; fatal++ {
		inBothEndings(t, fmt.Sprint("call ", fatal), func(s *stage, unattended bool) {
			if !s.killAfter(unattended, func(n int, _ testcloud.Call) bool { return n == fatal }) {
				s.T.Skip("this run of the story took fewer calls")
			}
		})
	}
}

func TestASuspicionDoesNotOutliveItsHost(t *testing.T) {
	lab.BeyondUpstream(t)
	s := newStage(t)
	s.addHealthy(2)
	node := s.addNode("a", initialized, silent)
	// Each of two hosts hears once that the instance does not exist.
	s.cloud.Inject(fault{Method: provider.InstanceExists, Nil: true, Times: 1})
	first := s.start()
	s.awaitCalls(1, provider.InstanceExists, "a")
	s.stays("the node is there", s.intact(node))
	s.kill(first)
	s.cloud.Inject(fault{Method: provider.InstanceExists, Nil: true, Times: 1})
	s.start()
	s.awaitCalls(2, provider.InstanceExists, "a")
	s.stays("the node is there", s.intact(node))
}
