package serving

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func probe(address, padding string) int {
	request := ok(http.NewRequest(http.MethodGet, "https://"+address+"/healthz", nil))
	request.Header.Set("Padding", padding)
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	reply, err := transport.RoundTrip(request)
	if err != nil {
		panic(err)
	}
	defer reply.Body.Close()
	return reply.StatusCode
}

func TestOversizedHeadersAreRefused(t *testing.T) {
	if code := probe(serve(t, Config{}), strings.Repeat("x", maxHeaderBytes+8<<10)); code != http.StatusRequestHeaderFieldsTooLarge {
		t.Errorf("got %d", code)
	}
}

func TestSilentConnectionsDoNotKeepAProbeOut(t *testing.T) {
	address := serve(t, Config{})
	var silent []net.Conn
	for range maxConnections {
		conn := ok(net.Dial("tcp", address))
		defer conn.Close()
		silent = append(silent, conn)
	}
	if code := probe(address, ""); code != http.StatusOK {
		t.Errorf("the probe got %d", code)
	}
	// The oldest made room for the probe, so the deadline only keeps a failure from hanging.
	ok(0, silent[0].SetReadDeadline(time.Now().Add(headerTimeout/2)))
	if _, err := silent[0].Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the oldest connection: %v", err)
	}
}

// pipeListener accepts in-memory connections, on which synctest can step the clock.
type pipeListener chan net.Conn

func (l pipeListener) Addr() net.Addr { return &net.TCPAddr{} }
func (l pipeListener) Close() error   { close(l); return nil }

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, open := <-l; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func TestSlowCallersAreDropped(t *testing.T) {
	const headers = "PUT / HTTP/1.1\r\nHost: x\r\n"
	for sent, limit := range map[string]time.Duration{
		headers: headerTimeout,
		headers + "Content-Length: 9\r\n\r\nhalf": requestTimeout,
		headers + "\r\n": idleTimeout,
	} {
		synctest.Test(t, func(t *testing.T) {
			server := newHTTPServer(t.Context(), verbosity(func(string) (string, error) { return "", nil }))
			defer server.Close()
			listener := make(pipeListener, 1)
			go func() { _ = server.Serve(listener) }()
			caller, accepted := net.Pipe()
			listener <- accepted
			began := time.Now()
			ok(io.WriteString(caller, sent))
			ok(io.ReadAll(caller))
			if lasted := time.Since(began); lasted != limit {
				t.Errorf("%q lasted %v, want %v", sent, lasted, limit)
			}
		})
	}
}
