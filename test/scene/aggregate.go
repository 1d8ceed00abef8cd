package scene

import (
	"crypto/tls"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
)

// Aggregate serves an API of one resource on loopback, behind the API server's aggregator, until t ends.
// Its requests for a path below /apis/groupVersion/namespaces/{ns}/ are answered with a list of some kind.
func Aggregate[Item any](t *testing.T, c *lab.Cluster, groupVersion, resource, path, listKind string, items func(*http.Request) []Item) {
	t.Helper()
	mux := http.NewServeMux()
	handle := func(pattern, apiVersion, kind string, content func(*http.Request) map[string]any) {
		mux.HandleFunc("GET /apis/"+groupVersion+pattern, func(w http.ResponseWriter, r *http.Request) {
			reply := content(r)
			reply["apiVersion"], reply["kind"] = apiVersion, kind
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(reply)
		})
	}
	handle("", "v1", "APIResourceList", func(*http.Request) map[string]any {
		return map[string]any{"groupVersion": groupVersion,
			"resources": []metav1.APIResource{{Name: resource, Kind: listKind, Namespaced: true, Verbs: []string{"get"}}}}
	})
	handle("/namespaces/{ns}/"+path, groupVersion, listKind, func(r *http.Request) map[string]any { return map[string]any{"items": items(r)} })

	server := httptest.NewUnstartedServer(mux)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{lab.OK(tls.X509KeyPair(c.CA.Issue("aggregated")))(t)}}
	server.StartTLS()
	t.Cleanup(server.Close)

	group, version, _ := strings.Cut(groupVersion, "/")
	service := Create(t, c, "default", "{apiVersion: v1, kind: Service, metadata: {generateName: api-}, spec: {type: ExternalName, externalName: localhost}}")
	api := Create(t, c, "", `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: %s.%s}, spec: {version: %[1]s, group: %[2]s,
		groupPriorityMinimum: 100, versionPriority: 100, insecureSkipTLSVerify: true, service: {namespace: default, name: %s, port: %d}}}`,
		version, group, service.GetName(), server.Listener.Addr().(*net.TCPAddr).Port)
	lab.Eventually(t, groupVersion+" is available", func() error {
		conditions := Read[struct {
			Status struct {
				Conditions []metav1.Condition `json:"conditions"`
			} `json:"status"`
		}](t, api).Status.Conditions
		return lab.Want(len(conditions) > 0 && conditions[0].Status == metav1.ConditionTrue, "%v", conditions)
	})
}
