package identity

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/client-go/util/keyutil"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func keyFile(t *testing.T, key crypto.PrivateKey) string {
	path := filepath.Join(t.TempDir(), "sa.key")
	if err := os.WriteFile(path, lab.OK(keyutil.MarshalPrivateKeyToPEM(key))(t), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTokenSecretThatGoesLeavesItsAccountsList(t *testing.T) {
	s := scene.Shared(t)
	s.Create("sa/robot", "secrets: [{name: key}, {name: other}]")
	s.AddTokenSecret("key", "robot", "")
	s.SecretValue("key", "token")
	s.Delete("secret/key")
	s.Await("sa/robot", "{.secrets[*].name}", "other")
}

func TestTokenSecretThatIsImmutableGetsAWarning(t *testing.T) {
	lab.BeyondUpstream(t)
	s := scene.Shared(t)
	s.Create("sa/robot", "")
	s.AddTokenSecret("frozen", "robot", "immutable: true")
	s.AwaitEvent("frozen", "FailedToFillToken")
}

func TestTokenSecretIsFilledWithAWorkingToken(t *testing.T) {
	s := scene.Shared(t)
	s.Create("sa/robot", "")
	s.AddTokenSecret("key", "robot", "stringData: {note: kept}")
	s.AwaitAuthenticates("key", "robot")
	b64 := base64.StdEncoding.EncodeToString
	s.Await("secret/key", `{.data.ca\.crt} {.data.namespace} {.data.note} `+scene.Annotation("kubernetes.io/service-account.uid"),
		b64(s.CA.CertPEM)+" "+b64([]byte(s.NS))+" "+b64([]byte("kept"))+" "+s.Read("sa/robot", scene.UID))
	// No account gets a Secret that nobody asked for.
	s.AwaitEach("secret", "", "{.metadata.name}", "key")
	s.Expect("sa/robot", "{.secrets}", "")
}

func TestTokenSecretKeepsItsTokenWhileItsCAIsRepaired(t *testing.T) {
	s := scene.Shared(t)
	s.Create("sa/robot", "")
	s.AddTokenSecret("key", "robot", "")
	s.AwaitAuthenticates("key", "robot")
	const fields = `{.data.token} {.data.ca\.crt}`
	before := s.Read("secret/key", fields)
	s.Patch("secret/key", "stringData: {ca.crt: outdated}")
	s.Await("secret/key", fields, before)
	s.Patch("secret/key", "data: {token: null}")
	s.AwaitAuthenticates("key", "robot")
}

func TestTokenSecretGoesWithItsAccount(t *testing.T) {
	s := scene.Shared(t)
	for _, name := range []string{"leaving", "staying"} {
		s.Create("sa/"+name, "")
		s.AddTokenSecret(name, name, "")
		s.SecretValue(name, "token")
	}
	s.Create("secret/opaque", "metadata: {annotations: {kubernetes.io/service-account.name: leaving}}")
	s.AddTokenSecret("unclaimed", "nobody", "")
	s.Delete("sa/leaving")
	s.AwaitEach("secret", "", "{.metadata.name}", "staying", "opaque")
	s.Keep("secret/opaque", "{.data}", "")
}

func TestTokenSecretCanBeSignedWithAnRSAKey(t *testing.T) {
	key := keyFile(t, lab.OK(rsa.GenerateKey(rand.Reader, 2048))(t))
	s := scene.PrivateWithNode(t, "--service-account-key-file="+key)
	s.Manage(t, "--service-account-private-key-file="+key)
	s.Create("sa/robot", "")
	s.AddTokenSecret("key", "robot", "")
	s.AwaitAuthenticates("key", "robot")
}
