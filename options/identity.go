package options

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/rsa"
	"errors"
	"fmt"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/minikcm/minikcm/internal/base/pemfile"
)

type identityFlags struct{ rootCAFile, keyFile string }

func (f *Flags) identityRows() []row {
	i := &f.identity
	return []row{
		{"root-ca-file", "", path.into(&i.rootCAFile), "CAs by which pods know the API server; without it, the kubeconfig's"},
		{"service-account-private-key-file", "", path.into(&i.keyFile), "RSA or ECDSA key that signs the tokens in Secrets"},
		{"legacy-service-account-token-clean-up-period", "8760h", period.into(&f.loops.LegacyToken.Period).of(legacyTokenLoop),
			"How long a generated token Secret may lie unused"},
	}
}

func (f *Flags) resolveIdentity(cfg *Config) error {
	rootCAFile, keyFile := f.identity.rootCAFile, f.identity.keyFile
	switch {
	case f.keys.token != nil && keyFile != "":
		return errors.New("--service-account-private-key-file: the key is given as bytes too")
	case f.keys.roots != nil && rootCAFile != "":
		return errors.New("--root-ca-file: the root CA is given as bytes too")
	}
	if f.keys.token != nil {
		f.loops.TokenSecret.Key = func() (crypto.Signer, error) { return f.keys.token, nil }
	}
	if keyFile != "" && f.runs(tokenLoop) {
		f.loops.TokenSecret.Key = func() (crypto.Signer, error) {
			return readPEM("service-account-private-key-file", keyFile, tokenKey)
		}
		if _, err := f.loops.TokenSecret.Key(); err != nil {
			return err
		}
	}
	read := func() (roots, error) {
		switch {
		case f.keys.roots != nil:
			return *f.keys.roots, nil
		case rootCAFile != "":
			return readPEM("root-ca-file", rootCAFile, publishable)
		default:
			return clientRoots(cfg.REST)
		}
	}
	f.loops.RootCA.Bundle = func() ([]byte, error) {
		current, err := read()
		return current.pem, err
	}
	f.loops.TokenSecret.RootCA = f.loops.RootCA.Bundle
	if !f.runs(rootCALoop) && f.loops.TokenSecret.Key == nil {
		return nil
	}
	current, err := read()
	switch {
	case current.omissions == "":
	case f.keys.roots != nil:
		cfg.warn("The root CA bundle: %s", current.omissions)
	default:
		cfg.warn("The root CA bundle of %s: %s", cmp.Or(rootCAFile, "--kubeconfig"), current.omissions)
	}
	return err
}

func tokenKey(data []byte) (crypto.Signer, error) {
	key, err := pemfile.PrivateKey(data)
	if err != nil {
		return nil, err
	}
	switch key.(type) {
	case *rsa.PrivateKey, *ecdsa.PrivateKey:
		return key, nil
	}
	return nil, errors.New("the API server accepts only tokens signed with an RSA or ECDSA key")
}

// roots is a bundle as pods get it.
type roots struct {
	pem       []byte
	omissions string // a warning about the certificates that were left out, if any
}

// clientRoots returns the CAs that the manager itself trusts, which may be none.
func clientRoots(read func() (*rest.Config, error)) (roots, error) {
	config, err := read()
	switch {
	case err != nil:
		return roots{}, err
	case len(config.CAData) > 0:
		embedded, err := publishable(config.CAData)
		if err != nil {
			return roots{}, fmt.Errorf("--kubeconfig: certificate-authority-data: %w", err)
		}
		return embedded, nil
	case config.CAFile != "":
		return readPEM("kubeconfig", config.CAFile, publishable)
	}
	return roots{}, nil
}

// publishable keeps only the certificates, because every pod gets the result and the file may also hold the CA's key.
// It keeps only those that Go can parse, because one other makes client-go in a pod reject the whole bundle.
func publishable(text []byte) (roots, error) {
	certificates, err := pemfile.Certificates(text)
	if err != nil {
		return roots{}, err
	}
	encoded, err := cert.EncodeCertificates(certificates...)
	return roots{pem: encoded, omissions: pemfile.Omissions(text, certificates)}, err
}
