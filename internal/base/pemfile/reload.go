package pemfile

import (
	"crypto"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/klog/v2"
)

// A Pair is a certificate and its key, as their files last agreed.
type Pair struct{ files followed[*tls.Certificate] }

// NewPair reads a certificate file, which may be a bundle, and a key file, which may be the same file.
func NewPair(certFile, keyFile string) (*Pair, error) {
	pair := &Pair{}
	err := pair.files.follow([]string{certFile, keyFile}, func(contents [][]byte) (*tls.Certificate, error) {
		certificates, err := certificatesIn(certFile, contents[0])
		if err != nil {
			return nil, err
		}
		key, err := PrivateKey(contents[1])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", keyFile, err)
		}
		matched := match(certificates, key)
		if matched == nil {
			return nil, fmt.Errorf("no certificate in %s matches the key in %s", certFile, keyFile)
		}
		return matched, nil
	})
	if err != nil {
		return nil, err
	}
	return pair, nil
}

// ParsePair is [NewPair] for text that is in no file.
func ParsePair(certText, keyText []byte) (*tls.Certificate, error) {
	certificates, err := Certificates(Text(certText))
	if err != nil {
		return nil, fmt.Errorf("the certificate: %w", err)
	}
	key, err := PrivateKey(Text(keyText))
	if err != nil {
		return nil, fmt.Errorf("the key: %w", err)
	}
	matched := match(certificates, key)
	if matched == nil {
		return nil, errors.New("no certificate matches the key")
	}
	return matched, nil
}

// Current rereads the files and returns the last good pair, which the caller must not change.
// Its Leaf is set, and its PrivateKey is a crypto.Signer.
func (p *Pair) Current() *tls.Certificate {
	// A certificate and its key are replaced one after the other, and the old pair bridges the gap.
	pair, _ := p.files.current("Keeping the last certificate and key that agreed")
	return pair
}

// match puts the key's certificate first, and the rest of the bundle after it as its chain.
// Of a certificate and its renewal, it takes the one that lasts longer.
func match(bundle []*x509.Certificate, key crypto.Signer) *tls.Certificate {
	public, ok := key.Public().(interface{ Equal(crypto.PublicKey) bool })
	var leaf *x509.Certificate
	var chain [][]byte
	for _, certificate := range bundle {
		if !ok || !public.Equal(certificate.PublicKey) {
			chain = append(chain, certificate.Raw)
		} else if leaf == nil || certificate.NotAfter.After(leaf.NotAfter) {
			leaf = certificate
		}
	}
	if leaf == nil {
		return nil
	}
	return &tls.Certificate{Certificate: slices.Insert(chain, 0, leaf.Raw), PrivateKey: key, Leaf: leaf}
}

// A Bundle is the CAs that a file holds now.
type Bundle struct{ file followed[[]*x509.Certificate] }

// NewBundle reads a file of one or more certificates.
func NewBundle(path string) (*Bundle, error) {
	bundle := &Bundle{}
	err := bundle.file.follow([]string{path}, func(contents [][]byte) ([]*x509.Certificate, error) {
		return certificatesIn(path, contents[0])
	})
	if err != nil {
		return nil, err
	}
	return bundle, nil
}

// Current rereads the file and returns its certificates, which the caller must not change.
// While the file gives none, there are none: to empty or delete it is how the last CA is withdrawn.
func (b *Bundle) Current() []*x509.Certificate {
	certificates, fresh := b.file.current("Trusting no CA of this file until it is mended")
	if !fresh {
		return nil
	}
	return certificates
}

// certificatesIn is called once for each content of a file, so it can log what it leaves out.
func certificatesIn(path string, text []byte) ([]*x509.Certificate, error) {
	certificates, err := Certificates(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if warning := Omissions(text, certificates); warning != "" {
		klog.Background().Info("Warning: "+warning, "file", path)
	}
	return certificates, nil
}

// followed is a value parsed from files. It compares their content at each use: that costs less than
// the signature which follows, and unlike times and inotify it misses no kind of replacement.
type followed[T any] struct {
	paths []string
	parse func(contents [][]byte) (T, error)

	mu        sync.Mutex
	good      T
	parsed    [][sha256.Size]byte // of the contents that were parsed last
	fault     error               // what was wrong with those contents
	complaint string              // the last error logged, so that each is logged once
}

func (f *followed[T]) follow(paths []string, parse func([][]byte) (T, error)) error {
	f.paths, f.parse = paths, parse
	return f.reload()
}

// current returns the last good value, and whether the files still give it. If they do not, it logs the cause with the consequence.
func (f *followed[T]) current(consequence string) (value T, fresh bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	err := f.reload()
	if err == nil {
		f.complaint = ""
	} else if err.Error() != f.complaint {
		f.complaint = err.Error()
		klog.Background().Error(err, consequence, "files", f.paths)
	}
	return f.good, err == nil
}

func (f *followed[T]) reload() error {
	var contents [][]byte
	var sums [][sha256.Size]byte
	for _, path := range f.paths {
		data, err := Read(path)
		if err != nil {
			return err
		}
		contents, sums = append(contents, data), append(sums, sha256.Sum256(data))
	}
	if slices.Equal(sums, f.parsed) {
		return f.fault
	}
	value, err := f.parse(contents)
	f.parsed, f.fault = sums, err
	if err == nil {
		f.good = value
	}
	return err
}
