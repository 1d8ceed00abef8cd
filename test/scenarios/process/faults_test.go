package process

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestFaultsOfTheAPIServerAreOutlived(t *testing.T) {
	c := group(t)
	addNode(c)

	t.Run("a manager that starts while the API server is unreachable waits for it", func(t *testing.T) {
		proxy := c.NewProxy()
		var tries atomic.Int32
		proxy.Intercept(func(http.ResponseWriter, *http.Request, func(http.ResponseWriter)) {
			tries.Add(1)
			panic(http.ErrAbortHandler)
		})
		conf := strings.TrimPrefix(proxy.Flag(), "--kubeconfig=")
		m := c.Manage(t, fewLoops, proxy.Flag(), "--authentication-kubeconfig="+conf, "--authorization-kubeconfig="+conf,
			"--leader-elect=true", "--leader-elect-lease-duration=120s", "--leader-elect-renew-deadline=100s")
		lab.Eventually(t, "the manager tries to connect", func() error { return lab.Want(tries.Load() > 0, "no request") })
		lab.Stays(t, 12*time.Second, "the manager waits without hammering", func() error {
			running(t, m)
			return lab.Want(tries.Load() < 200, "%d requests", tries.Load())
		})
		proxy.Intercept(nil)
		atWork(t, c)
	})

	t.Run("work goes on after the API server is killed and restarted", func(t *testing.T) {
		m := c.Manage(t, steadyNodes)
		w := newWorld(t, c, 1)
		w.churn(12)
		c.APIServer.Kill()
		c.StartAPIServer()
		w.churn(16)
		w.settles()
		running(t, m)
	})

	t.Run("changes missed by an expired watch are found", func(t *testing.T) {
		proxy := c.NewProxy()
		c.Manage(t, steadyNodes, proxy.Flag())
		w := newWorld(t, c, 2)
		spare := w.addSpace(c.Namespace(t))
		w.setReplicas(spare, "a", 2)
		lab.Eventually(t, "all is served", w.converged)
		unwatched(t, proxy, func() {
			w.dropPod()
			w.dropSet(w.home, "a", metav1.DeletePropagationBackground)
			w.setReplicas(w.home, "b", 3)
			w.setService(w.home, "prey", "b")
			w.dropSpace(spare)
			w.addSpace(c.BareNamespace(t))
			lab.Must(t, c.Client.CoreV1().ConfigMaps(w.home).Delete(t.Context(), "kube-root-ca.crt", metav1.DeleteOptions{}))
			lab.Must(t, c.Client.CoreV1().ServiceAccounts(w.home).Delete(t.Context(), "default", metav1.DeleteOptions{}))
		})
		w.settles()
	})

	// A new list shows the replacement as an update with another UID, which means that the old owner is gone.
	t.Run("an owner replaced during an expired watch loses its dependents", func(t *testing.T) {
		lab.BeyondUpstream(t)
		proxy := c.NewProxy()
		c.Manage(t, fewLoops+",garbagecollector", proxy.Flag())
		s := atWork(t, c)
		lab.Eventually(t, "the collector is at work", chores(t, c)["gc"])
		old := s.Pods("web")[0]
		unwatched(t, proxy, func() {
			s.Delete("rs/web")
			s.Create("rs/web", replicaSet("web", 2))
		})
		s.Await("rs/web", "{.status.replicas}", "2")
		s.AwaitGone("pod/" + old.Name)
	})
}

// unwatched ends every watch, makes changes, and answers each resumed watch with 410 Gone until its resource is listed again.
func unwatched(t *testing.T, proxy *lab.Proxy, change func()) {
	var expired atomic.Int32
	var listed sync.Map
	changed := make(chan struct{})
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
		select {
		case <-changed:
		case <-r.Context().Done():
			return
		}
		query := r.URL.Query()
		resumes := isWatch(r) && query.Get("sendInitialEvents") != "true" && len(query.Get("resourceVersion")) > 1
		if _, fresh := listed.Load(r.URL.Path); fresh || !resumes {
			listed.Store(r.URL.Path, true)
			forward(w)
			return
		}
		expired.Add(1)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintln(w, `{"type":"ERROR","object":{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Expired","code":410}}`)
	})
	time.Sleep(2 * time.Second) // a client does not resume a watch that ended as soon as it began
	proxy.DropConnections()
	change()
	close(changed)
	lab.Eventually(t, "a watch has expired", func() error { return lab.Want(expired.Load() > 0, "none resumed") })
}

func TestFaultsOnTheWireAreRetried(t *testing.T) {
	c := group(t)
	addNode(c)
	proxy := c.NewProxy()
	m := c.Manage(t, steadyNodes, proxy.Flag())

	t.Run("connections are dropped", func(t *testing.T) {
		w := newWorld(t, c, 3)
		for range 4 {
			w.churn(8)
			proxy.DropConnections()
		}
		w.settles()
		running(t, m)
	})

	t.Run("a share of requests is throttled, fails or times out", func(t *testing.T) {
		w := newWorld(t, c, 4)
		w.reuse = true
		stop := inject(t, proxy, 0.3, throttle, internalError, timeout)
		w.churn(40)
		stop()
		w.settles()
		running(t, m)
	})

	t.Run("writes happen and their replies are lost", func(t *testing.T) {
		w := newWorld(t, c, 5)
		w.reuse = true
		stop := inject(t, proxy, 0.5, loseReply)
		w.churn(40)
		stop()
		w.settles()
		running(t, m)
	})

	t.Run("a loop whose service account is deleted gets new credentials", func(t *testing.T) {
		s := atWork(t, c)
		c.Do(t, "kube-system", "delete", "serviceaccount", "replicaset-controller")
		// The API server remembers a good token for 10 s, so the loop is kept at work until it is refused.
		var round int32
		lab.Eventually(t, "the account exists again", func() error {
			round++
			s.Scale("rs/web", 1+round%2)
			return s.In("kube-system").Exists("sa/replicaset-controller")()
		})
		s.Scale("rs/web", 3)
		lab.Eventually(t, "the ReplicaSet has grown", s.HasPods("web", 3))
		running(t, m)
	})
}

func TestFaultsOfTheManagerLeaveNoTrace(t *testing.T) {
	c := group(t)
	addNode(c)

	// crash kills m and starts another, which is writing or about to when crash returns.
	crash := func(t *testing.T, w *world, m *lab.Manager, flags ...string) *lab.Manager {
		m.Kill()
		w.churn(4)
		w.setReplicas(w.home, "probe", w.spaces[w.home].sets["probe"]+1)
		since := time.Now()
		m = c.Manage(t, flags...)
		lab.Within(t, lab.Startup, "the new manager writes", func() error { return lab.Want(len(work(c, since)) > 0, "nothing") })
		return m
	}

	t.Run("the manager is killed again and again", func(t *testing.T) {
		m := c.Manage(t, steadyNodes)
		w := newWorld(t, c, 6)
		w.reuse = true
		for _, changes := range []int{8, 0, 2, 8} {
			w.churn(changes)
			m = crash(t, w, m, steadyNodes)
		}
		w.settles()
	})

	t.Run("a soak under every fault at once", func(t *testing.T) {
		lab.Slow(t)
		proxy := c.NewProxy()
		m := c.Manage(t, steadyNodes, proxy.Flag())
		w := newWorld(t, c, 7)
		for round, stale := range []string{"pods", "replicasets", "endpoints", "namespaces"} {
			stop := inject(t, proxy, 0.15, throttle, internalError, timeout, loseReply)
			w.churn(12)
			proxy.Stall(stale)
			w.churn(12)
			proxy.Resume(stale)
			w.churn(8)
			stop()
			if round == 1 {
				m = crash(t, w, m, steadyNodes, proxy.Flag())
			} else {
				proxy.DropConnections()
			}
		}
		w.settles()
		running(t, m)
	})

	// However often a loop has failed, it tries again within about half a minute.
	t.Run("recovery is prompt after many refused creates", func(t *testing.T) {
		lab.Slow(t)
		lab.BeyondUpstream(t)
		proxy := c.NewProxy()
		c.Manage(t, fewLoops, proxy.Flag())
		s := atWork(t, c)
		var refusals atomic.Int32
		proxy.Intercept(func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
			if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, s.NS+"/pods") {
				defer refusals.Add(1)
				scene.Refuse(w, 403, metav1.StatusReasonForbidden)
				return
			}
			forward(w)
		})
		// Each edit provokes another failure, so that seconds do what would take a long outage.
		for i := int32(0); i < 200 && refusals.Load() < 25; i++ {
			s.Scale("rs/web", 2+i%2)
			time.Sleep(50 * time.Millisecond)
		}
		s.Scale("rs/web", 3)
		lab.Stays(t, 5*time.Second, "creates are refused", s.HasPods("web", 1))
		// The obstacle goes at the worst moment, just after a retry.
		seen := refusals.Load()
		lab.Within(t, 35*time.Second, "the loop tries again by itself",
			func() error { return lab.Want(refusals.Load() > seen, "no try after %d refusals", seen) })
		proxy.Intercept(nil)
		lab.Within(t, 35*time.Second, "the pods exist", s.HasPods("web", 3))
	})
}
