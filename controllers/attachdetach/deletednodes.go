package attachdetach

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
)

// deletedNodeMounts holds what was mounted on each Node that this leader saw deleted, for as long as the node has attachments.
// It can only shorten the wait for a detach, so a new leader, which lacks it, errs on the safe side.
type deletedNodeMounts struct {
	mu     sync.Mutex
	mounts map[string][]disk
}

func (d *deletedNodeMounts) remember(last *corev1.Node) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.mounts == nil {
		d.mounts = map[string][]disk{}
	}
	d.mounts[last.Name] = mountedDisks(last)
}

func (d *deletedNodeMounts) forget(node string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.mounts, node)
}

// mayHaveMounted reports whether a disk may be mounted on a node whose Node is gone. Deleting a Node does not stop its
// machine, so the answer is yes unless the Node's last status was seen, and did not list the disk.
func (d *deletedNodeMounts) mayHaveMounted(node string, wanted disk) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	mounts, seen := d.mounts[node]
	return !seen || slices.Contains(mounts, wanted)
}
