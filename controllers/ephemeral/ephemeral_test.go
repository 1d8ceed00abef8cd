package ephemeral

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func podWithVolumes(count int) string {
	volumes := []string{`{name: plain, persistentVolumeClaim: {claimName: other}}`}
	for i := range count {
		volumes = append(volumes,
			fmt.Sprintf(`{name: v%d, ephemeral: {volumeClaimTemplate: {metadata: {labels: {a: b}}, spec: {storageClassName: fast}}}}`, i))
	}
	return `{kind: Pod, metadata: {name: web}, spec: {volumes: [` + strings.Join(volumes, ", ") + `]}}`
}

func TestEphemeral(t *testing.T) {
	const pvc = "persistentvolumeclaim/web-v0"
	creation := looptest.Create(pvc).
		With(`{metadata: {labels: {a: b}, ownerReferences: [{uid: pod-web, controller: true}]}, spec: {storageClassName: fast}}`)
	anyCreation, warning := looptest.Create("persistentvolumeclaim"), looptest.Warning("pod/web", "FailedBinding")
	deletePVC := func(w *looptest.World) { w.Delete(pvc) }

	looptest.Run(t, loop.Spec{Setup: Setup}, []looptest.Row{{
		Name:  "a pod gets its PVC, and gets it back",
		Given: []string{podWithVolumes(1)},
		Want:  []looptest.Call{creation},
		Then:  []looptest.Step{{Do: (*looptest.World).Restart}, {Do: deletePVC, Want: []looptest.Call{creation}}},
	}, {
		Name:  "a terminating pod gets none",
		Given: []string{looptest.With(podWithVolumes(1), `{metadata: {deletionTimestamp: "2000-01-01T00:00:00Z"}}`)},
	}, {
		Name:  "a PVC that only has the right name is not taken over",
		Given: []string{podWithVolumes(1), `{kind: PersistentVolumeClaim, metadata: {name: web-v0}}`},
		Want:  []looptest.Call{warning},
		Then:  []looptest.Step{{Do: deletePVC, Want: []looptest.Call{creation}}},
	}, {
		Name:   "many refused PVCs cost few requests",
		Before: func(w *looptest.World) { w.Refuse(anyCreation) },
		Given:  []string{podWithVolumes(100)},
		For:    time.Minute,
		Want:   []looptest.Call{anyCreation.Failing().Between(2, 24), warning},
		Then: []looptest.Step{{
			Do: (*looptest.World).Heal, For: time.Minute, Want: []looptest.Call{anyCreation.Times(100), warning.AtLeast(0)},
		}},
	}})
}
