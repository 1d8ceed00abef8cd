package loop

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	appsv1beta1 "k8s.io/api/apps/v1beta1"
	appsv1beta2 "k8s.io/api/apps/v1beta2"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	extensionsv1beta1 "k8s.io/api/extensions/v1beta1"

	"github.com/minikcm/minikcm/internal/runtime/queue"
	"github.com/minikcm/minikcm/internal/runtime/stubserver"
)

func decodesAs[T any](body []byte) error { return json.Unmarshal(body, new(T)) }

func TestEachFormOfAScaleIsReadAndWritten(t *testing.T) {
	for _, c := range []struct {
		version, status, want string
		decode                func([]byte) error
	}{
		{"autoscaling/v1", `"selector": "app=web"`, "app=web", decodesAs[autoscalingv1.Scale]},
		{"autoscaling/v1", `"selector": null`, "", decodesAs[autoscalingv1.Scale]},
		{"apps/v1beta1", `"selector": {"tier": "a", "app": "web"}`, "app=web,tier=a", decodesAs[appsv1beta1.Scale]},
		{"apps/v1beta2", `"selector": {"app": "web"}, "targetSelector": "app=web,!old"`, "app=web,!old", decodesAs[appsv1beta2.Scale]},
		{"extensions/v1beta1", `"targetSelector": "app in (web)"`, "app in (web)", decodesAs[extensionsv1beta1.Scale]},
		{"apps/v1beta1", `"selector": {"app": "web,tier=a"}`, "malformed", nil},
	} {
		var sent []byte
		server := stubserver.Server(func(r *http.Request) (*http.Response, error) {
			if r.Method == http.MethodPut {
				sent, _ = io.ReadAll(r.Body)
			}
			return stubserver.Reply(http.StatusOK, fmt.Sprintf(`{"apiVersion": %q, "kind": "Scale", "spec": {"replicas": 2},
				"metadata": {"name": "web", "resourceVersion": "7"}, "status": {"replicas": 1, %s}}`, c.version, c.status))
		})
		inWorld(t, func(w *world) {
			w.server = server
			w.run(func(*Loop) {})
			p := &Pass{passState: &passState{ctx: w.t.Context(), loop: w.manager.(*manager).loops[0], turn: &queue.Turn{}}}
			p.writer = liveWriter{p}
			scale, err := LiveScale(p, configMaps.API(), Key{Name: "web"})
			if c.decode == nil {
				if err == nil || !strings.Contains(err.Error(), c.want) {
					t.Errorf("%s gives the error %v", c.status, err)
				}
				return
			}
			if err != nil || scale.Spec.Replicas != 2 || scale.Status != (autoscalingv1.ScaleStatus{Replicas: 1, Selector: c.want}) {
				t.Errorf("%s is read as %+v: %v", c.status, scale, err)
				return
			}
			err = SetScale(p, configMaps.API(), scale, 5)
			var put autoscalingv1.Scale
			_ = json.Unmarshal(sent, &put)
			if err != nil || c.decode(sent) != nil || put.APIVersion != c.version || put.ResourceVersion != "7" || put.Spec.Replicas != 5 {
				t.Errorf("%s is written as %s: %v", c.version, sent, err)
			}
		})
	}
}
