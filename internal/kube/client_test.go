package kube

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/minikcm/minikcm/loop/meta"
)

var pods = meta.API{Version: "v1", Kind: "Pod", Resource: "pods", Namespaced: true}

func clientOf(t *testing.T, fence func() error, handler http.HandlerFunc) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	cluster, err := Connect(&rest.Config{Host: server.URL}, Options{Fence: fence, Metrics: prometheus.NewRegistry()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	client, _ := cluster.ForLoop("test", "", false)
	return client
}

func TestWhatAFailureProves(t *testing.T) {
	const status = `{"kind":"Status","status":"Failure",`
	for _, c := range []struct {
		name              string
		code              int
		body              string
		absent, uncertain bool
	}{
		{"the object is missing", 404, status + `"reason":"NotFound","code":404,"details":{"name":"web"}}`, true, false},
		{"the resource is missing", 404, status + `"reason":"NotFound","code":404,"details":{}}`, false, false},
		{"a proxy's page", 404, "404 page not found", false, false},
		{"a refusal", 403, status + `"reason":"Forbidden","code":403}`, false, false},
		{"a timeout", 504, status + `"reason":"Timeout","code":504}`, false, true},
		{"a bad gateway", 502, "<html>", false, true},
	} {
		client := clientOf(t, nil, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, c.body, c.code) })
		_, err := client.Do(t.Context(), Request{Method: http.MethodDelete, Target: Target{API: pods, Namespace: "ns", Name: "web"}})
		if err == nil || Absent(err) != c.absent || Uncertain(err) != c.uncertain {
			t.Errorf("%s: %v has Absent %v and Uncertain %v", c.name, err, Absent(err), Uncertain(err))
		}
	}
}

func TestFenceStopsARetryButNoRead(t *testing.T) {
	var requests atomic.Int32
	deposed := errors.New("deposed")
	fence := func() error {
		if requests.Load() > 0 {
			return deposed
		}
		return nil
	}
	client := clientOf(t, fence, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if r.Method != http.MethodGet {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
	if _, err := client.Do(t.Context(), Request{Method: http.MethodPost, Target: Target{API: pods}}); !errors.Is(err, deposed) || requests.Load() != 1 {
		t.Errorf("after %d requests the write ended with %v", requests.Load(), err)
	}
	if _, err := client.Do(t.Context(), Request{Method: http.MethodGet, Target: Target{API: pods}}); err != nil {
		t.Errorf("the read failed: %v", err)
	}
}

func TestNamesCannotLeadElsewhere(t *testing.T) {
	for name, want := range map[string]string{"web": "/api/v1/namespaces/ns/pods/web", "..": "", ".": "", "web/exec": "", "a%2Fb": ""} {
		if got, err := (Target{API: pods, Namespace: "ns", Name: name}).path(); got != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %q and %v", name, got, err)
		}
	}
}

func TestWhoseFaultAFailureIs(t *testing.T) {
	const denial = `admission webhook "a" denied the request`
	for _, c := range []struct {
		code                int
		message             string
		refused, overloaded bool
	}{
		{404, denial, true, false},
		{409, denial, true, false},
		{429, denial, true, false},
		{503, denial, true, false},
		{500, `Internal error occurred: failed calling webhook "a": context deadline exceeded`, true, false},
		{403, `pods "a" is forbidden: exceeded quota`, true, false},
		{422, `Pod "a" is invalid`, true, false},
		{403, `pods is forbidden: User "a" cannot create resource "pods"`, false, false},
		{504, "Timeout: request did not complete within requested timeout", false, false},
		{429, "Too many requests", false, true},
	} {
		client := clientOf(t, nil, func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, fmt.Sprintf(`{"kind":"Status","status":"Failure","code":%d,"message":%q,"details":{"name":"a"}}`, c.code, c.message), c.code)
		})
		_, err := client.Do(t.Context(), Request{Method: http.MethodPost, Target: Target{API: pods}})
		if Refused(err) != c.refused || overloaded(err) != c.overloaded || c.refused && (Uncertain(err) || Absent(err) || apierrors.IsConflict(err)) {
			t.Errorf("%d %s: refused is %v, overloaded %v, and uncertain %v", c.code, c.message, Refused(err), overloaded(err), Uncertain(err))
		}
	}
}

func TestAWatchIsNotReplayedAfterAnErrorEvent(t *testing.T) {
	client := clientOf(t, nil, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(`{"type":"ADDED","object":{}}
			{"type":"ERROR","object":{"kind":"Status","status":"Failure","reason":"TooManyRequests","code":429,"details":{"retryAfterSeconds":1}}}`))
	})
	events := 0
	err := client.Watch(t.Context(), Selection{API: pods}, "1", time.Minute, func() {}, func(watch.EventType, Raw) error { events++; return nil })
	if err == nil || events != 1 {
		t.Errorf("after %d events the watch ended with %v", events, err)
	}
}

func TestAnUnknownCAIsARefusalAndAnOutageIsNot(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	cluster, err := Connect(&rest.Config{Host: server.URL}, Options{Metrics: prometheus.NewRegistry()})
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	for _, refused := range []bool{true, false} {
		_, err := cluster.Unfenced("test").Do(t.Context(), Request{Method: http.MethodGet, Path: "/version"})
		if got := !cluster.refusedSince.IsZero(); got != refused {
			t.Errorf("after %v, refused is %v", err, got)
		}
		server.Close()
	}
}

func TestATokenOutlastsAFailedRenewal(t *testing.T) {
	issuer := clientOf(t, nil, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
	a := &account{name: "loop", issuer: issuer, token: "old", expiresAt: time.Now().Add(time.Hour)}
	if token, err := a.bearer(t.Context(), ""); token != "old" {
		t.Errorf("got %q and %v", token, err)
	}
	if token, err := a.bearer(t.Context(), "old"); err == nil {
		t.Errorf("after it was refused, got %q", token)
	}
}

func TestRetryAfterLengthensTheBackoff(t *testing.T) {
	const status = `{"kind":"Status","status":"Failure","code":503`
	for _, c := range []struct {
		header, body string
		want         time.Duration
	}{
		{"5", status + `}`, 5 * time.Second},
		{"5", "starting", 5 * time.Second},
		{"", status + `,"details":{"retryAfterSeconds":2}}`, 2 * time.Second},
		{"99999999999", status + `}`, maxRetryAfter},
		{"-1", "starting", 0},
		{"", status + `}`, 0},
	} {
		client := clientOf(t, nil, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", c.header)
			http.Error(w, c.body, http.StatusServiceUnavailable)
		})
		_, err := client.Do(t.Context(), Request{Method: http.MethodPost, Target: Target{API: pods}})
		if got := BackoffAfter(errors.Join(err), 1, time.Millisecond, time.Millisecond); got.Round(time.Second) != c.want {
			t.Errorf("Retry-After %q with %s gives %v, want %v", c.header, c.body, got, c.want)
		}
	}
}
