package options

import (
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"strings"

	cliflag "k8s.io/component-base/cli/flag"

	"github.com/minikcm/minikcm/internal/base/pemfile"
	"github.com/minikcm/minikcm/internal/serving"
)

type servingFlags struct {
	config serving.Config // receives the flags that need no file read
	pair   pairFiles
	named  []cliflag.NamedCertKey
	suites []string
	curves []int32

	authenticationKubeconfig, authorizationKubeconfig string
	clientCA, frontProxyCA                            string
}

func (f *Flags) servingRows() []row {
	s, c := &f.serving, &f.serving.config
	return []row{
		{"bind-address", "0.0.0.0", address.into(&c.BindAddress), "Address to listen on"},
		{"secure-port", f.program.port, port.into(&c.SecurePort), "Port for health, metrics and debugging over HTTPS; 0 for none"},
		{"tls-cert-file", "", path.into(&s.pair.cert), "Serving certificate, reloaded when it changes; without it, one is self-signed"},
		{"tls-private-key-file", "", path.into(&s.pair.key), "Key of --tls-cert-file"},
		{"tls-sni-cert-key", "", namedPairsInto(&s.named), "A further pair, for the names given or its own; may be repeated"},
		{"cert-dir", "", path.into(&c.TLS.CertDir), "Where a self-signed pair is kept; without it, in memory"},
		{"tls-min-version", "VersionTLS12", tlsVersion.into(&c.TLS.MinVersion), "Oldest protocol accepted, from VersionTLS10 to VersionTLS13"},
		{"tls-cipher-suites", "", text.listInto(&s.suites), "Cipher suites up to TLS 1.2, by IANA name; without it, Go's"},
		{"tls-curve-preferences", "", between[int32](1, math.MaxUint16).listInto(&s.curves), "Key exchanges, by IANA number; without it, Go's"},
		{"disable-http2-serving", "false", boolean.into(&c.DisableHTTP2), "Serve HTTP/1.1 only"},
		{"http2-max-streams-per-connection", "0", count.into(&c.HTTP2MaxStreams), "Requests at once on one connection; 0 for Go's limit"},
		{"permit-port-sharing", "false", boolean.into(&c.PermitPortSharing), "Let several processes listen on the port (SO_REUSEPORT)"},
		{"profiling", "true", boolean.into(&c.Profiling), "Serve /debug/pprof/ to those who are authorized"},
		{"contention-profiling", "false", boolean.into(&c.ContentionProfiling), "Also record where goroutines block"},
	}
}

var tlsVersion = kind[uint16]{"string", func(s string) (uint16, error) {
	version, err := cliflag.TLSVersion(s)
	if err != nil {
		return 0, errors.New("it must be one of " + strings.Join(cliflag.TLSPossibleVersions(), ", "))
	}
	return version, nil
}}

func namedPairsInto(target *[]cliflag.NamedCertKey) *value {
	pairs := cliflag.NewNamedCertKeyArray(target)
	return &value{kind: "cert,key[:name,...]", print: pairs.String, store: func(s string, _ bool) error { return pairs.Set(s) }}
}

func (f *Flags) resolveServing(cfg *Config) (err error) {
	s := f.serving
	cfg.Serving = s.config
	if s.config.SecurePort == 0 {
		return nil
	}
	if s.config.HealthPort == s.config.SecurePort {
		return fmt.Errorf("--port: %d is also the --secure-port", s.config.HealthPort)
	}
	t := &cfg.Serving.TLS
	t.Certificate, err = s.pair.load("tls-cert-file", "tls-private-key-file")
	if err != nil {
		return err
	}
	for _, named := range s.named {
		pair, err := pemfile.NewPair(named.CertFile, named.KeyFile)
		if err != nil {
			return fmt.Errorf("--tls-sni-cert-key: %w", err)
		}
		t.Named = append(t.Named, serving.NamedCertificate{Pair: pair, Names: named.Names})
	}
	t.CipherSuites, err = cliflag.TLSCipherSuites(s.suites)
	if err != nil {
		return fmt.Errorf("--tls-cipher-suites: %w", err)
	}
	for _, suite := range s.suites {
		if _, weak := cliflag.InsecureTLSCiphers()[suite]; weak {
			cfg.warn("--tls-cipher-suites allows %s, which is insecure", suite)
		}
	}
	if t.MinVersion < tls.VersionTLS12 {
		cfg.warn("--tls-min-version allows %s, which is insecure", tls.VersionName(t.MinVersion))
	}
	t.Curves, err = cliflag.TLSCurvePreferences(s.curves)
	if err != nil {
		return fmt.Errorf("--tls-curve-preferences: %w", err)
	}
	return nil
}
