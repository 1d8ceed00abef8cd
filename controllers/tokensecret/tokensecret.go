// Package tokensecret fills in the Secrets that ask for a service account's token, and deletes them when the account is gone.
package tokensecret

import (
	"bytes"
	"crypto"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/controllers/internal/tenant"
	"github.com/minikcm/minikcm/controllers/internal/token"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

// Config holds the loop's settings. Both functions read afresh at each call.
type Config struct {
	// Key returns the RSA or ECDSA key that signs tokens.
	Key func() (crypto.Signer, error)
	// RootCA returns the PEM by which pods know the API server, which may be empty.
	RootCA func() ([]byte, error)
}

type controller struct {
	Config
	secrets  *loop.Kind[*corev1.Secret]
	accounts *loop.Kind[*corev1.ServiceAccount]
	queue    *loop.Queue[loop.Key]
	// lastRoots is what followRoots last read. Nothing else uses it.
	lastRoots []byte
}

// A mention is an account's reference to a Secret.
type mention struct {
	account loop.Key
	secret  string
}

func (m mention) Tenant() string { return m.account.Namespace }

// Setup watches token Secrets and ServiceAccounts, and reads the root CA again at intervals.
func (cfg Config) Setup(l *loop.Loop) {
	c := &controller{Config: cfg, secrets: loop.Watch(l, token.AccountSecrets), accounts: loop.Watch(l, kinds.ServiceAccounts)}
	byAccount := loop.NewIndex(c.secrets, "account", func(s *corev1.Secret) []loop.Key { return []loop.Key{token.AccountOf(s)} })
	c.queue = loop.Reconcile(c.secrets, "serviceaccount_tokens_secret", c.reconcile)
	loop.Wake(c.accounts, c.queue, func(a *corev1.ServiceAccount) []loop.Key { return objects.Keys(byAccount.Get(loop.KeyOf(a))) })
	loop.NewQueue(l, "serviceaccount_tokens_root_ca", c.followRoots).Add(struct{}{})
	mentions := loop.NewQueue(l, "serviceaccount_tokens_service", c.unlist)
	c.secrets.OnLaterChange(func(old, current *corev1.Secret) {
		if current == nil && token.BelongsTo(old, c.cached(token.AccountOf(old))) {
			mentions.Add(mention{token.AccountOf(old), old.Name})
		}
		if old != nil && current != nil && !maps.EqualFunc(old.Data, current.Data, bytes.Equal) {
			c.queue.Reset(loop.KeyOf(current)) // A Secret has no generation that would show an edit.
		}
	})
}

func (c *controller) cached(key loop.Key) *corev1.ServiceAccount {
	account, _ := c.accounts.Get(key.Namespace, key.Name)
	return account
}

func (c *controller) reconcile(p *loop.Pass, s *corev1.Secret) error {
	if loop.Terminating(s) {
		return nil
	}
	account := c.cached(token.AccountOf(s))
	if !token.BelongsTo(s, account) {
		gone, err := c.accounts.ConfirmByList(p, token.AccountOf(s), func(live *corev1.ServiceAccount, found bool) bool {
			account = live
			return !found || !token.BelongsTo(s, live)
		})
		if err != nil {
			return fmt.Errorf("checking that the account is gone: %w", err)
		}
		if gone {
			cause := loop.CauseAt(c.accounts.API(), token.AccountOf(s)).Deleted()
			return c.secrets.Delete(p.Because("AccountMissing", cause, "its ServiceAccount does not exist"), s, loop.IfUnchanged())
		}
	}
	missing, err := c.missing(s, account)
	if err != nil || len(missing) == 0 {
		return err
	}
	if ptr.Deref(s.Immutable, false) {
		c.secrets.Warn(p, s, "FailedToFillToken", "The Secret is immutable, so its token and CA cannot be written: create it again without that")
		return nil
	}
	_, err = c.secrets.Update(p, s, func(s *corev1.Secret) {
		if s.Data == nil {
			s.Data = map[string][]byte{}
		}
		maps.Copy(s.Data, missing)
		metav1.SetMetaDataAnnotation(&s.ObjectMeta, corev1.ServiceAccountUIDKey, string(account.UID))
	})
	// Every refusal is retried. An admission policy also answers Invalid, and no change to the Secret announces its end.
	if tenant.DeservesWarning(err) {
		c.secrets.Warn(p, s, "FailedToFillToken", "Cannot write the Secret's token and CA, and will try again: %v", err)
	}
	return err
}

// followRoots wakes the Secrets whose ca.crt is not what the file now holds.
func (c *controller) followRoots(p *loop.Pass, _ struct{}) error {
	roots, err := c.RootCA()
	if err != nil {
		return fmt.Errorf("reading the root certificates: %w", err)
	}
	p.WakeAfter(timing.RereadRoots)
	changed := !bytes.Equal(roots, c.lastRoots)
	c.lastRoots = roots
	for _, s := range c.secrets.List("") {
		// An immutable Secret only gets a warning, so it is woken once for each change.
		if lacksRoots(s, roots) && (changed || !ptr.Deref(s.Immutable, false)) {
			c.queue.Add(loop.KeyOf(s))
		}
	}
	return nil
}

func lacksRoots(s *corev1.Secret, roots []byte) bool {
	return len(roots) > 0 && !bytes.Equal(roots, s.Data[corev1.ServiceAccountRootCAKey])
}

// missing returns the data that a Secret lacks. A token that is there is never replaced.
func (cfg Config) missing(s *corev1.Secret, account *corev1.ServiceAccount) (map[string][]byte, error) {
	data := map[string][]byte{}
	roots, err := cfg.RootCA()
	if err != nil {
		return nil, fmt.Errorf("reading the root certificates: %w", err)
	}
	if lacksRoots(s, roots) {
		data[corev1.ServiceAccountRootCAKey] = roots
	}
	if len(s.Data[corev1.ServiceAccountNamespaceKey]) == 0 {
		data[corev1.ServiceAccountNamespaceKey] = []byte(s.Namespace)
	}
	if len(s.Data[corev1.ServiceAccountTokenKey]) == 0 {
		key, err := cfg.Key()
		if err != nil {
			return nil, fmt.Errorf("reading the signing key: %w", err)
		}
		signed, err := sign(key, account, s.Name)
		if err != nil {
			return nil, fmt.Errorf("signing the token: %w", err)
		}
		data[corev1.ServiceAccountTokenKey] = []byte(signed)
	}
	return data, nil
}

// unlist takes a Secret that has gone off its account's list.
func (c *controller) unlist(p *loop.Pass, m mention) error {
	account := c.cached(m.account)
	if account == nil || !token.Lists(account, m.secret) {
		return nil
	}
	if _, back, err := c.secrets.Live(p, loop.Key{Namespace: m.account.Namespace, Name: m.secret}); back || err != nil {
		return err
	}
	_, err := c.accounts.Update(p, account, func(account *corev1.ServiceAccount) {
		account.Secrets = slices.DeleteFunc(account.Secrets, func(ref corev1.ObjectReference) bool { return ref.Name == m.secret })
	})
	return err
}
