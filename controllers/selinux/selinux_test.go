package selinux

import (
	"fmt"
	"testing"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

const (
	gaugeName = "selinux_warning_controller_selinux_volume_conflict"
	driver    = `{kind: CSIDriver, metadata: {name: disk.example}, spec: {seLinuxMount: true}}`
	one, two  = `seLinuxOptions: {level: "s0:c1"}`, `seLinuxOptions: {level: "s0:c2"}`
	recursive = ", seLinuxChangePolicy: Recursive"
)

// withDisk adds a PV of the one disk, and its PVC in a namespace.
func withDisk(namespace string, others ...string) []string {
	return append(others,
		fmt.Sprintf(`{kind: PersistentVolume, metadata: {name: %[1]s},
			spec: {csi: {driver: disk.example, volumeHandle: disk}, claimRef: {namespace: %[1]s, name: data, uid: %[1]s}}}`, namespace),
		fmt.Sprintf(`{kind: PersistentVolumeClaim, metadata: {namespace: %[1]s, name: data, uid: %[1]s},
			spec: {volumeName: %[1]s}, status: {phase: Bound}}`, namespace))
}

func podOf(name, context string, patches ...string) string {
	return looptest.With(fmt.Sprintf(`{kind: Pod, metadata: {name: %s}, spec: {securityContext: {%s},
		volumes: [{name: v, persistentVolumeClaim: {claimName: data}}], containers: [{name: a, volumeMounts: [{name: v, mountPath: /v}]}]}}`,
		name, context), patches...)
}

func bothGet(reasons ...string) (events []looptest.Call) {
	for _, reason := range reasons {
		events = append(events, looptest.Event("pod/a", reason), looptest.Event("pod/b", reason))
	}
	return events
}

func hasSeries(want float64) func(*looptest.World) {
	return func(w *looptest.World) {
		if got := w.Metric(gaugeName); got != want {
			w.T.Errorf("the gauge has %v series, want %v", got, want)
		}
	}
}

func TestWhichPodsConflict(t *testing.T) {
	const byLabel, byPolicy = "SELinuxLabelConflict", "SELinuxChangePolicyConflict"
	var rows []looptest.Row
	for name, row := range map[string]struct {
		a, b string
		want []string
	}{
		"the same label":              {one, one, nil},
		"other levels":                {one, two, []string{byLabel}},
		"a type that one leaves out":  {one, `seLinuxOptions: {level: "s0:c1", type: x_t}`, nil},
		"a level that one leaves out": {one, `seLinuxOptions: {type: x_t}`, []string{byLabel}},
		"one without a label":         {one, "", []string{byLabel, byPolicy}},
		"one recursive":               {one, one + recursive, []string{byLabel, byPolicy}},
		"both recursive":              {one + recursive, two + recursive, nil},
	} {
		rows = append(rows, looptest.Row{
			Name: name, Given: withDisk("default", driver, podOf("a", row.a), podOf("b", row.b)),
			Want: bothGet(row.want...), Check: hasSeries(float64(2 * len(row.want))),
		})
	}
	looptest.Run(t, loop.Spec{Setup: Setup}, rows)
}

func TestWarnings(t *testing.T) {
	const (
		inline  = `{spec: {volumes: [{name: v, persistentVolumeClaim: null, iscsi: {targetPortal: portal, iqn: disk, lun: 1}}]}}`
		sidecar = `{spec: {containers: [{name: b, securityContext: {` + two + `}, volumeMounts: [{name: v, mountPath: /v}]}]}}`
	)
	looptest.Run(t, loop.Spec{Setup: Setup}, []looptest.Row{{
		Name:  "a conflict begins with the driver's support, and ends with a pod",
		Given: withDisk("default", podOf("a", one), podOf("b", two)),
		Then: []looptest.Step{
			{
				Do: func(w *looptest.World) { w.Add(driver) }, Want: bothGet("SELinuxLabelConflict"),
				Check: func(w *looptest.World) { w.ExpectFindings("pod/a", `*the pod b, which has ":::s0:c2"*`) },
			},
			{Do: func(w *looptest.World) { w.Edit("pod/a", `{status: {phase: Running}}`) }, Check: hasSeries(2)},
			{Do: func(w *looptest.World) { w.Edit("pod/b", `{status: {phase: Succeeded}}`) }, Check: hasSeries(0)},
		},
	}, {
		Name:  "a pod of another namespace is not named",
		Given: withDisk("shop", withDisk("default", driver, podOf("a", one), podOf("secret", two, `{metadata: {namespace: shop}}`))...),
		Want: []looptest.Call{
			looptest.Event("pod/a", "SELinuxLabelConflict").With(`{message: "*that of a pod of another namespace.*"}`),
			looptest.Event("pod/secret -n shop", "SELinuxLabelConflict"),
		},
	}, {
		Name: "inline volumes are compared", Given: []string{podOf("a", one, inline), podOf("b", two, inline)}, Want: bothGet("SELinuxLabelConflict"),
	}, {
		Name:  "two labels in one pod are a warning",
		Given: []string{podOf("a", one, sidecar)},
		Want:  []looptest.Call{looptest.Warning("pod/a", "MultipleSELinuxLabels")},
	}})
}
