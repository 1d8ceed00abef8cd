package process

import (
	"fmt"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/test/lab"
)

// Under coordinated election the API server wants the oldest release to lead, and names that candidate as the Lease's
// preferredHolder. Upstream exits when it steps down, so it does not come back.
func TestLeaderMakesWayForAPreferredHolder(t *testing.T) {
	lab.BeyondUpstream(t)
	lab.Since(t, 33)
	const gate, name = "--feature-gates=CoordinatedLeaderElection=true", "kube-controller-manager"
	c := group(t, gate, "--runtime-config=coordination.k8s.io/v1beta1=true")
	leases, candidates := c.Client.CoordinationV1().Leases("kube-system"), c.Client.CoordinationV1beta1().LeaseCandidates("kube-system")
	// The Lease is too long to lapse, so only a release lets another have it.
	m := c.Manage(t, fewLoops, gate, "--leader-elect=true", "--leader-elect-lease-duration=600s", "--leader-elect-renew-deadline=500s")
	atWork(t, c)
	own := holder(t, c)
	spec := func() coordinationv1.LeaseSpec { return lab.OK(leases.Get(t.Context(), name, get))(t).Spec }

	c.Apply(t, "kube-system", `{apiVersion: coordination.k8s.io/v1beta1, kind: LeaseCandidate, metadata: {name: older},
  spec: {leaseName: kube-controller-manager, binaryVersion: 1.30.0, emulationVersion: 1.30.0, strategy: OldestEmulationVersion}}`)
	lab.Within(t, lab.Startup, "the older candidate holds the Lease", func() error {
		answer := fmt.Appendf(nil, `{"spec":{"renewTime":%q}}`, time.Now().UTC().Format(metav1.RFC3339Micro))
		lab.OK(candidates.Patch(t.Context(), "older", types.MergePatchType, answer, metav1.PatchOptions{}))(t)
		now := spec()
		return lab.Want(ptr.Deref(now.HolderIdentity, "") == "older", "%s", now.String())
	})

	// The candidate goes for good, and a preference for it is left behind.
	lab.Must(t, candidates.Delete(t.Context(), "older", metav1.DeleteOptions{}))
	stale := `{"spec":{"holderIdentity":"","preferredHolder":"older","strategy":"OldestEmulationVersion"}}`
	lab.OK(leases.Patch(t.Context(), name, types.MergePatchType, []byte(stale), metav1.PatchOptions{}))(t)
	lab.Within(t, lab.Startup, "the manager leads again", func() error {
		now := spec()
		return lab.Want(ptr.Deref(now.HolderIdentity, "") == own && now.PreferredHolder == nil, "%s", now.String())
	})
	atWork(t, c)
	metrics := string(lab.OK(c.Page(m, "/metrics"))(t))
	lab.Must(t, lab.Want(strings.Contains(metrics, `minikcm_rebuilds_total{reason="lease_lost"} 0`), "a Lease counted as lost"))
}
