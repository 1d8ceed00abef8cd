package serving

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/minikcm/minikcm/internal/base/pemfile"
)

func ok[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type identity struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// issue makes a client certificate, signed by issuer or, if that is nil, by itself.
func issue(issuer *identity, name string, edits ...func(*x509.Certificate)) *identity {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour),
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	for _, edit := range edits {
		edit(template)
	}
	key := ok(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	if issuer == nil {
		issuer = &identity{template, key}
	}
	return &identity{ok(x509.ParseCertificate(ok(x509.CreateCertificate(rand.Reader, template, issuer.certificate, key.Public(), issuer.key)))), key}
}

func asCA(c *x509.Certificate) { c.IsCA, c.BasicConstraintsValid = true, true }

func withUIDs(uids ...string) func(*x509.Certificate) {
	return func(c *x509.Certificate) {
		for _, uid := range uids {
			c.Subject.ExtraNames = append(c.Subject.ExtraNames, pkix.AttributeTypeAndValue{Type: uidAttribute, Value: uid})
		}
	}
}

func (i *identity) save(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "identity.pem")
	ok(0, os.WriteFile(path, append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: i.certificate.Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: ok(x509.MarshalPKCS8PrivateKey(i.key))})...), 0o600))
	return path
}

func (i *identity) bundle(t *testing.T) *pemfile.Bundle { return ok(pemfile.NewBundle(i.save(t))) }

func (i *identity) pair(t *testing.T) *pemfile.Pair {
	path := i.save(t)
	return ok(pemfile.NewPair(path, path))
}

// call sends a request such as "PUT /path body" straight to a handler.
func call(handler http.Handler, line string) *httptest.ResponseRecorder {
	words := append(strings.SplitN(line, " ", 3), "")
	reply := httptest.NewRecorder()
	newHTTPServer(context.Background(), handler).Handler.ServeHTTP(reply, httptest.NewRequest(words[0], words[1], strings.NewReader(words[2])))
	return reply
}

var loopback = net.IPv4(127, 0, 0, 1)

// serve runs the secure port, with /healthz open, on a loopback port that the kernel picks.
func serve(t *testing.T, config Config) (address string) {
	guard := ok(newGuard(config.Authentication, Authorization{AlwaysAllowPaths: []string{"/healthz"}}))
	server := &Server{
		config: config, guard: guard, secure: ok(bind(loopback, 0, false)),
		tls: ok(newTLSConfig(config, guard.authenticator.acceptableCAs)),
	}
	done := make(chan error)
	go func() { done <- server.Serve(t.Context(), Sources{}) }()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Errorf("Serve: %v", err)
		}
	})
	return server.secure.Addr().String()
}

func handshake(address string, client *tls.Config) (tls.ConnectionState, error) {
	client.InsecureSkipVerify = true
	conn, err := tls.Dial("tcp", address, client)
	if err != nil {
		return tls.ConnectionState{}, err
	}
	defer conn.Close()
	return conn.ConnectionState(), nil
}
