package lab

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
)

// Page reads a path of a manager's secure port, as cluster admin.
func (c *Cluster) Page(m *Manager, path string) ([]byte, error) {
	admin := must(tls.X509KeyPair(c.CA.Issue("admin", "system:masters")))
	// The manager is ours, on loopback, with a self-signed certificate.
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{Certificates: []tls.Certificate{admin}, InsecureSkipVerify: true}}
	response, err := (&http.Client{Transport: transport}).Get(m.URL + path)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s", path, response.Status)
	}
	return io.ReadAll(response.Body)
}
