// Package stubserver lets the runtime's tests answer its requests with a function. It opens no socket, so it works on virtual time.
package stubserver

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"

	"github.com/minikcm/minikcm/internal/kube"
)

// Server answers one request.
type Server func(*http.Request) (*http.Response, error)

// RoundTrip calls the function.
func (s Server) RoundTrip(r *http.Request) (*http.Response, error) { return s(r) }

// CloseIdleConnections does nothing. client-go warns of a transport that lacks it.
func (Server) CloseIdleConnections() {}

// Connect returns a connection to the server that speaks JSON, and is closed when the test ends.
func (s Server) Connect(t testing.TB) *kube.Cluster {
	config := &rest.Config{Host: "http://stub.invalid", Transport: s}
	config.ContentType = kube.JSON
	cluster, err := kube.Connect(config, kube.Options{Metrics: prometheus.NewRegistry(), Fence: func() error { return nil }})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	return cluster
}

// Reply is a whole answer.
func Reply(code int, body string) (*http.Response, error) {
	return &http.Response{StatusCode: code, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}, nil
}

// Failure is an answer with a Status.
func Failure(code int, reason, message string) (*http.Response, error) {
	return Reply(code, fmt.Sprintf(`{"kind":"Status","status":"Failure","code":%d,"reason":%q,"message":%q}`, code, reason, message))
}

// Stream is an answer whose body is what serve writes. It ends with serve's error, or when the client goes.
func Stream(r *http.Request, serve func(io.Writer) error) (*http.Response, error) {
	body, writer := io.Pipe()
	context.AfterFunc(r.Context(), func() { writer.CloseWithError(r.Context().Err()) })
	go func() { writer.CloseWithError(serve(writer)) }()
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: body}, nil
}
