package scene

import (
	"context"
	"encoding/json"
	"net/http"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
)

// Stall holds back a resource's watch events until resume is called or t ends.
func Stall(t *testing.T, proxy *lab.Proxy, resource string) (resume func()) {
	proxy.Stall(resource)
	resume = func() { proxy.Resume(resource) }
	t.Cleanup(resume)
	return resume
}

// Intercept installs f until t ends.
func Intercept(t *testing.T, proxy *lab.Proxy, f lab.Interceptor) {
	proxy.Intercept(f)
	t.Cleanup(func() { proxy.Intercept(nil) })
}

// Refuse answers a request as the API server does when it refuses one.
func Refuse(w http.ResponseWriter, code int32, reason metav1.StatusReason) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(code))
	_ = json.NewEncoder(w).Encode(metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: code, Reason: reason, Message: "injected fault",
	})
}

// Hold keeps the requests that match from the API server, until release is called or t ends.
// The check arrived holds once there has been one.
func Hold(t *testing.T, proxy *lab.Proxy, match func(*http.Request) bool) (arrived func() error, release func()) {
	var held atomic.Bool
	released, release := context.WithCancel(t.Context())
	Intercept(t, proxy, func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
		if match(r) {
			held.Store(true)
			<-released.Done()
		}
		forward(w)
	})
	return func() error { return lab.Want(held.Load(), "no such request") }, release
}
