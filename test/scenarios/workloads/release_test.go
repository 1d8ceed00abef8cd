package workloads

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestARevisionWaitsForTheServersRelease(t *testing.T) {
	lab.BeyondUpstream(t)
	c := scene.Private(t)
	proxy := c.NewProxy()
	var asked atomic.Int32
	scene.Intercept(t, proxy, func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
		switch {
		case r.URL.Path != "/version":
			forward(w)
		case asked.Add(1) <= 4:
			scene.Refuse(w, http.StatusInternalServerError, metav1.StatusReasonInternalError)
		default:
			_, _ = io.WriteString(w, `{"major":"1","minor":"33","gitVersion":"v1.33.4"}`)
		}
	})
	scene.Create(t, c, "default", `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {replicas: 0,
  selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db}}, spec: {containers: [{name: app, image: app}]}}}}`)
	c.Manage(t, proxy.Flag())
	lab.Within(t, lab.Startup, "its revision has the encoding of 1.33", func() error {
		all := lab.OK(c.Client.AppsV1().ControllerRevisions("default").List(t.Context(), metav1.ListOptions{}))(t).Items
		return lab.Want(len(all) == 1 && strings.Contains(string(all[0].Data.Raw), `"creationTimestamp":null`), "%d revisions, or none in that encoding", len(all))
	})
}
