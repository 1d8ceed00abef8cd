package pemfile

import (
	"crypto/x509"
	"testing"
)

// Whatever is written into a bundle, it gives the CAs that the standard library would trust, or an error if there are none.
func FuzzBundle(f *testing.F) {
	bundle := certify(newKey(), 1) + certify(newKey(), 1)
	for _, insertion := range []string{"", "# ", "  ", "\r", "\nName: value\n", "-----BEGIN CERTIFICATE-----\n"} {
		for _, at := range []uint16{0, 27, 100, uint16(len(bundle) - 10)} {
			f.Add(insertion, at, uint16(len(bundle)))
			f.Add(insertion, at, uint16(len(bundle)*3/4))
		}
	}
	f.Fuzz(func(t *testing.T, insertion string, at, length uint16) {
		kept := bundle[:min(int(length), len(bundle))]
		split := min(int(at), len(kept))
		text := []byte(kept[:split] + insertion + kept[split:])
		got, want := x509.NewCertPool(), x509.NewCertPool()
		found := want.AppendCertsFromPEM(text)
		certificates, err := Certificates(text)
		for _, certificate := range certificates {
			got.AddCert(certificate)
		}
		if !got.Equal(want) || found != (err == nil) {
			t.Errorf("%q gives %d certificates, and the error %v", text, len(certificates), err)
		}
	})
}
