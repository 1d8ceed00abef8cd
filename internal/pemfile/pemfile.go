// Package pemfile reads keys and certificates as people save them, and follows their files as they change.
// No error of this package quotes a file's content.
package pemfile

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode/utf16"
)

// maxSize is far above any bundle, and stops a mistaken path such as /dev/zero from filling the memory.
const maxSize = 16 << 20

// Read returns a text file's content after Clean. Its errors name the path.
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
	return Clean(data), nil
}

// Clean undoes what editors do to text, PEM or not: the result is UTF-8 with LF line ends and no
// byte order mark, not even those that joining files leaves in the middle.
func Clean(data []byte) []byte {
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		data = fromUTF16(data, binary.LittleEndian)
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		data = fromUTF16(data, binary.BigEndian)
	}
	return []byte(editorMarks.Replace(string(data)))
}

var editorMarks = strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n")

func fromUTF16(data []byte, order binary.ByteOrder) []byte {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return []byte(string(utf16.Decode(units)))
}

// Certificates returns every certificate in PEM data, in order. There is at least one.
func Certificates(data []byte) ([]*x509.Certificate, error) {
	blocks, err := decode(data, "CERTIFICATE")
	if err != nil {
		return nil, err
	}
	certificates := make([]*x509.Certificate, len(blocks))
	for i, block := range blocks {
		if certificates[i], err = x509.ParseCertificate(block.Bytes); err != nil {
			return nil, fmt.Errorf("certificate %d: %w", i+1, err)
		}
	}
	return certificates, nil
}

// PrivateKey returns the first private key in PEM data, be it PKCS#1, PKCS#8 or SEC 1 (EC).
func PrivateKey(data []byte) (crypto.Signer, error) {
	blocks, err := decode(data, "PRIVATE KEY")
	if err != nil {
		return nil, err
	}
	block := blocks[0]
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

var (
	opening = regexp.MustCompile(`-----BEGIN ([A-Z0-9 ]+)-----`)
	indent  = regexp.MustCompile(`(?m)^[ \t]+`)
)

// decode returns the blocks whose label ends in kind. Where pem.Decode would pass over a damaged block,
// this fails, so that a half-written bundle is never taken for a shorter one.
func decode(data []byte, kind string) ([]*pem.Block, error) {
	data = indent.ReplaceAll(Clean(data), nil)
	var blocks []*pem.Block
	var others []string
	openings := opening.FindAllSubmatchIndex(data, -1)
	for i, at := range openings {
		label, end := string(data[at[2]:at[3]]), len(data)
		if !strings.HasSuffix(label, kind) {
			others = append(others, label)
			continue
		}
		if i+1 < len(openings) {
			end = openings[i+1][0]
		}
		block, _ := pem.Decode(data[at[0]:end])
		if block == nil {
			return nil, fmt.Errorf("PEM block %d (%s) is damaged or cut short", i+1, label)
		}
		blocks = append(blocks, block)
	}
	switch {
	case len(blocks) > 0:
		return blocks, nil
	case len(others) > 0:
		return nil, fmt.Errorf("found %s where a %s is needed", others[0], kind)
	case len(bytes.TrimSpace(data)) == 0:
		return nil, fmt.Errorf("it is empty, and a %s is needed", kind)
	}
	return nil, fmt.Errorf("no %s in PEM form (convert DER with openssl)", kind)
}
