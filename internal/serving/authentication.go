package serving

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"encoding/asn1"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
)

const (
	anonymousUser      = "system:anonymous"
	authenticatedGroup = "system:authenticated"
	anonymousGroup     = "system:unauthenticated"
	// credentialIDKey is the extra by which an authorizer can tell one certificate of a user from another.
	credentialIDKey = "authentication.kubernetes.io/credential-id"
)

type user struct {
	name, uid string
	groups    []string
	extra     map[string][]string
}

// authenticator identifies callers: by a front proxy's word, a client certificate or a token, in that order.
type authenticator struct {
	config Authentication
	api    *apiServer // nil without a kubeconfig
	tokens *answers[*user]
	lookup *answers[trust]
	// published is the last look-up that succeeded, however old. It gives handshakes the names of CAs, and nobody trust.
	published atomic.Pointer[trust]
}

func newAuthenticator(config Authentication) (*authenticator, error) {
	api, err := newAPIServer("--authentication-kubeconfig", config.Kubeconfig)
	if err != nil {
		return nil, err
	}
	return &authenticator{config: config, api: api, tokens: newAnswers[*user](), lookup: newAnswers[trust]()}, nil
}

// identify returns the anonymous user only if no credential was found wanting.
func (a *authenticator) identify(r *http.Request) (user, error) {
	var failures error
	for _, method := range []func(*http.Request) (*user, error){a.byCertificate, a.byToken} {
		found, err := method(r)
		if found != nil {
			return found.authenticated(), nil
		}
		failures = errors.Join(failures, err)
	}
	if failures != nil {
		return user{}, failures
	}
	return user{name: anonymousUser, groups: []string{anonymousGroup}}, nil
}

// authenticated adds the group of all known callers, unless a proxy has said that this one is unknown.
func (u user) authenticated() user {
	if u.name != anonymousUser && !slices.Contains(u.groups, anonymousGroup) && !slices.Contains(u.groups, authenticatedGroup) {
		u.groups = append(slices.Clip(u.groups), authenticatedGroup)
	}
	return u
}

func (a *authenticator) byCertificate(r *http.Request) (*user, error) {
	if r.TLS == nil || len(r.TLS.PeerCertificates) == 0 {
		return nil, nil
	}
	chain := r.TLS.PeerCertificates
	// What the flags trust holds even if the look-up of the rest has failed.
	trusted, failures := a.trust(r.Context())
	if len(trusted.proxyCAs) > 0 {
		err := verify(chain, trusted.proxyCAs)
		if err == nil {
			var found *user
			found, err = a.proxied(trusted.proxy, chain[0].Subject.CommonName, r.Header)
			if found != nil {
				return found, nil
			}
		}
		failures = errors.Join(failures, err)
	}
	if len(trusted.clientCAs) > 0 {
		if err := verify(chain, trusted.clientCAs); err != nil {
			return nil, errors.Join(failures, err)
		}
		found, err := a.holder(chain[0])
		if found != nil {
			return found, nil
		}
		failures = errors.Join(failures, err)
	}
	return nil, failures
}

func verify(chain, authorities []*x509.Certificate) error {
	_, err := chain[0].Verify(x509.VerifyOptions{
		Roots: pool(authorities), Intermediates: pool(chain[1:]), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	return err
}

// pool is never nil, which as Roots would mean the system's authorities.
func pool(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}

// uidAttribute is where Kubernetes puts a user's UID in a certificate's subject.
var uidAttribute = asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 57683, 2}

// holder returns the user whom a verified certificate names. It is nil if it names nobody.
func (a *authenticator) holder(leaf *x509.Certificate) (*user, error) {
	if leaf.Subject.CommonName == "" {
		return nil, nil
	}
	found := &user{
		name: leaf.Subject.CommonName, groups: leaf.Subject.Organization,
		extra: map[string][]string{credentialIDKey: {fmt.Sprintf("X509SHA256=%x", sha256.Sum256(leaf.Raw))}},
	}
	if a.config.IgnoreCertificateUID {
		return found, nil
	}
	for _, attribute := range leaf.Subject.Names {
		if !attribute.Type.Equal(uidAttribute) {
			continue
		}
		uid, _ := attribute.Value.(string)
		if uid == "" || found.uid != "" {
			return nil, fmt.Errorf("the certificate of %q has an empty UID, or more than one", found.name)
		}
		found.uid = uid
	}
	return found, nil
}

// proxied reads the headers of a proxy whose certificate has been verified. It is nil if they name nobody.
func (a *authenticator) proxied(p FrontProxy, proxyName string, header http.Header) (*user, error) {
	// The flag's names hold even where the other settings are the cluster's.
	for _, allowed := range [][]string{p.AllowedNames, a.config.FrontProxy.AllowedNames} {
		if len(allowed) > 0 && !slices.Contains(allowed, proxyName) {
			return nil, fmt.Errorf("the front proxy %q is not among the allowed names", proxyName)
		}
	}
	if a.config.IgnoreProxyUID {
		p.UIDHeaders = nil
	}
	found := &user{name: first(header, p.UsernameHeaders), uid: first(header, p.UIDHeaders), extra: map[string][]string{}}
	if found.name == "" {
		return nil, nil
	}
	for _, name := range p.GroupHeaders {
		found.groups = append(found.groups, header.Values(name)...)
	}
	found.groups = slices.DeleteFunc(found.groups, func(group string) bool { return group == "" })
	for _, prefix := range p.ExtraHeaderPrefixes {
		for name, values := range header {
			key, ok := strings.CutPrefix(strings.ToLower(name), strings.ToLower(prefix))
			if !ok || prefix == "" { // An empty prefix would copy every header, credentials included.
				continue
			}
			if unescaped, err := url.PathUnescape(key); err == nil {
				key = unescaped
			}
			found.extra[key] = append(found.extra[key], values...)
		}
	}
	return found, nil
}

func first(header http.Header, names []string) string {
	for _, name := range names {
		if value := header.Get(name); value != "" {
			return value
		}
	}
	return ""
}

func (a *authenticator) byToken(r *http.Request) (*user, error) {
	words := strings.Fields(r.Header.Get("Authorization"))
	if a.api == nil || len(words) < 2 || !strings.EqualFold(words[0], "Bearer") {
		return nil, nil
	}
	token := words[1]
	found, err := a.tokens.get(r.Context(), token, func(ctx context.Context) (*user, time.Duration, error) {
		found, err := a.reviewToken(ctx, token)
		return found, a.config.TokenTTL, err
	})
	if err == nil && found == nil {
		err = errors.New("the API server does not accept the bearer token")
	}
	return found, err
}

func (a *authenticator) reviewToken(ctx context.Context, token string) (*user, error) {
	review, err := ask(ctx, a.api, "/apis/authentication.k8s.io/v1/tokenreviews",
		&authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}})
	if err != nil || !review.Status.Authenticated {
		return nil, err
	}
	info := review.Status.User
	found := &user{name: info.Username, uid: info.UID, groups: info.Groups, extra: map[string][]string{}}
	for key, values := range info.Extra {
		found.extra[key] = values
	}
	return found, nil
}
