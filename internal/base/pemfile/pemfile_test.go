package pemfile

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"math/big"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf16"
)

func ok[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func encode(label string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
}

func newKey() *ecdsa.PrivateKey { return ok(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func pkcs8(key crypto.Signer) string {
	return encode("PRIVATE KEY", ok(x509.MarshalPKCS8PrivateKey(key)))
}

func certify(key crypto.Signer, years int) string {
	template := &x509.Certificate{NotAfter: time.Now().AddDate(years, 0, 0)}
	return encode("CERTIFICATE", ok(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)))
}

func write(path, content string) string {
	ok(0, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func inUTF16(order binary.AppendByteOrder) func(string) string {
	return func(s string) string {
		var data []byte
		for _, unit := range utf16.Encode([]rune("\ufeff" + s)) {
			data = order.AppendUint16(data, unit)
		}
		return string(data)
	}
}

func TestPairsAsPeopleSaveThem(t *testing.T) {
	rsaKey, ecKey, edKey := ok(rsa.GenerateKey(rand.Reader, 2048)), newKey(), ed25519.NewKeyFromSeed(make([]byte, 32))
	sec1 := encode("EC PRIVATE KEY", ok(x509.MarshalECPrivateKey(ecKey)))
	keys := map[string]struct{ certificate, key string }{
		"PKCS#1":                  {certify(rsaKey, 1), encode("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(rsaKey))},
		"PKCS#8":                  {certify(rsaKey, 1), pkcs8(rsaKey)},
		"EC":                      {certify(ecKey, 1), sec1},
		"EC after its parameters": {certify(ecKey, 1), encode("EC PARAMETERS", []byte{6, 0}) + sec1},
		"Ed25519":                 {certify(edKey, 1), pkcs8(edKey)},
	}
	for habit, save := range map[string]func(string) string{
		"plain":            func(s string) string { return s },
		"CRLF":             func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"BOM":              func(s string) string { return "\ufeff" + s },
		"UTF-16 LE":        inUTF16(binary.LittleEndian),
		"UTF-16 BE":        inUTF16(binary.BigEndian),
		"text around":      func(s string) string { return "Bag Attributes\n    localKeyID: 01\n" + s + "the end" },
		"trailing spaces":  func(s string) string { return strings.ReplaceAll(s, "\n", " \n") },
		"no final newline": strings.TrimSpace,
	} {
		for kind, files := range keys {
			dir := t.TempDir()
			pair, err := NewPair(write(filepath.Join(dir, "crt"), save(files.certificate)), write(filepath.Join(dir, "key"), save(files.key)))
			if err != nil {
				t.Errorf("%s, %s: %v", kind, habit, err)
			} else if encode("CERTIFICATE", pair.Current().Leaf.Raw) != files.certificate {
				t.Errorf("%s, %s: another certificate came back", kind, habit)
			}
		}
	}
}

func prefixLines(prefix, text string) string {
	return regexp.MustCompile(`(?m)^.`).ReplaceAllString(text, prefix+"$0")
}

// withNegativeSerial sets the sign bit afterwards, since Go refuses to make such a certificate.
func withNegativeSerial(key crypto.Signer) string {
	template := &x509.Certificate{SerialNumber: big.NewInt(0x70abcdef)}
	der := ok(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	return encode("CERTIFICATE", bytes.Replace(der, []byte{0x70, 0xab, 0xcd, 0xef}, []byte{0xf0, 0xab, 0xcd, 0xef}, 1))
}

func TestWhatABundleTrusts(t *testing.T) {
	one, two := certify(newKey(), 1), certify(newKey(), 1)
	for name, row := range map[string]struct {
		bundle, want string
		warns        bool
	}{
		"each with a BOM":          {"\ufeff" + one + "\ufeff" + two, one + two, false},
		"a key between":            {one + pkcs8(newKey()) + two, one + two, false},
		"commented out":            {one + prefixLines("# ", two), one, true},
		"commented out, no space":  {prefixLines("#", one) + two, two, true},
		"only BEGIN commented out": {"# " + one + two, two, true},
		"indented":                 {one + prefixLines("\t", two), one, true},
		"cut short":                {one + two[:100], one, true},
		"a negative serial":        {withNegativeSerial(newKey()) + two, two, true},
		"OpenSSL's trusted form":   {strings.ReplaceAll(one, " CERT", " TRUSTED CERT") + two, two, true},
	} {
		text := Text([]byte(row.bundle))
		certificates := ok(Certificates(text))
		if warning := Omissions(text, certificates); joined(certificates) != row.want || (warning != "") != row.warns {
			t.Errorf("%s: got %d certificates, and the warning %q", name, len(certificates), warning)
		}
	}
}

func joined(certificates []*x509.Certificate) (text string) {
	for _, certificate := range certificates {
		text += encode("CERTIFICATE", certificate.Raw)
	}
	return text
}

func TestRefusalsNameTheCauseAndNotTheKey(t *testing.T) {
	signer := newKey()
	certificate, key := certify(signer, 1), pkcs8(signer)
	for _, row := range []struct{ certificate, key, want string }{
		{"", key, "empty"},
		{"\x30\x82\x01", key, "DER"},
		{key, certificate, "found \"PRIVATE KEY\" where a CERTIFICATE is needed"},
		{certificate, encode("PUBLIC KEY", []byte{1}), "found \"PUBLIC KEY\" where a PRIVATE KEY is needed"},
		{certificate[:100], key, "cut short"},
		{prefixLines("# ", certificate), key, "commented out"},
		{prefixLines("  ", certificate), key, "indented"},
		{strings.ReplaceAll(certificate, "\n", "\r"), key, "end in LF or CRLF"},
		{withNegativeSerial(signer), key, "negative serial"},
		{certificate, prefixLines("# ", key), "PRIVATE KEY is commented out"},
		{encode("CERTIFICATE", []byte{1}), key, "no certificate that can be used"},
		{certificate, key[:100], "damaged"},
		{certificate, encode("ENCRYPTED PRIVATE KEY", []byte{1}), "encrypted"},
		{certificate, strings.Replace(key, "\n", "\nProc-Type: 4,ENCRYPTED\n\n", 1), "encrypted"},
		{certificate, encode("OPENSSH PRIVATE KEY", []byte{1}), "no signing key"},
		{certify(newKey(), 1), key, "matches the key"},
		{strings.Repeat(" ", maxSize+1), key, "larger than"},
	} {
		dir := t.TempDir()
		_, err := NewPair(write(filepath.Join(dir, "crt"), row.certificate), write(filepath.Join(dir, "key"), row.key))
		if err == nil || !strings.Contains(err.Error(), row.want) || !strings.Contains(err.Error(), dir) || strings.Contains(err.Error(), key[30:50]) {
			t.Errorf("got %v, want the path and %q", err, row.want)
		}
	}
}

func TestPairFollowsARotation(t *testing.T) {
	oldKey, nextKey := newKey(), newKey()
	old, next, renewed := certify(oldKey, 1), certify(nextKey, 1), certify(nextKey, 2)
	certFile, keyFile := write(filepath.Join(t.TempDir(), "crt"), old), write(filepath.Join(t.TempDir(), "key"), pkcs8(oldKey))
	pair := ok(NewPair(certFile, keyFile))
	for _, step := range []struct{ name, file, content, want string }{
		{"the certificate comes before its key", certFile, next, old},
		{"both are in a bundle", certFile, next + old, old},
		{"the key is half written", keyFile, pkcs8(nextKey)[:80], old},
		{"the key is whole", keyFile, pkcs8(nextKey), next},
		{"the certificate is renewed", certFile, next + renewed + old, renewed},
		{"the file is emptied", certFile, "", renewed},
	} {
		write(step.file, step.content)
		got := pair.Current()
		if encode("CERTIFICATE", got.Certificate[0]) != step.want || encode("CERTIFICATE", got.Leaf.Raw) != step.want {
			t.Errorf("%s: the wrong certificate is first", step.name)
		}
	}
}

func TestAWithdrawnCAIsNotKept(t *testing.T) {
	one, two := certify(newKey(), 1), certify(newKey(), 1)
	path := write(filepath.Join(t.TempDir(), "crt"), one)
	bundle := ok(NewBundle(path))
	for _, step := range []struct{ name, content, want string }{
		{"one is added", one + two, one + two},
		{"one is commented out", prefixLines("# ", one) + two, two},
		{"all are commented out", prefixLines("# ", one+two), ""},
		{"nothing changes", prefixLines("# ", one+two), ""},
		{"one is back", two, two},
		{"the file is emptied", "", ""},
		{"the other is back", one, one},
	} {
		write(path, step.content)
		if got := bundle.Current(); joined(got) != step.want {
			t.Errorf("%s: got %d certificates, or the wrong ones", step.name, len(got))
		}
	}
	ok(0, os.Remove(path))
	if got := bundle.Current(); len(got) != 0 {
		t.Errorf("%d certificates after the file went", len(got))
	}
}
