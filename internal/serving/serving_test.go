package serving

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
)

func TestListenNamesTheFlagAtFault(t *testing.T) {
	taken := ok(bind(loopback, 0, false))
	defer taken.Close()
	port := taken.Addr().(*net.TCPAddr).Port
	halfPair := t.TempDir()
	ok(0, os.WriteFile(filepath.Join(halfPair, "kube-controller-manager.key"), nil, 0o600))
	unreadable := func() (*rest.Config, error) { return nil, errors.New("unreadable") }
	for flag, config := range map[string]Config{
		"--secure-port":                      {SecurePort: port},
		"--port":                             {HealthPort: port},
		"--cert-dir":                         {SecurePort: port, TLS: TLS{CertDir: halfPair}},
		"--tls-cipher-suites":                {SecurePort: port, TLS: TLS{CipherSuites: []uint16{tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384}}},
		"--authentication-kubeconfig":        {SecurePort: port, Authentication: Authentication{Kubeconfig: unreadable}},
		"--authorization-kubeconfig":         {SecurePort: port, Authorization: Authorization{Kubeconfig: unreadable}},
		"--authorization-always-allow-paths": {SecurePort: port, Authorization: Authorization{AlwaysAllowPaths: []string{"/*/x"}}},
	} {
		config.BindAddress, config.HealthAddress = loopback, loopback
		if _, err := Listen(config); err == nil || !strings.Contains(err.Error(), flag+":") {
			t.Errorf("%s: got %v", flag, err)
		}
	}
}

func TestPortSharing(t *testing.T) {
	first := ok(bind(loopback, 0, true))
	defer first.Close()
	second, err := Listen(Config{BindAddress: loopback, SecurePort: first.Addr().(*net.TCPAddr).Port, PermitPortSharing: true})
	if err != nil {
		t.Fatal(err)
	}
	second.Close()
}

func TestTLSFlags(t *testing.T) {
	const allowed, other = tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384
	suites, curves := Config{TLS: TLS{CipherSuites: []uint16{allowed}}}, Config{TLS: TLS{Curves: []tls.CurveID{tls.CurveP384}}}
	for _, row := range []struct {
		name   string
		server Config
		client *tls.Config
		want   string
	}{
		{"defaults", Config{}, &tls.Config{}, "h2"},
		{"HTTP/2 off", Config{DisableHTTP2: true}, &tls.Config{}, "http/1.1"},
		{"TLS 1.1", Config{}, &tls.Config{MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS11}, ""},
		{"below the minimum", Config{TLS: TLS{MinVersion: tls.VersionTLS13}}, &tls.Config{MaxVersion: tls.VersionTLS12}, ""},
		{"a listed suite", suites, &tls.Config{MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{allowed}}, "h2"},
		{"another suite", suites, &tls.Config{MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{other}}, ""},
		{"a listed curve", curves, &tls.Config{}, "h2"},
		{"another curve", curves, &tls.Config{CurvePreferences: []tls.CurveID{tls.X25519}}, ""},
	} {
		row.client.NextProtos = []string{"h2", "http/1.1"}
		if state, err := handshake(serve(t, row.server), row.client); state.NegotiatedProtocol != row.want {
			t.Errorf("%s: got %q and %v, want %q", row.name, state.NegotiatedProtocol, err, row.want)
		}
	}
}

func TestCertificateIsChosenByName(t *testing.T) {
	own := func(c *x509.Certificate) { c.DNSNames = []string{"own.a.test", "both.a.test"} }
	address := serve(t, Config{TLS: TLS{Certificate: issue(nil, "default").pair(t), Named: []NamedCertificate{
		{Pair: issue(nil, "wildcard").pair(t), Names: []string{"*.a.test"}},
		{Pair: issue(nil, "extracted", own).pair(t)},
		{Pair: issue(nil, "explicit").pair(t), Names: []string{"both.a.test", "127.0.0.1"}},
	}}})
	for name, want := range map[string]string{
		"any.a.test": "wildcard", "OWN.a.test": "extracted", "both.a.test": "explicit", "": "explicit",
		"a.test": "default", "two.levels.a.test": "default",
	} {
		if got := ok(handshake(address, &tls.Config{ServerName: name})).PeerCertificates[0].Subject.CommonName; got != want {
			t.Errorf("%q: got %s, want %s", name, got, want)
		}
	}
}

func TestCertDirKeepsItsPair(t *testing.T) {
	config := Config{TLS: TLS{CertDir: filepath.Join(t.TempDir(), "new")}}
	served := func() *x509.Certificate { return ok(handshake(serve(t, config), &tls.Config{})).PeerCertificates[0] }
	if first, second := served(), served(); !first.Equal(second) {
		t.Error("the second start made a new certificate")
	}
	if mode := ok(os.Stat(filepath.Join(config.TLS.CertDir, "kube-controller-manager.key"))).Mode(); mode != 0o600 {
		t.Errorf("the key's mode is %v", mode)
	}
}

func TestSelfSignedCertificateNamesTheBindAddress(t *testing.T) {
	for _, dir := range []string{"", t.TempDir()} {
		address := serve(t, Config{BindAddress: net.IPv4(127, 0, 0, 2), TLS: TLS{CertDir: dir}})
		leaf := ok(handshake(address, &tls.Config{})).PeerCertificates[0]
		for _, name := range []string{"127.0.0.2", "127.0.0.1", "localhost"} {
			if _, err := leaf.Verify(x509.VerifyOptions{DNSName: name, Roots: pool([]*x509.Certificate{leaf})}); err != nil {
				t.Errorf("in %q: %v", dir, err)
			}
		}
	}
}
