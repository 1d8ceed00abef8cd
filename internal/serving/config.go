package serving

import (
	"cmp"
	"crypto/tls"
	"net"
	"time"

	"k8s.io/client-go/rest"

	"github.com/minikcm/minikcm/internal/base/pemfile"
	"github.com/minikcm/minikcm/internal/base/version"
)

// Config says what is served, where, and to whom. The zero Config serves nothing.
// It has no defaults of its own: those belong to the flags.
type Config struct {
	// Component is the name by which tools know the pages and the files of --cert-dir. It is kube-controller-manager if empty.
	Component string

	BindAddress         net.IP // --bind-address; nil or unspecified for every interface
	SecurePort          int    // --secure-port; 0 for none
	PermitPortSharing   bool   // --permit-port-sharing
	DisableHTTP2        bool   // --disable-http2-serving
	HTTP2MaxStreams     int    // --http2-max-streams-per-connection; 0 for Go's default
	HealthAddress       net.IP // --address; nil or unspecified for every interface
	HealthPort          int    // --port: plain HTTP, health checks only; 0 for none
	Profiling           bool   // --profiling
	ContentionProfiling bool   // --contention-profiling
	// --permit-address-sharing has no field, because Go sets SO_REUSEADDR on every listener.

	TLS            TLS
	Authentication Authentication
	Authorization  Authorization

	// Flagz and Statusz turn the pages of those names on.
	Flagz, Statusz bool
	// Settings is what /configz and /flagz show: each flag's value by its name. It must hold no secret.
	Settings map[string]string
	// SetVerbosity changes the log level for PUT /debug/flags/v, and returns a confirmation.
	// component-base's logs.GlogSetter fits. That path is served only if this and Profiling are set.
	SetVerbosity func(level string) (string, error)
}

func (c Config) component() string { return cmp.Or(c.Component, version.Manager) }

// TLS holds the secure port's certificates and protocol settings.
type TLS struct {
	// Certificate is --tls-cert-file with --tls-private-key-file. If it is nil, one is self-signed.
	Certificate *pemfile.Pair
	// CertDir is --cert-dir, where a self-signed pair is kept between runs. If it is empty, the pair stays in memory.
	CertDir      string
	Named        []NamedCertificate // --tls-sni-cert-key
	MinVersion   uint16             // --tls-min-version; 0 for TLS 1.2
	CipherSuites []uint16           // --tls-cipher-suites; nil for Go's defaults
	Curves       []tls.CurveID      // --tls-curve-preferences; nil for Go's defaults
}

// A NamedCertificate is served to clients that ask for one of its names.
type NamedCertificate struct {
	Pair *pemfile.Pair
	// Names are host names, wildcards such as *.example.com, or IP addresses. If there are none, the certificate's own apply.
	Names []string
}

// A Kubeconfig reads a kubeconfig file. It is called at start, and again when the API server stops
// accepting its credentials, so that renewed ones are taken up.
type Kubeconfig func() (*rest.Config, error)

// Authentication says how callers are identified.
type Authentication struct {
	// Kubeconfig is --authentication-kubeconfig. If it is nil, tokens count as anonymous and nothing is looked up.
	Kubeconfig            Kubeconfig
	SkipLookup            bool            // --authentication-skip-lookup
	TolerateLookupFailure bool            // --authentication-tolerate-lookup-failure
	TokenTTL              time.Duration   // --authentication-token-webhook-cache-ttl
	ClientCA              *pemfile.Bundle // --client-ca-file; nil for the cluster's
	FrontProxy            FrontProxy
	IgnoreCertificateUID  bool // the gate AllowParsingUserUIDFromCertAuth is off
	IgnoreProxyUID        bool // the gate RemoteRequestHeaderUID is off
}

// FrontProxy says which proxies may name the caller in headers, and in which.
type FrontProxy struct {
	// CA is --requestheader-client-ca-file. If it is nil, the cluster's settings apply, and AllowedNames can only narrow them.
	CA                  *pemfile.Bundle
	AllowedNames        []string // --requestheader-allowed-names; empty for any
	UsernameHeaders     []string // --requestheader-username-headers
	UIDHeaders          []string // --requestheader-uid-headers
	GroupHeaders        []string // --requestheader-group-headers
	ExtraHeaderPrefixes []string // --requestheader-extra-headers-prefix
}

// Authorization says how a caller's rights are decided.
type Authorization struct {
	// Kubeconfig is --authorization-kubeconfig. If it is nil, only AlwaysAllowPaths and system:masters are allowed.
	Kubeconfig       Kubeconfig
	AlwaysAllowPaths []string      // --authorization-always-allow-paths; a final * makes a prefix
	AllowedTTL       time.Duration // --authorization-webhook-cache-authorized-ttl
	DeniedTTL        time.Duration // --authorization-webhook-cache-unauthorized-ttl
}
