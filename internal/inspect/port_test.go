package inspect

import (
	"crypto/tls"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
)

// port is a server that answers with the credentials that it was shown.
func port(t *testing.T, handler http.Handler) (url, caFile string) {
	server := httptest.NewUnstartedServer(handler)
	server.TLS, server.Config.ErrorLog = &tls.Config{ClientAuth: tls.RequestClientCert}, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL, save(t, "\ufeff"+string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
}

var echo = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	shown := r.Header.Get("Authorization")
	if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
		shown += "certificate"
	}
	_, _ = io.WriteString(w, shown)
})

func save(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestOnlyAVerifiedPortGetsACredentialThatCanBeReplayed(t *testing.T) {
	url, caFile := port(t, echo)
	crt, key, err := cert.GenerateSelfSignedCertKey("me", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	const version = "client.authentication.k8s.io/v1"
	plugin := &clientcmdapi.ExecConfig{
		APIVersion: version, InteractiveMode: clientcmdapi.NeverExecInteractiveMode, Command: "echo",
		Args: []string{`{"apiVersion": "` + version + `", "kind": "ExecCredential", "status": {"token": "secret"}}`},
	}
	for name, row := range map[string]struct {
		config               rest.Config
		verified, unverified string
	}{
		"a token":        {rest.Config{BearerToken: "secret"}, "Bearer secret", ""},
		"a token file":   {rest.Config{BearerTokenFile: save(t, "secret")}, "Bearer secret", ""},
		"a password":     {rest.Config{Username: "me", Password: "secret"}, "Basic bWU6c2VjcmV0", ""},
		"an exec plugin": {rest.Config{ExecProvider: plugin}, "Bearer secret", ""},
		"a token for a cluster that is itself not verified": {
			rest.Config{BearerToken: "secret", TLSClientConfig: rest.TLSClientConfig{Insecure: true}}, "Bearer secret", "",
		},
		"a token and a certificate": {
			rest.Config{BearerToken: "secret", TLSClientConfig: rest.TLSClientConfig{CertData: crt, KeyData: key}},
			"Bearer secretcertificate", "certificate",
		},
	} {
		cluster := &Cluster{Config: &row.config}
		if got, err := cluster.scrape(t.Context(), Port{Address: url, CAFile: caFile}); err != nil || string(got) != row.verified {
			t.Errorf("%s, verified: the port got %q: %v", name, got, err)
		}
		if got, err := cluster.scrape(t.Context(), Port{Address: url, Insecure: true}); err != nil || string(got) != row.unverified {
			t.Errorf("%s, unverified: the port got %q: %v", name, got, err)
		}
		if got, err := cluster.scrape(t.Context(), Port{Address: url}); err == nil || !strings.Contains(err.Error(), "--manager-ca-file") {
			t.Errorf("%s, with no flag: the port got %q: %v", name, got, err)
		}
	}
}

func TestATokenReachesNoPlainPort(t *testing.T) {
	plain := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the plain port was asked") }))
	defer plain.Close()
	url, caFile := port(t, http.RedirectHandler(plain.URL, http.StatusTemporaryRedirect))
	cluster := &Cluster{Config: &rest.Config{BearerToken: "secret"}}
	for to, want := range map[Port]string{
		{Address: plain.URL}:                               "must be an https URL",
		{Address: url, CAFile: caFile}:                     "307",
		{Address: url, CAFile: save(t, "")}:                "it is empty",
		{Address: url, CAFile: caFile, Insecure: true}:     "exclude each other",
		{Address: "me:secret@127.0.0.1:1", Insecure: true}: "without a user or password",
	} {
		if _, err := cluster.scrape(t.Context(), to); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got the error %v, want %q", to, err, want)
		}
	}
}
