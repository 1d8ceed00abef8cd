package attachdetach

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

var someDisk = disk{"disk.example", "a"}

// managedNode returns the node "n" with some disks mounted.
func managedNode(mounts ...disk) *corev1.Node {
	n := &corev1.Node{}
	n.Name, n.Annotations = "n", map[string]string{"volumes.kubernetes.io/controller-managed-attach-detach": "true"}
	for _, d := range mounts {
		n.Status.VolumesInUse = append(n.Status.VolumesInUse, d.uniqueName())
	}
	return n
}

func TestDetachFromADeletedNode(t *testing.T) {
	start := time.Unix(1e9, 0)
	for name, c := range map[string]struct {
		last   *corev1.Node // nil if this leader did not see it go
		config Config
		idle   time.Duration
		want   step
	}{
		"seen without the mount":       {managedNode(), Config{}, 0, detach},
		"seen with the mount":          {managedNode(someDisk), Config{}, unmountTimeout - 1, leave},
		"seen with the mount, overdue": {managedNode(someDisk), Config{}, unmountTimeout, forceDetach},
		"not seen":                     {nil, Config{}, unmountTimeout - 1, leave},
		"not seen, overdue":            {nil, Config{}, unmountTimeout, forceDetach},
		"not seen, and never by force": {nil, Config{NoForceDetach: true}, 1000 * time.Hour, leave},
	} {
		var deletedNodes deletedNodeMounts
		if c.last != nil {
			deletedNodes.remember(c.last)
		}
		s := &diskOnNode{nodeName: "n", attachment: &storagev1.VolumeAttachment{}}
		s.observeNode(nil, someDisk, &deletedNodes)
		s.updateTimers(start)
		if got := c.config.stepWhereUnneeded(s, start.Add(c.idle)); got != c.want {
			t.Errorf("%s: step %d, not %d", name, got, c.want)
		}
	}
}
