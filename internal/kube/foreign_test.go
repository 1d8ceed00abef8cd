package kube

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"
)

func TestAForeignClientHasItsAccountsTokenAndMeetsTheFence(t *testing.T) {
	var seen []string
	var issued int
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/serviceaccounts/provider/token") {
			issued++
			fmt.Fprintf(w, `{"status": {"token": "token-%d"}}`, issued)
			return
		}
		seen = append(seen, r.Method+" "+r.Header.Get("Authorization"))
		if issued == 1 {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	var deposed error
	cluster, err := Connect(&rest.Config{Host: server.URL, BearerToken: "own"},
		Options{UseServiceAccounts: true, Fence: func() error { return deposed }, Metrics: prometheus.NewRegistry()})
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	send := func(config *rest.Config, method string) error {
		request, _ := http.NewRequestWithContext(t.Context(), method, config.Host, nil)
		response, err := config.Transport.RoundTrip(request)
		if err == nil {
			err = response.Body.Close()
		}
		return err
	}

	account := cluster.RESTConfig("provider")
	err = errors.Join(send(account, http.MethodPut), send(account, http.MethodPut), send(cluster.RESTConfig(""), http.MethodPut))
	deposed = errors.New("deposed")
	if err := errors.Join(err, send(account, http.MethodGet)); err != nil {
		t.Fatal(err)
	}
	if err := send(account, http.MethodPut); !errors.Is(err, deposed) {
		t.Errorf("a write after the term has returned %v", err)
	}
	if want := []string{"PUT Bearer token-1", "PUT Bearer token-2", "PUT Bearer own", "GET Bearer token-2"}; !slices.Equal(seen, want) {
		t.Errorf("the server has seen %q, want %q", seen, want)
	}
}
