package workloads

import (
	"fmt"
	"strings"
	"testing"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestObjectWithNoRoomForItsStatusGetsAWarning(t *testing.T) {
	lab.BeyondUpstream(t)
	lab.NeedsEtcd(t)
	c := scene.Private(t)
	set := scene.Create(t, c, "default", `{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: full},
  spec: {selector: {matchLabels: {app: full}}, template: {metadata: {labels: {app: full}}, spec: {containers: [{name: app, image: app}]}}}}`)
	padded := func(length int) string {
		return fmt.Sprintf(`{"spec":{"template":{"spec":{"containers":[{"name":"app","image":"app","args":[%q]}]}}}}`, strings.Repeat("x", length))
	}
	set.FillUp(t, padded)
	c.Manage(t)
	lab.Within(t, lab.Startup, "it is told so", scene.HasEvent(t, c, set, "ObjectTooLarge"))
	set.Patch(t, "%s", padded(1))
	lab.Eventually(t, "it is served once it is smaller", set.Shows("{.status.replicas}", "1"))
}
