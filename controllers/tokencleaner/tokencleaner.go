// Package tokencleaner deletes each bootstrap token when it expires.
package tokencleaner

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/controllers/internal/token"
	"github.com/minikcm/minikcm/loop"
)

// Setup watches bootstrap tokens, and reconciles each one when it changes and when it expires.
func Setup(l *loop.Loop) {
	tokens := loop.Watch(l, token.BootstrapSecrets)
	loop.Reconcile(tokens, "token_cleaner", func(p *loop.Pass, s *corev1.Secret) error {
		if loop.Terminating(s) {
			return nil
		}
		if expiry, expired := token.Expiry(s, p.Now()); !expired {
			p.WakeAt(expiry)
			return nil
		}
		expired := p.Because("Expired", loop.Itself, "the token has expired, or its time of expiry cannot be read")
		return tokens.Delete(expired, s, loop.IfUnchanged()) // Someone may just have extended it.
	})
}
