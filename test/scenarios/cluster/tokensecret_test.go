package cluster

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

func TestIdentityTokenSecretIsFilledWithAWorkingToken(t *testing.T) {
	s := shared(t)
	s.create("sa/robot", "")
	s.tokenSecret("key", "robot", "stringData: {note: kept}")
	s.authenticates("key", "robot")
	b64 := base64.StdEncoding.EncodeToString
	s.await("secret/key", `{.data.ca\.crt} {.data.namespace} {.data.note} `+annotation("kubernetes.io/service-account.uid"),
		b64(s.CA.CertPEM)+" "+b64([]byte(s.ns))+" "+b64([]byte("kept"))+" "+s.read("sa/robot", uid))
	// No account gets a Secret that nobody asked for.
	s.awaitEach("secret", "", "{.metadata.name}", "key")
	s.expect("sa/robot", "{.secrets}", "")
}

func TestIdentityTokenSecretKeepsItsTokenWhileItsCAIsRepaired(t *testing.T) {
	s := shared(t)
	s.create("sa/robot", "")
	s.tokenSecret("key", "robot", "")
	s.authenticates("key", "robot")
	const fields = `{.data.token} {.data.ca\.crt}`
	before := s.read("secret/key", fields)
	s.patch("secret/key", "stringData: {ca.crt: outdated}")
	s.await("secret/key", fields, before)
	s.patch("secret/key", "data: {token: null}")
	s.authenticates("key", "robot")
}

func TestIdentityTokenSecretGoesWithItsAccount(t *testing.T) {
	s := shared(t)
	for _, name := range []string{"leaving", "staying"} {
		s.create("sa/"+name, "")
		s.tokenSecret(name, name, "")
		s.secretValue(name, "token")
	}
	s.create("secret/opaque", "metadata: {annotations: {kubernetes.io/service-account.name: leaving}}")
	s.tokenSecret("unclaimed", "nobody", "")
	s.remove("sa/leaving")
	s.awaitEach("secret", "", "{.metadata.name}", "staying", "opaque")
	s.keep("secret/opaque", "{.data}", "")
}

func TestIdentityTokenSecretCanBeSignedWithAnRSAKey(t *testing.T) {
	key := keyFile(t, lab.OK(rsa.GenerateKey(rand.Reader, 2048))(t))
	s := private(t, "--service-account-key-file="+key)
	s.Manage(t, "--service-account-private-key-file="+key)
	s.create("sa/robot", "")
	s.tokenSecret("key", "robot", "")
	s.authenticates("key", "robot")
}
