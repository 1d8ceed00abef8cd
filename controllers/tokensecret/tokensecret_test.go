package tokensecret

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func TestTokenSecrets(t *testing.T) {
	const (
		account = `{kind: ServiceAccount, metadata: {name: robot}, secrets: [{name: token}]}`
		secret  = `{kind: Secret, type: kubernetes.io/service-account-token,
			metadata: {name: token, annotations: {kubernetes.io/service-account.name: robot}}}`
	)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	// The root CA is rotated after a minute. In base64, "old" is b2xk and "new" is bmV3.
	config := Config{Key: func() (crypto.Signer, error) { return key, nil }, RootCA: func() ([]byte, error) {
		if time.Since(looptest.Epoch) < time.Minute {
			return []byte("old"), nil
		}
		return []byte("new"), nil
	}}
	update := looptest.Update("secret/token")
	filled := update.With(`{data: {token: "*", ca.crt: b2xk, namespace: ZGVmYXVsdA==}}`)
	warning := looptest.Warning("secret/token", "FailedToFillToken")

	looptest.Run(t, loop.Spec{Setup: config.Setup}, []looptest.Row{{
		Name:  "a Secret is filled in, and goes with its account",
		Given: []string{account, secret},
		Want:  []looptest.Call{filled},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) { w.Delete("serviceaccount/robot") }, Want: []looptest.Call{looptest.Delete("secret/token")},
		}},
	}, {
		Name:  "its CA follows the file, and its token is never replaced",
		Given: []string{account, looptest.With(secret, `{data: {token: a2VwdA==, ca.crt: b2xk, namespace: ZGVmYXVsdA==}}`)},
		For:   76 * time.Second,
		Want:  []looptest.Call{update.With(`{data: {token: a2VwdA==, ca.crt: bmV3}}`)},
		Then: []looptest.Step{{
			Do:   func(w *looptest.World) { w.Delete("secret/token") },
			Want: []looptest.Call{looptest.Update("serviceaccount/robot").With(`{secrets: []}`)},
		}},
	}, {
		Name: "an account that the cache has not seen yet keeps its Secret",
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.HoldWatch("serviceaccount")
				w.Add(account, secret)
			},
			Want: []looptest.Call{filled},
		}},
	}, {
		Name:  "the Secret of an earlier account of the same name goes",
		Given: []string{account, looptest.With(secret, `{metadata: {annotations: {kubernetes.io/service-account.uid: earlier}}}`)},
		Want:  []looptest.Call{looptest.Delete("secret/token")},
	}, {
		Name:  "an immutable Secret only gets a warning",
		Given: []string{account, looptest.With(secret, `{immutable: true}`)},
		Want:  []looptest.Call{warning},
	}, {
		Name:   "a refused update is retried",
		Before: func(w *looptest.World) { w.Refuse(update.Times(1)) },
		Given:  []string{account, secret},
		For:    5 * time.Second,
		Want:   []looptest.Call{update.Failing(), warning, filled},
	}})
}
