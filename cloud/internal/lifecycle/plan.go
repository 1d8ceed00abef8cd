package lifecycle

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/minikcm/minikcm/cloud/internal/provider"
)

// A look is what was found out about a node at one time.
type look struct {
	at    time.Time
	state provider.State
	// repeats counts the looks before this one that have found the same state.
	repeats int
	// reported and renewed are the kubelet's last heartbeats, in the Node and in its Lease.
	// They are compared only with each other, so the kubelet's clock may be wrong.
	reported, renewed time.Time
	// objection is why the node was kept, if this was a second look.
	objection string
}

// A census counts the cluster's nodes.
type census struct{ all, seemGone int }

// objectionTo says why a node must stay although two looks have found its instance missing. It returns "" if the node may go.
func objectionTo(node *corev1.Node, earlier, latest look, nodes census) string {
	switch {
	case !earlier.reported.Equal(latest.reported), !earlier.renewed.Equal(latest.renewed):
		return "its kubelet still sends heartbeats"
	case provider.Condition(node, corev1.NodeReady).Status != corev1.ConditionUnknown:
		// Only the node lifecycle loop knows how long this cluster's kubelets may be silent.
		return "it has not been marked unreachable, so its kubelet may still send heartbeats"
	case node.Spec.ProviderID == "" && !provider.HasTaint(node, cloudapi.TaintExternalCloudProvider):
		return "it has no provider ID and has never asked for one, so it may not be in this cloud"
	case nodes.seemGone*2 > nodes.all:
		return fmt.Sprintf("most nodes seem gone (%d of %d), which is more likely a mistake of the cloud's", nodes.seemGone, nodes.all)
	default:
		return ""
	}
}

func ready(node *corev1.Node) bool {
	return provider.Condition(node, corev1.NodeReady).Status == corev1.ConditionTrue
}
