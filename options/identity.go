package options

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/rsa"
	"errors"
	"fmt"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/minikcm/minikcm/internal/pemfile"
)

type identityFlags struct{ rootCAFile, keyFile string }

func (f *Flags) identityRows() []row {
	i := &f.identity
	return []row{
		{"root-ca-file", "", path.into(&i.rootCAFile), "CAs by which pods know the API server; without it, the kubeconfig's"},
		{"service-account-private-key-file", "", path.into(&i.keyFile), "RSA or ECDSA key that signs the tokens in Secrets"},
		{"legacy-service-account-token-clean-up-period", "8760h", period.into(&f.loops.LegacyToken.Period), "How long a generated token Secret may lie unused"},
	}
}

func (f *Flags) resolveIdentity(cfg *Config) error {
	rootCAFile, keyFile := f.identity.rootCAFile, f.identity.keyFile
	if keyFile != "" {
		f.loops.TokenSecret.Key = func() (crypto.Signer, error) {
			return readPEM("service-account-private-key-file", keyFile, tokenKey)
		}
		if _, err := f.loops.TokenSecret.Key(); err != nil {
			return err
		}
	}
	f.loops.RootCA.Bundle = func() ([]byte, error) {
		if rootCAFile == "" {
			return clientRoots(cfg.REST)
		}
		return readPEM("root-ca-file", rootCAFile, publishable)
	}
	f.loops.TokenSecret.RootCA = f.loops.RootCA.Bundle
	_, err := f.loops.RootCA.Bundle()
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

// clientRoots returns the CAs that the manager itself trusts, which may be none.
func clientRoots(read func() (*rest.Config, error)) ([]byte, error) {
	config, err := read()
	switch {
	case err != nil:
		return nil, err
	case len(config.CAData) > 0:
		roots, err := publishable(config.CAData)
		if err != nil {
			return nil, fmt.Errorf("--kubeconfig: certificate-authority-data: %w", err)
		}
		return roots, nil
	case config.CAFile != "":
		return readPEM("kubeconfig", config.CAFile, publishable)
	}
	return nil, nil
}

// publishable keeps only the certificates, because every pod gets the result and the file may also hold the CA's key.
func publishable(data []byte) ([]byte, error) {
	certificates, err := pemfile.Certificates(data)
	if err != nil {
		return nil, err
	}
	return cert.EncodeCertificates(certificates...)
}
