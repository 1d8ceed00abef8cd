package process

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestAClustersLife(t *testing.T) {
	lab.BeyondUpstream(t)
	c := group(t)
	patient := []string{"--leader-elect=true", "--leader-elect-lease-duration=120s", "--leader-elect-renew-deadline=100s"}

	t.Run("kubeadm's kubeconfig without service accounts is not ready, and names the flag", func(t *testing.T) {
		m := c.Manage(t, fewLoops, "--use-service-account-credentials=false")
		lab.Eventually(t, "the flag is named", logged(m, "add --use-service-account-credentials"))
		lab.Must(t, lab.All(caller{}.gets(m.URL+"/readyz", 500, 503), caller{}.gets(m.URL+"/livez", 200))())
	})

	t.Run("a standby whose cache lags waits for it, and publishes the root that it finds then", func(t *testing.T) {
		vacate(t, c)
		root := c.Write("rotating-root.crt", c.CA.CertPEM)
		flags := append([]string{fewLoops + ",root-ca-cert-publisher", "--root-ca-file=" + root}, patient...)
		leader := c.Manage(t, flags...)
		s := atWork(t, c)
		proxy := c.NewProxy()
		standby := c.Manage(t, append(flags, proxy.Flag())...)
		lab.Eventually(t, "the standby is warm", caller{}.gets(standby.URL+"/readyz", 200))

		resume := scene.Stall(t, proxy, "pods")
		s.Scale("rs/web", 4)
		lab.Eventually(t, "the leader has made the pods", s.HasPods("web", 4))
		rotated := string(c.CA.CertPEM) + string(lab.NewCA("next").CertPEM)
		lab.Must(t, os.WriteFile(root, []byte(rotated), 0o600))
		leader.Signal(syscall.SIGTERM)
		lab.Eventually(t, "the standby leads", logged(standby, "Leading"))
		lab.Eventually(t, "both roots are published", func() error {
			m, err := c.Client.CoreV1().ConfigMaps(s.NS).Get(t.Context(), "kube-root-ca.crt", get)
			return lab.Want(err == nil && m.Data["ca.crt"] == rotated, "%v, %v", m, err)
		})
		lab.Stays(t, 3*time.Second, "no pod is made twice", s.HasPods("web", 4))
		resume()
		s.Scale("rs/web", 5)
		lab.Eventually(t, "the standby is at work", s.HasPods("web", 5))
	})

	t.Run("a create that lands after its retry makes no second pod", func(t *testing.T) {
		proxy := c.NewProxy()
		c.Manage(t, fewLoops, proxy.Flag())
		s := atWork(t, c)
		var first atomic.Bool
		land, landed := make(chan struct{}), make(chan int, 1)
		scene.Intercept(t, proxy, func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
			if r.Method != http.MethodPost || !strings.HasSuffix(r.URL.Path, s.NS+"/pods") || first.Swap(true) {
				forward(w)
				return
			}
			body, _ := io.ReadAll(r.Body)
			*r = *r.WithContext(t.Context()) // so that it outlives this handler
			r.Body = io.NopCloser(bytes.NewReader(body))
			w.WriteHeader(http.StatusGatewayTimeout)
			go func() {
				<-land
				reply := httptest.NewRecorder()
				forward(reply)
				landed <- reply.Code
			}()
		})
		s.Scale("rs/web", 2)
		lab.Eventually(t, "the retry has made the pod", s.HasPods("web", 2))
		close(land)
		if code := <-landed; code != http.StatusConflict {
			t.Errorf("the late create was answered with %d", code)
		}
	})

	t.Run("JSON works in place of protobuf", func(t *testing.T) {
		c.Manage(t, fewLoops+",garbagecollector", "--kube-api-content-type=application/json")
		s := atWork(t, c)
		s.Delete("rs/web")
		lab.Eventually(t, "the pod is collected", s.HasPods("web", 0))
	})
}

func TestRefusedCredentials(t *testing.T) {
	lab.BeyondUpstream(t)
	c := group(t)
	// A certificate from another CA is refused just as an expired one is.
	refusedConfig := func(name string) string {
		good := c.Kubeconfig(name, c.Addr(), "system:kube-controller-manager")
		crt, key := lab.NewCA("other").Issue("system:kube-controller-manager")
		out, err := c.Kubectl("", "config", "set-credentials", "lab", "--kubeconfig="+good, "--embed-certs",
			"--client-certificate="+c.Write(name+".crt", crt), "--client-key="+c.Write(name+".key", key))
		lab.Must(t, lab.Want(err == nil, "%v: %s", err, out))
		return "--kubeconfig=" + good
	}
	renewed, neglected := c.Manage(t, fewLoops, refusedConfig("renewed.conf")), c.Manage(t, fewLoops, refusedConfig("neglected.conf"))
	lab.Eventually(t, "the manager has read its kubeconfig", logged(renewed, "Cannot list or watch"))
	c.Kubeconfig("renewed.conf", c.Addr(), "system:kube-controller-manager")
	atWork(t, c)
	running(t, renewed)
	refused(t, neglected)
	lab.Must(t, logged(neglected, "kubeadm certs renew")())
}
