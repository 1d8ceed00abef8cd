package process

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/lab"
)

// caller is a client of a manager's own port. The zero value is anonymous and trusts any server.
type caller struct {
	token   string
	cert    *tls.Certificate
	headers map[string]string
	trusts  *lab.CA
}

func certified(t *testing.T, ca *lab.CA, user string, groups ...string) caller {
	cert := lab.OK(tls.X509KeyPair(ca.Issue(user, groups...)))(t)
	return caller{cert: &cert}
}

// get returns the status and body, or 0 and the error if there was no answer.
func (who caller) get(url string) (int, string) {
	config := &tls.Config{InsecureSkipVerify: who.trusts == nil, RootCAs: x509.NewCertPool()}
	if who.trusts != nil {
		config.RootCAs.AddCert(who.trusts.Cert)
	}
	if who.cert != nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return who.cert, nil }
	}
	req, _ := http.NewRequest(http.MethodGet, url, nil)
	for k, v := range who.headers {
		req.Header.Set(k, v)
	}
	if who.token != "" {
		req.Header.Set("Authorization", "Bearer "+who.token)
	}
	client := http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
	resp, err := client.Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(body)
}

// gets checks that the answer has one of the given statuses.
func (who caller) gets(url string, codes ...int) func() error {
	return func() error {
		code, body := who.get(url)
		return lab.Want(slices.Contains(codes, code), "%d %.200q from %s, not %v", code, body, url, codes)
	}
}
