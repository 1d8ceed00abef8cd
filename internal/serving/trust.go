package serving

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/internal/base/pemfile"
)

const (
	// lookupPath is where the API server publishes how it authenticates certificates.
	lookupPath = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication"
	lookupTTL  = 10 * time.Second
)

// trust says whose certificates are believed.
type trust struct {
	clientCAs, proxyCAs []*x509.Certificate
	proxy               FrontProxy
}

// trust returns what the flags say, and the cluster's settings for what they leave out. With an error, it still
// returns the flags' part. The look-up is made on demand and never outlives lookupTTL, so the port opens
// before the API server does, and a CA that the cluster has withdrawn cannot return during an outage.
func (a *authenticator) trust(ctx context.Context) (trust, error) {
	if !a.looksUp() {
		return a.withFlags(trust{}), nil
	}
	published, err := a.lookup.get(ctx, lookupPath, a.lookUp)
	if a.config.TolerateLookupFailure {
		err = nil
	}
	return a.withFlags(published), err
}

func (a *authenticator) looksUp() bool {
	return a.api != nil && !a.config.SkipLookup && (a.config.ClientCA == nil || a.config.FrontProxy.CA == nil)
}

// withFlags replaces each part of the cluster's settings for which a flag names a file.
func (a *authenticator) withFlags(trusted trust) trust {
	if clientCA := a.config.ClientCA; clientCA != nil {
		trusted.clientCAs = clientCA.Current()
	}
	if proxy := a.config.FrontProxy; proxy.CA != nil {
		trusted.proxyCAs, trusted.proxy = proxy.CA.Current(), proxy
	}
	return trusted
}

// acceptableCAs returns the CAs that a handshake names, so that a client with several certificates can choose.
// Until all are known it names none, because a client withholds a certificate whose CA is missing from the list.
func (a *authenticator) acceptableCAs(ctx context.Context) *x509.CertPool {
	published := &trust{}
	if a.looksUp() {
		ctx, cancel := context.WithTimeout(ctx, handshakePatience)
		defer cancel()
		_, _ = a.lookup.get(ctx, lookupPath, a.lookUp) // A failure is reported to the request that needs the answer.
		published = a.published.Load()
	}
	if published == nil {
		return nil
	}
	trusted := a.withFlags(*published)
	return pool(slices.Concat(trusted.clientCAs, trusted.proxyCAs))
}

func (a *authenticator) lookUp(ctx context.Context) (trust, time.Duration, error) {
	published, err := ask[corev1.ConfigMap](ctx, a.api, lookupPath, nil)
	if errors.Is(err, errNotFound) {
		return trust{}, 0, nil // A new API server is about to write the ConfigMap.
	}
	if err != nil {
		return trust{}, 0, err
	}
	trusted, err := parseTrust(published.Data)
	if err != nil {
		return trust{}, 0, fmt.Errorf("%w: %s: %w", errCannotAsk, lookupPath, err)
	}
	a.published.Store(&trusted)
	return trusted, lookupTTL, nil
}

// parseTrust takes all or nothing: a list of allowed names that is lost would allow every name.
func parseTrust(data map[string]string) (t trust, err error) {
	for key, authorities := range map[string]*[]*x509.Certificate{
		"client-ca-file":               &t.clientCAs,
		"requestheader-client-ca-file": &t.proxyCAs,
	} {
		if data[key] == "" {
			continue
		}
		*authorities, err = pemfile.Certificates([]byte(data[key]))
		if err != nil {
			return trust{}, fmt.Errorf("%s: %w", key, err)
		}
	}
	for key, list := range map[string]*[]string{
		"requestheader-allowed-names":        &t.proxy.AllowedNames,
		"requestheader-username-headers":     &t.proxy.UsernameHeaders,
		"requestheader-uid-headers":          &t.proxy.UIDHeaders,
		"requestheader-group-headers":        &t.proxy.GroupHeaders,
		"requestheader-extra-headers-prefix": &t.proxy.ExtraHeaderPrefixes,
	} {
		if data[key] == "" {
			continue
		}
		if err := json.Unmarshal([]byte(data[key]), list); err != nil {
			return trust{}, fmt.Errorf("%s: %w", key, err)
		}
	}
	return t, nil
}
