package serving

import (
	"cmp"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/minikcm/minikcm/internal/base/pemfile"
)

func newTLSConfig(config Config, acceptableCAs func(context.Context) *x509.CertPool) (*tls.Config, error) {
	c := config.TLS
	if !config.DisableHTTP2 && c.MinVersion < tls.VersionTLS13 && len(c.CipherSuites) > 0 &&
		!slices.Contains(c.CipherSuites, tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256) &&
		!slices.Contains(c.CipherSuites, tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256) {
		return nil, errors.New("--tls-cipher-suites: HTTP/2 needs TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256 or " +
			"TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256: add one, or set --disable-http2-serving")
	}
	fallback, err := defaultCertificate(c, config.component(), config.BindAddress)
	if err != nil {
		return nil, err
	}
	secured := &tls.Config{
		MinVersion:       cmp.Or(c.MinVersion, tls.VersionTLS12),
		CurvePreferences: c.Curves,
		// Certificates are verified for each request, so that one which expires, or whose CA is
		// withdrawn, is not trusted for as long as its connection lasts.
		ClientAuth: tls.RequestClientCert,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			name := hello.ServerName
			if name == "" { // Clients send no name when they dial an address.
				name, _, _ = net.SplitHostPort(hello.Conn.LocalAddr().String())
			}
			if named := certificateNamed(name, c.Named); named != nil {
				return named, nil
			}
			return fallback(), nil
		},
	}
	if len(c.CipherSuites) > 0 {
		secured.CipherSuites = c.CipherSuites
	}
	// net/http adds the protocols only to its own copy of the outer configuration.
	secured.NextProtos = []string{"h2", "http/1.1"}
	if config.DisableHTTP2 {
		secured.NextProtos = []string{"http/1.1"}
	}
	outer := secured.Clone()
	outer.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		current := secured.Clone()
		current.ClientCAs = acceptableCAs(hello.Context())
		return current, nil
	}
	return outer, nil
}

// certificateNamed prefers an exact name to a wildcard, then a name given in the flag to
// one found in a certificate, then the earlier flag.
func certificateNamed(name string, candidates []NamedCertificate) *tls.Certificate {
	_, parent, _ := strings.Cut(name, ".")
	for _, wanted := range []string{name, "*." + parent} {
		matches := func(name string) bool { return strings.EqualFold(name, wanted) }
		for _, c := range candidates {
			if slices.ContainsFunc(c.Names, matches) {
				return c.Pair.Current()
			}
		}
		for _, c := range candidates {
			if len(c.Names) > 0 {
				continue
			}
			if current := c.Pair.Current(); slices.ContainsFunc(namesIn(current.Leaf), matches) {
				return current
			}
		}
	}
	return nil
}

func namesIn(leaf *x509.Certificate) []string {
	return append([]string{leaf.Subject.CommonName}, leaf.DNSNames...)
}

func defaultCertificate(c TLS, component string, bindAddress net.IP) (func() *tls.Certificate, error) {
	switch {
	case c.Certificate != nil:
		return c.Certificate.Current, nil
	case c.CertDir != "":
		pair, err := keptPair(c, component, bindAddress)
		if err != nil {
			return nil, fmt.Errorf("--cert-dir: %w", err)
		}
		return pair.Current, nil
	}
	certificate, err := selfSign(c, bindAddress)
	return func() *tls.Certificate { return certificate }, err
}

// keptPair reads the pair in CertDir, which it makes if neither file is there. The names are upstream's.
func keptPair(c TLS, component string, bindAddress net.IP) (*pemfile.Pair, error) {
	certFile := filepath.Join(c.CertDir, component+".crt")
	keyFile := filepath.Join(c.CertDir, component+".key")
	for _, path := range []string{certFile, keyFile} {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			return pemfile.NewPair(certFile, keyFile)
		}
	}
	certificate, err := selfSign(c, bindAddress)
	if err != nil {
		return nil, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(c.CertDir, 0o755); err != nil {
		return nil, err
	}
	if err := os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600); err != nil {
		return nil, err
	}
	if err := os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}), 0o644); err != nil {
		return nil, err
	}
	// Clients verify the port by this file, so a strict umask must not hide it.
	if err := os.Chmod(certFile, 0o644); err != nil {
		return nil, err
	}
	return pemfile.NewPair(certFile, keyFile)
}

func selfSign(c TLS, bindAddress net.IP) (*tls.Certificate, error) {
	var key crypto.Signer
	var err error
	if len(c.CipherSuites) > 0 {
		// A list that was written for upstream, whose key is RSA, may hold no suite for any other.
		key, err = rsa.GenerateKey(rand.Reader, 2048)
	} else {
		key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	}
	if err != nil {
		return nil, fmt.Errorf("making a serving key: %w", err)
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "localhost"},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().AddDate(10, 0, 0), // Nothing renews this certificate.
		KeyUsage:    x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if len(bindAddress) > 0 && !bindAddress.IsUnspecified() && !slices.ContainsFunc(template.IPAddresses, bindAddress.Equal) {
		template.IPAddresses = append(template.IPAddresses, bindAddress)
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, fmt.Errorf("signing a serving certificate: %w", err)
	}
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, nil
}
