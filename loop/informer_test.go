package loop

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/minikcm/minikcm/internal/kube"
)

func TestWhereAWatchResumes(t *testing.T) {
	for _, c := range []struct {
		kind              watch.EventType
		from, event, want string
	}{
		{watch.Modified, "9", "10", "10"},
		{watch.Bookmark, "9", "10", "10"},
		{watch.Deleted, "9", "10", "10"},
		{watch.Deleted, "9", "3", "9"},
		{watch.Deleted, "9/b", "3/a", "3/a"},
	} {
		version, raw := c.from, kube.Raw{Data: []byte(`{"metadata":{"name":"a","resourceVersion":"` + c.event + `"}}`)}
		if err := detachedKind().informer.receive(t.Context(), c.kind, raw, &version); err != nil || version != c.want {
			t.Errorf("%+v: got %q and %v", c, version, err)
		}
	}
}

func TestLiveByListCopesWithAServerThatIgnoresSelectors(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"items":[{"metadata":{"name":"a"}},{"metadata":{"name":"b"}}]}`)
	}))
	defer server.Close()
	cluster, err := kube.Connect(&rest.Config{Host: server.URL}, kube.Options{Metrics: prometheus.NewRegistry()})
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	client := Connect(&Loop{manager: &Manager{}, asManager: cluster.Unfenced("test")}, configMaps)
	for name, want := range map[string]bool{"a": true, "c": false} {
		o, found, err := client.LiveByList(&Pass{ctx: t.Context()}, Key{"ns", name})
		if err != nil || found != want || found && o.Name != name {
			t.Errorf("%s gives %v, %v and %v", name, o, found, err)
		}
	}
}
