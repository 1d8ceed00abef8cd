// Package token describes the two sorts of Secret that hold tokens. No other Secret is ever cached whole.
package token

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

// The Secrets of service accounts, and those with which nodes join.
var (
	AccountSecrets   = kinds.Secrets.Where("", "type="+string(corev1.SecretTypeServiceAccountToken))
	BootstrapSecrets = kinds.Secrets.Where(metav1.NamespaceSystem, "type="+string(bootstrapapi.SecretTypeBootstrapToken))
)

// AccountOf returns the key of the service account that a Secret names.
func AccountOf(s *corev1.Secret) loop.Key {
	return loop.Key{Namespace: s.Namespace, Name: s.Annotations[corev1.ServiceAccountNameKey]}
}

// BelongsTo reports whether a Secret is for the account of that name, which may be nil, and not for an earlier one.
func BelongsTo(s *corev1.Secret, account *corev1.ServiceAccount) bool {
	uid := s.Annotations[corev1.ServiceAccountUIDKey]
	return account != nil && (uid == "" || uid == string(account.UID))
}

// Lists reports whether an account lists a Secret, as it does one that was generated for it.
func Lists(account *corev1.ServiceAccount, secret string) bool {
	return slices.ContainsFunc(account.Secrets, func(ref corev1.ObjectReference) bool { return ref.Name == secret })
}

// Expiry returns when a bootstrap token expires, or the zero time for never, and whether it has.
// A time that does not parse has passed, as it has for the API server.
func Expiry(s *corev1.Secret, now time.Time) (at time.Time, expired bool) {
	text := s.Data[bootstrapapi.BootstrapTokenExpirationKey]
	if len(text) == 0 {
		return time.Time{}, false
	}
	at, err := time.Parse(time.RFC3339, string(text))
	return at, err != nil || !now.Before(at)
}
