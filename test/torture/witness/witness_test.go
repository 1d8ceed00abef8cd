package witness

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/yaml"
)

// replay stores each step, "key: object", as etcd would report it. A key alone is a removal.
func replay(t *testing.T, w *Witness, steps ...string) *Witness {
	t.Helper()
	if w == nil {
		w = newWitness(etcd{})
	}
	for _, step := range steps {
		key, object, stored := strings.Cut(step, ": ")
		var value []byte
		if stored {
			var err error
			if value, err = yaml.ToJSON([]byte("---\n{" + object + "}")); err != nil {
				t.Fatal(err)
			}
		}
		w.receive("/registry/trial0001/"+key, value, w.revision+1)
	}
	return w
}

func object(apiVersion, kind, name, metadata, rest string) string {
	return fmt.Sprintf("%s: apiVersion: %s, kind: %s, metadata: {name: %[1]s, uid: %[1]s, %[4]s}, %s", name, apiVersion, kind, metadata, rest)
}

const (
	deleted = `deletionTimestamp: "2026-01-01T00:00:00Z"`
	blocks  = "ownerReferences: [{uid: owner, blockOwnerDeletion: true}]"
	member  = "labels: {statefulset.kubernetes.io/pod-name: db-0}"
	bound   = `annotations: {pv.kubernetes.io/bind-completed: "yes"}`
)

func TestEachInvariantIsBrokenByItsLastStepAlone(t *testing.T) {
	volume := func(rest string) string {
		return object("v1", "PersistentVolume", "disk", "", "spec: {csi: {driver: d, volumeHandle: h}, claimRef: {uid: data}}, "+rest)
	}
	claim := func(name, metadata string) string {
		return object("v1", "PersistentVolumeClaim", name, metadata, "spec: {volumeName: disk}")
	}
	attachment := func(node string) string {
		return object("storage.k8s.io/v1", "VolumeAttachment", "on-"+node, "", "spec: {nodeName: "+node+", source: {persistentVolumeName: disk}}")
	}
	node := func(name, rest string) string { return object("v1", "Node", name, "", rest) }
	for want, steps := range map[string][]string{
		"was let go before": {
			object("v1", "Secret", "owner", deleted+", finalizers: [foregroundDeletion]", ""), object("v1", "Secret", "child", blocks, ""), "owner",
		},
		"left behind":         {object("v1", "Namespace", "ns", "", ""), object("v1", "Secret", "s", "namespace: ns", ""), "ns"},
		"have the identity":   {object("v1", "Pod", "a", member, ""), object("v1", "Pod", "b", member, "")},
		"might still run":     {node("n1", ""), object("v1", "Pod", "db-0", member, "spec: {nodeName: n1}"), "db-0"},
		"claims are bound":    {claim("a", bound), claim("b", ""), claim("b", bound)},
		"was taken from":      {claim("data", bound), volume(""), volume("status: {phase: Released}")},
		"went while":          {object("v1", "Pod", "p", "", "spec: {nodeName: n1, volumes: [{persistentVolumeClaim: {claimName: data}}]}"), claim("data", deleted), "data"},
		"attached to 2 nodes": {volume(""), attachment("a"), "on-a", attachment("b"), attachment("c")},
		"has it mounted":      {volume(""), node("a", `status: {volumesInUse: ["kubernetes.io/csi/d^h"]}`), attachment("a"), "on-a"},
		"have the range": {
			node("a", "spec: {podCIDRs: [10.0.0.0/24]}"), "a", node("b", "spec: {podCIDRs: [10.0.0.0/24]}"), node("c", "spec: {podCIDRs: [10.0.0.0/24]}"),
		},
	} {
		last := len(steps) - 1
		w := replay(t, nil, steps[:last]...)
		if early := w.Breaches(); early != nil {
			t.Errorf("%s: too early, %q", want, early)
		}
		if got := replay(t, w, steps[last]).Breaches(); len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("%s: got %q", want, got)
		}
	}
}

func TestOnlyTheCollectorIsBlamedAndOnlyWhileTheOwnerLives(t *testing.T) {
	child := object("v1", "Secret", "child", blocks, "")
	w := replay(t, nil, object("v1", "Secret", "owner", "", ""), child, "child", child, "owner", "child")
	for _, tc := range []struct{ after, until, want int64 }{{0, 2, 0}, {2, 3, 1}, {3, 6, 0}} {
		if w.Collected("trial0001", "child", tc.after, tc.until); int64(len(w.Breaches())) != tc.want {
			t.Errorf("between %d and %d: want %d breaches", tc.after, tc.until, tc.want)
		}
	}
}

func TestPortraitsIgnoreChanceAndNothingElse(t *testing.T) {
	world := func(suffix, podIP, listedIP string, more ...string) Portrait {
		return replay(t, nil, append(more,
			"pod: apiVersion: v1, kind: Pod, metadata: {name: web-"+suffix+", generateName: web-}, status: {podIP: "+podIP+"}",
			object("v1", "Endpoints", "web", "", "subsets: [{addresses: [{ip: "+listedIP+"}]}]"),
		)...).Portrait("trial0001", true)
	}
	want := world("bbbbb", "10.0.0.1", "10.0.0.1")
	if err := world("ccccc", "10.0.0.2", "10.0.0.2").Differs(want); err != nil {
		t.Error(err)
	}
	if world("ccccc", "10.0.0.2", "10.0.0.1").Differs(want) == nil {
		t.Error("a stale address does not show")
	}
	if world("ccccc", "10.0.0.2", "10.0.0.2", "twin: apiVersion: v1, kind: Pod, metadata: {name: web-ddddd, generateName: web-}", "twin").Differs(want) == nil {
		t.Error("a pod that came and went does not show")
	}
}
