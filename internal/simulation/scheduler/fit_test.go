package scheduler

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/minikcm/minikcm/internal/simulation/nodes"
)

// threeNodes are minikcm, minikcm-2 and minikcm-3, in zone-a, zone-b and zone-c.
func threeNodes() []*corev1.Node {
	return []*corev1.Node{nodes.New(1, time.Time{}), nodes.New(2, time.Time{}), nodes.New(3, time.Time{})}
}

func newPod(t *testing.T, uid int, spec string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{}
	if err := yaml.UnmarshalStrict([]byte("{metadata: {namespace: shop, labels: {app: web}}, spec: {"+spec+"}}"), pod); err != nil {
		t.Fatal(err)
	}
	pod.UID = types.UID(fmt.Sprint(uid))
	return pod
}

func candidateOf(pod *corev1.Pod) candidate {
	return candidate{pod: pod, namespaceLabels: func(string) map[string]string { return nil }}
}

func TestWherePodsGo(t *testing.T) {
	const (
		term    = `{requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: %s}}}]}`
		cpu     = `containers: [{resources: {requests: {cpu: %d}}}]`
		inZoneA = `nodeSelector: {topology.kubernetes.io/zone: zone-a}`
		spread  = `topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule,
			labelSelector: {matchLabels: {app: web}}}]`
	)
	apart, together := "affinity: {podAntiAffinity: "+fmt.Sprintf(term, "web")+"}", "affinity: {podAffinity: "+fmt.Sprintf(term, "web")+"}"
	taintAll := func(all []*corev1.Node) {
		for _, n := range all[1:] {
			n.Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
		}
		all[0].Spec.Unschedulable = true
	}
	for _, row := range []struct {
		name    string
		prepare func([]*corev1.Node)
		pods    []string
		want    string // the node of each pod, or a part of its verdict
	}{
		{"the emptiest node", nil, []string{"", "", "", ""}, "minikcm|minikcm-2|minikcm-3|minikcm"},
		{"a selector", nil, []string{inZoneA, inZoneA, "nodeSelector: {disk: ssd}"}, "minikcm|minikcm|3 node(s) didn't match Pod's node affinity"},
		{"taints and cordons", taintAll, []string{"tolerations: [{key: gpu, operator: Exists}]", ""},
			"minikcm-2|0/3 nodes are available: 2 node(s) had untolerated taint(s), 1 node(s) were unschedulable."},
		{"requests add up", nil, []string{fmt.Sprintf(cpu, 32), fmt.Sprintf(cpu, 20), fmt.Sprintf(cpu, 20), fmt.Sprintf(cpu, 13), fmt.Sprintf(cpu, 12)},
			"minikcm|minikcm-2|minikcm-3|3 Insufficient cpu|minikcm-2"},
		{"a device", nil, []string{`containers: [{resources: {requests: {example.com/gpu: 1}}}]`}, "3 Insufficient example.com/gpu"},
		{"a host port", nil, []string{inZoneA + ", containers: [{ports: [{hostPort: 80}]}]", inZoneA + ", containers: [{ports: [{hostPort: 80}]}]"},
			"minikcm|1 node(s) didn't have free ports"},
		{"anti-affinity", nil, []string{apart, apart, apart, apart}, "minikcm|minikcm-2|minikcm-3|3 node(s) didn't match pod anti-affinity"},
		{"another pod's anti-affinity", nil, []string{apart, inZoneA}, "minikcm|1 node(s) didn't satisfy existing pods anti-affinity"},
		{"affinity", nil, []string{together, together, "affinity: {podAffinity: " + fmt.Sprintf(term, "db") + "}"},
			"minikcm|minikcm|3 node(s) didn't match pod affinity"},
		{"a spread", func(all []*corev1.Node) { all[2].Spec.Unschedulable = true }, []string{spread, spread, spread},
			"minikcm|minikcm-2|2 node(s) didn't match pod topology spread"},
	} {
		t.Run(row.name, func(t *testing.T) {
			all, ledger := threeNodes(), newLedger()
			if row.prepare != nil {
				row.prepare(all)
			}
			for i, want := range strings.Split(row.want, "|") {
				node, verdict := ledger.place(candidateOf(newPod(t, i, row.pods[i])), all)
				if node != nil && node.Name != want || node == nil && (strings.HasPrefix(want, "minikcm") || !strings.Contains(verdict, want)) {
					t.Errorf("pod %d: got the node %v and the verdict %q, want %q", i, node != nil && node.Name == want, verdict, want)
				}
			}
		})
	}
}

func TestNoNodeIsOverfilledAndNoRoomIsLost(t *testing.T) {
	random, all, ledger := rand.New(rand.NewPCG(1, 1)), threeNodes(), newLedger()
	var living []*corev1.Pod
	for uid := range 2000 {
		if len(living) > 0 && random.IntN(3) == 0 {
			ledger.follow(living[0], nil)
			living = living[1:]
		}
		used := map[string]int64{}
		for _, pod := range living {
			used[pod.Spec.NodeName] += pod.Spec.Containers[0].Resources.Requests.Cpu().Value()
		}
		cpu := random.Int64N(12) + 1
		pod := newPod(t, uid, fmt.Sprintf(`containers: [{resources: {requests: {cpu: %d}}}]`, cpu))
		node, _ := ledger.place(candidateOf(pod), all)
		if node == nil {
			if emptiest := min(used["minikcm"], used["minikcm-2"], used["minikcm-3"]); emptiest+cpu <= 32 {
				t.Fatalf("a pod with %d CPUs is turned away, though the nodes use only %v", cpu, used)
			}
			continue
		}
		if used[node.Name]+cpu > 32 {
			t.Fatalf("a pod with %d CPUs goes to %s, and the nodes use %v", cpu, node.Name, used)
		}
		bound := pod.DeepCopy()
		bound.Spec.NodeName = node.Name
		ledger.follow(pod, bound)
		living = append(living, bound)
	}
}
