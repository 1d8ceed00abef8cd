package kube

import (
	"net/http"
	"sync"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/minikcm/minikcm/internal/base/version"
)

// RESTConfig lets client-go's own clients share the cluster's connections, tokens and fence. The account may be empty.
func (c *Cluster) RESTConfig(account string) *rest.Config {
	client, _ := c.ForLoop(account, account, false)
	return &rest.Config{
		Host: c.base.String(), Transport: &foreignTransport{client: client}, UserAgent: version.UserAgent(c.Component()) + " " + account,
	}
}

// A foreignTransport sends requests that other code has built, under a client's identity.
type foreignTransport struct {
	client *Client

	mu      sync.Mutex
	refused string // It is the last token that has met a 401.
}

func (t *foreignTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	token, err := t.authorize(request)
	if err != nil {
		if request.Body != nil {
			_ = request.Body.Close() // A RoundTripper has to close the body, and the request has failed anyway.
		}
		return nil, err
	}
	cluster := t.client.cluster
	if token == "" {
		return cluster.own.Transport.RoundTrip(request)
	}
	response, err := transport.NewBearerAuthRoundTripper(token, cluster.bearer.Transport).RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.refused = token
	}
	return response, err
}

// authorize returns the request's token, which is empty for the kubeconfig's identity, or why it may not be sent.
func (t *foreignTransport) authorize(request *http.Request) (token string, err error) {
	if account := t.client.account; account != nil {
		t.mu.Lock()
		refused := t.refused
		t.mu.Unlock()
		token, err = account.bearer(request.Context(), refused)
	}
	if err != nil || request.Method == http.MethodGet {
		return token, err
	}
	return token, t.client.Fence()
}
