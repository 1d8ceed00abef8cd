package lab

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"sync"
	"sync/atomic"
	"time"
)

// Proxy stands between a manager and the API server and injects faults.
// Give the manager Flag() and it connects through the proxy with its usual identities.
type Proxy struct {
	server     *httptest.Server
	kubeconfig string
	stalled    sync.Map // resource -> bool
	intercept  atomic.Pointer[Interceptor]
}

// Interceptor sees every request. It may answer itself, call forward, or both:
// forward(httptest.NewRecorder()) followed by an error loses the reply of a write that happened.
type Interceptor func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter))

// NewProxy starts a proxy that passes everything on until told otherwise.
func (c *Cluster) NewProxy() *Proxy {
	p := &Proxy{}
	roots := x509.NewCertPool()
	roots.AddCert(c.CA.Cert)
	backend := func(certs ...tls.Certificate) *httputil.ReverseProxy {
		rp := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "https", Host: cmp.Or(r.In.Header.Get(peerHeader), c.addr)})
		}}
		rp.Transport = &http.Transport{ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: certs}}
		rp.FlushInterval, rp.ErrorLog = -1, log.New(io.Discard, "", 0)
		rp.ModifyResponse = func(r *http.Response) error {
			if r.Request.URL.Query().Get("watch") == "true" {
				r.Body = &stallingBody{ReadCloser: r.Body, proxy: p, request: r.Request}
			}
			return nil
		}
		return rp
	}
	byToken, byCert := backend(), backend(must(tls.X509KeyPair(c.CA.Issue("system:kube-controller-manager"))))
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		to := byCert
		if r.Header.Get("Authorization") != "" {
			to = byToken
		}
		if f := p.intercept.Load(); f != nil && *f != nil {
			(*f)(w, r, func(w http.ResponseWriter) { to.ServeHTTP(w, r) })
			return
		}
		to.ServeHTTP(w, r)
	}))
	p.server.EnableHTTP2 = true
	p.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	p.server.TLS = &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair(c.CA.Issue("proxy")))}}
	p.server.StartTLS()
	context.AfterFunc(c.ctx, func() {
		p.DropConnections()
		p.server.Close()
	})
	p.kubeconfig = c.Kubeconfig(fmt.Sprintf("proxy-%d.conf", c.serial.Add(1)), p.server.Listener.Addr().String(), "system:kube-controller-manager")
	return p
}

// Flag sends a manager through the proxy.
func (p *Proxy) Flag() string { return "--kubeconfig=" + p.kubeconfig }

// Stall holds back the watch events of a resource, such as "pods", so that the manager's cache goes stale.
func (p *Proxy) Stall(resource string) { p.stalled.Store(resource, true) }

// Resume delivers what Stall held back.
func (p *Proxy) Resume(resource string) { p.stalled.Delete(resource) }

// Intercept installs f, or removes it if f is nil.
func (p *Proxy) Intercept(f Interceptor) { p.intercept.Store(&f) }

// peerHeader carries an interceptor's choice of server to the forwarding.
const peerHeader = "Lab-Peer"

// Divert sends r to a peer. An [Interceptor] calls it before it forwards r.
func Divert(r *http.Request, to *Peer) { r.Header.Set(peerHeader, to.Addr) }

// DropConnections cuts every open connection, watches included.
func (p *Proxy) DropConnections() { p.server.CloseClientConnections() }

type stallingBody struct {
	io.ReadCloser
	proxy   *Proxy
	request *http.Request
}

func (b *stallingBody) Read(buf []byte) (int, error) {
	n, err := b.ReadCloser.Read(buf)
	for b.request.Context().Err() == nil {
		if _, stalled := b.proxy.stalled.Load(path.Base(b.request.URL.Path)); !stalled {
			break
		}
		time.Sleep(20 * time.Millisecond)
	}
	return n, err
}
