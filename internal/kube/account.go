package kube

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A token that cannot be renewed is used for as long as it lasts, with an attempt after each renewalPause.
const tokenLifetime, renewalPause = time.Hour, 10 * time.Second

// account holds the token of one service account in kube-system.
type account struct {
	name   string
	issuer *Client

	mu                 sync.Mutex
	token              string
	renewAt, expiresAt time.Time
}

// bearer returns a token other than the one that was refused.
func (a *account) bearer(ctx context.Context, refused string) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.token != refused && time.Now().Before(a.renewAt) {
		return a.token, nil
	}
	issued, err := a.issue(ctx)
	if apierrors.IsNotFound(err) {
		if err = a.create(ctx); err == nil || apierrors.IsAlreadyExists(err) {
			issued, err = a.issue(ctx)
		}
	}
	if err != nil && a.token != refused && time.Now().Before(a.expiresAt) {
		a.renewAt = time.Now().Add(renewalPause)
		return a.token, nil
	}
	if err != nil {
		// Not wrapped: a NotFound here must not read as an answer about the loop's own object.
		return "", fmt.Errorf("getting a token for the service account kube-system/%s: %s", a.name, err.Error())
	}
	// The server may grant less than was asked for. Its clock plays no part.
	lifetime := tokenLifetime
	if granted := issued.Spec.ExpirationSeconds; granted != nil {
		lifetime = min(lifetime, time.Duration(*granted)*time.Second)
	}
	a.token, a.renewAt, a.expiresAt = issued.Status.Token, time.Now().Add(lifetime*4/5), time.Now().Add(lifetime)
	return a.token, nil
}

func (a *account) issue(ctx context.Context) (*authenticationv1.TokenRequest, error) {
	request := &authenticationv1.TokenRequest{
		TypeMeta: metav1.TypeMeta{APIVersion: "authentication.k8s.io/v1", Kind: "TokenRequest"},
		Spec:     authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenLifetime.Seconds()))},
	}
	target := Target{API: ServiceAccounts, Namespace: metav1.NamespaceSystem, Name: a.name, Subresource: "token"}
	return Exchange(ctx, a.issuer, http.MethodPost, target, request)
}

func (a *account) create(ctx context.Context) error {
	target := Target{API: ServiceAccounts, Namespace: metav1.NamespaceSystem}
	_, err := Exchange(ctx, a.issuer, http.MethodPost, target, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: a.name}})
	return err
}
