// Package pemfile reads keys and certificates with encoding/pem, and follows their files as they change.
// No error of this package quotes a file's content.
package pemfile

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// maxSize is far above any bundle, and stops a mistaken path such as /dev/zero from filling the memory.
const maxSize = 16 << 20

// Read returns a file's content after Text. Its errors name the path.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxSize {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxSize>>20)
	}
	return Text(data), nil
}

// byteOrderMarks are removed everywhere, because joining two files with cat leaves one in the middle.
var byteOrderMarks = runes.Predicate(func(r rune) bool { return r == '\ufeff' })

// Text returns UTF-8 or UTF-16 text as UTF-8 without byte order marks.
func Text(data []byte) []byte {
	// These transformers replace what they cannot decode, so there is no error.
	text, _, _ := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), runes.Remove(byteOrderMarks)), data)
	return text
}

// Certificates returns the certificates in PEM text, in order. There is at least one. They are those that
// [x509.CertPool.AppendCertsFromPEM] would trust, so one block that Go cannot use does not cost the others.
func Certificates(text []byte) ([]*x509.Certificate, error) {
	var certificates []*x509.Certificate
	var unusable error
	for _, block := range decode(text) {
		if block.Type != "CERTIFICATE" || len(block.Headers) > 0 {
			continue
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			unusable = fmt.Errorf("it holds no certificate that can be used: %w", err)
			continue
		}
		certificates = append(certificates, certificate)
	}
	switch {
	case len(certificates) > 0:
		return certificates, nil
	case unusable != nil:
		return nil, unusable
	}
	return nil, missing("CERTIFICATE", text)
}

// Omissions returns a warning if text seems to hold more certificates than were read from it, and otherwise "".
func Omissions(text []byte, read []*x509.Certificate) string {
	apparent := bytes.Count(text, []byte("BEGIN CERTIFICATE-")) + bytes.Count(text, []byte("BEGIN TRUSTED CERTIFICATE-"))
	if apparent <= len(read) {
		return ""
	}
	return fmt.Sprintf("only %d of its %d certificates are used. The others are commented out, do not begin at the start of a line, "+
		"are damaged, or have a form that Go does not read, such as a negative serial number or TRUSTED CERTIFICATE", len(read), apparent)
}

// PrivateKey returns the first private key in PEM text, be it PKCS#1, PKCS#8 or SEC 1 (EC).
func PrivateKey(text []byte) (crypto.Signer, error) {
	for _, block := range decode(text) {
		if strings.HasSuffix(block.Type, "PRIVATE KEY") {
			return parseKey(block)
		}
	}
	return nil, missing("PRIVATE KEY", text)
}

func parseKey(block *pem.Block) (crypto.Signer, error) {
	if strings.Contains(block.Type+block.Headers["Proc-Type"], "ENCRYPTED") {
		return nil, errors.New("the private key is encrypted: remove its passphrase with openssl pkey")
	}
	// Tools disagree about labels, so the content decides.
	if key, err := x509.ParsePKCS1PrivateKey(block.Bytes); err == nil {
		return key, nil
	}
	if key, err := x509.ParseECPrivateKey(block.Bytes); err == nil {
		return key, nil
	}
	key, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
	if signer, ok := key.(crypto.Signer); ok {
		return signer, nil
	}
	return nil, fmt.Errorf("the %s block holds no signing key in PKCS#1, PKCS#8 or EC form", block.Type)
}

func decode(text []byte) (blocks []*pem.Block) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	return blocks
}

// missing says why text gave no block with the wanted label.
func missing(label string, text []byte) error {
	switch blocks := decode(text); {
	case len(bytes.TrimSpace(text)) == 0:
		return fmt.Errorf("it is empty, and a %s is needed", label)
	case bytes.Count(text, []byte("-----BEGIN")) > len(blocks):
		return fmt.Errorf("its %s is commented out, indented, damaged or cut short: "+
			"the BEGIN and END lines of a PEM block must stand alone, at the start of lines that end in LF or CRLF", label)
	case len(blocks) > 0:
		return fmt.Errorf("found %.40q where a %s is needed", blocks[0].Type, label)
	}
	return fmt.Errorf("it holds no %s in PEM form: convert DER with openssl, and save text as UTF-8", label)
}
