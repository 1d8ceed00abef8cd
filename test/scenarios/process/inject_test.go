package process

import (
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// A fault deals with one request in the API server's place.
type fault = lab.Interceptor

func throttle(w http.ResponseWriter, _ *http.Request, _ func(http.ResponseWriter)) {
	w.Header().Set("Retry-After", "1")
	scene.Refuse(w, 429, metav1.StatusReasonTooManyRequests)
}

func internalError(w http.ResponseWriter, _ *http.Request, _ func(http.ResponseWriter)) {
	scene.Refuse(w, 500, metav1.StatusReasonInternalError)
}

// timeout drops the request, which its sender cannot tell from loseReply.
func timeout(w http.ResponseWriter, _ *http.Request, _ func(http.ResponseWriter)) {
	time.Sleep(time.Second)
	scene.Refuse(w, 504, metav1.StatusReasonTimeout)
}

// loseReply carries out a write and reports a timeout. Reads pass.
func loseReply(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
	if r.Method == http.MethodGet {
		forward(w)
		return
	}
	forward(httptest.NewRecorder())
	scene.Refuse(w, 504, metav1.StatusReasonTimeout)
}

// inject hands a share of the requests, bar those of the election, to one of the faults, until stop is called.
func inject(t *testing.T, proxy *lab.Proxy, share float64, faults ...fault) (stop func()) {
	var mu sync.Mutex
	var hits atomic.Int32
	random := rand.New(rand.NewPCG(1, 0))
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
		mu.Lock()
		hit, f := random.Float64() < share, faults[random.IntN(len(faults))]
		mu.Unlock()
		if !hit || strings.Contains(r.URL.Path, "/kube-system/leases") {
			forward(w)
			return
		}
		hits.Add(1)
		f(w, r, forward)
	})
	return func() {
		proxy.Intercept(nil)
		lab.Must(t, lab.Want(hits.Load() > 0, "no request to inject a fault into"))
	}
}

func isWatch(r *http.Request) bool { return r.URL.Query().Get("watch") == "true" }
