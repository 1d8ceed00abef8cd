package cluster

import (
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// awaitUsed waits for the whole of a quota's status.used, given as YAML fields.
func (s stage) awaitUsed(quota, used string) {
	s.t.Helper()
	s.await("quota/"+quota, "{.status.used}", string(s.toJSON(used)))
}

// define creates the CRD of a kind in lab.example/v1.
func (s stage) define(kind string) scene.Object {
	s.t.Helper()
	return scene.NewCRD(s.t, s.Cluster, "lab.example", kind)
}

// nudging keeps editing an object until check passes, for the time a manager takes to discover a new kind.
func (s stage) nudging(ref string, edit func(i int) string, check func() error) {
	s.t.Helper()
	i := 0
	lab.Within(s.t, 2*lab.Patience, "the new kind is understood", func() error {
		i++
		s.patch(ref, edit(i))
		return lab.Poll(time.Second, check)
	})
}

const budget = "expected={.status.expectedPods} healthy={.status.currentHealthy} desired={.status.desiredHealthy} allowed={.status.disruptionsAllowed}"

func (s stage) budget(name, limit string) {
	s.t.Helper()
	s.create("pdb/"+name, "spec: {selector: {matchLabels: {app: web}}, "+limit+"}")
}

func (s stage) evict(name string) error {
	return s.Client.PolicyV1().Evictions(s.ns).Evict(s.t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: s.ns}})
}
