package serving

import (
	"context"
	"crypto/tls"
	"log"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/klog/v2"
)

// What a caller may cost. docs/secure-port.md states each of these.
const (
	headerTimeout  = 10 * time.Second // also bounds the TLS handshake
	requestTimeout = 30 * time.Second
	replyTimeout   = time.Minute
	idleTimeout    = 90 * time.Second
	maxHeaderBytes = 64 << 10
	maxBodyBytes   = 1 << 10
	maxConnections = 256
	maxRecording   = 5 * time.Minute // of a CPU profile or a trace

	reviewTimeout    = 10 * time.Second // for all tries together
	reviewTries      = 5
	firstReviewPause = 250 * time.Millisecond
	// handshakePatience is well under a second, which is the default timeout of a kubelet's probe.
	handshakePatience = 400 * time.Millisecond
	maxReviews        = 16 // in flight, for each kubeconfig
	maxAnswers        = 1024
)

func newHTTPServer(ctx context.Context, handler http.Handler) *http.Server {
	return &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", "no-cache, private")
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
			handler.ServeHTTP(w, r)
		}),
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       requestTimeout,
		WriteTimeout:      replyTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ConnState:         new(connections).track,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ErrorLog:          log.New(serverLog{klog.FromContext(ctx)}, "", 0),
	}
}

// connections keeps to maxConnections by closing the oldest. To refuse the newest instead would let
// anyone who holds connections open fail the liveness probe, and so restart the manager.
type connections struct {
	mu   sync.Mutex
	open []net.Conn // oldest first
}

func (c *connections) track(conn net.Conn, state http.ConnState) {
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn() // Closing the TLS layer would wait for a peer that does not read.
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch state {
	case http.StateNew:
		if len(c.open) == maxConnections {
			_ = c.open[0].Close()
			c.open = slices.Delete(c.open, 0, 1)
		}
		c.open = append(c.open, conn)
	case http.StateClosed, http.StateHijacked:
		c.open = slices.DeleteFunc(c.open, func(other net.Conn) bool { return other == conn })
	}
}

// serverLog takes net/http's complaints. Most are failed handshakes, which any stranger can cause.
type serverLog struct{ logger klog.Logger }

func (l serverLog) Write(line []byte) (int, error) {
	detail := strings.TrimSpace(string(line))
	if _, event, _ := strings.Cut(detail, ": "); strings.HasPrefix(event, "panic serving") {
		l.logger.Error(nil, "An HTTP handler panicked", "detail", detail)
	} else {
		l.logger.V(3).Info("An HTTP connection failed", "detail", detail)
	}
	return len(line), nil
}
