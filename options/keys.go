package options

import (
	"crypto"
	"crypto/tls"
	"fmt"
	"slices"
	"strings"

	"github.com/minikcm/minikcm/internal/base/pemfile"
)

// keysInMemory are what a program that embeds the loops gives in place of files. Each is nil unless it was given.
type keysInMemory struct {
	roots   *roots
	token   crypto.Signer
	signers map[string]func() *tls.Certificate
}

// UseRootCA takes PEM text in place of --root-ca-file.
func (f *Flags) UseRootCA(bundle []byte) error {
	parsed, err := publishable(pemfile.Text(bundle))
	if err != nil {
		return fmt.Errorf("the root CA: %w", err)
	}
	f.keys.roots = &parsed
	return nil
}

// UseServiceAccountKey takes PEM text in place of --service-account-private-key-file.
func (f *Flags) UseServiceAccountKey(key []byte) error {
	parsed, err := tokenKey(pemfile.Text(key))
	if err != nil {
		return fmt.Errorf("the service account key: %w", err)
	}
	f.keys.token = parsed
	return nil
}

// UseSigningCA takes PEM text in place of the --cluster-signing-* flags, for the named signers or else for all.
func (f *Flags) UseSigningCA(certificate, key []byte, signerNames ...string) error {
	pair, err := pemfile.ParsePair(certificate, key)
	if err == nil {
		err = checkAuthority(pair)
	}
	if err != nil {
		return fmt.Errorf("the signing CA: %w", err)
	}
	var builtIn []string
	for _, signer := range signers {
		builtIn = append(builtIn, signer.name)
	}
	if len(signerNames) == 0 {
		signerNames = builtIn
	}
	if f.keys.signers == nil {
		f.keys.signers = map[string]func() *tls.Certificate{}
	}
	for _, name := range signerNames {
		switch {
		case !slices.Contains(builtIn, name):
			return fmt.Errorf("the signing CA: the signer %q is not one of %s", name, strings.Join(builtIn, ", "))
		case f.keys.signers[name] != nil:
			return fmt.Errorf("the signer %s is given two CAs", name)
		}
		f.keys.signers[name] = func() *tls.Certificate { return pair }
	}
	return nil
}
