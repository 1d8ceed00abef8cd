// Package attachdetach attaches volumes to the nodes whose pods need them, and detaches them afterwards.
//
// It reads pods, PVCs, PVs, Nodes and CSIDrivers. It creates and deletes VolumeAttachments, which a driver's attacher carries out.
// In a Node's status.volumesAttached it lists what the kubelet may mount, which for iSCSI and Fibre Channel is all that attaching takes.
//
// The unit of work is a disk: a CSI driver and a volume handle, for which several PVs and inline volumes can stand. A pass deals
// with one disk on all nodes, and sees its own writes, so nothing can come between finding a disk unattached and attaching it.
package attachdetach

import (
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// Config holds the loop's settings.
type Config struct {
	// NoForceDetach keeps a mounted volume on an unhealthy node for ever, unless the node is declared out of service.
	NoForceDetach bool
}

type controller struct {
	Config
	pods        *pod.Kind
	pvcs        *loop.Kind[*corev1.PersistentVolumeClaim]
	pvs         *loop.Kind[*corev1.PersistentVolume]
	nodes       *loop.Kind[*corev1.Node]
	drivers     *loop.Kind[*storagev1.CSIDriver]
	attachments *loop.Kind[*storagev1.VolumeAttachment]

	podsByPVC         volume.Users
	podsByDisk        loop.Index[*pod.Pod, disk] // It holds only inline volumes.
	pvsByDisk         loop.Index[*corev1.PersistentVolume, disk]
	podsByNode        loop.Index[*pod.Pod, string]
	nodesByDisk       loop.Index[*corev1.Node, disk]
	attachmentsByDisk loop.Index[*storagev1.VolumeAttachment, disk] // It holds only inline volumes.
	attachmentsByPV   loop.Index[*storagev1.VolumeAttachment, string]
	attachmentsByNode loop.Index[*storagev1.VolumeAttachment, string]

	queue      *loop.Queue[diskKey]
	podQueue   *loop.Queue[loop.Key]
	timerStore timerStore
	// inlinePositions says which of a pod's volumes is each inline disk.
	inlinePositions *loop.Memory[map[disk]int]
	deletedNodes    deletedNodeMounts
	origins         *loop.Memory[origin]
}

// Setup watches all of those kinds, and wakes the disks that each change concerns (watch.go).
func (config Config) Setup(l *loop.Loop) {
	l.ReportAs("attachdetach-controller")
	c := &controller{
		Config:      config,
		pods:        loop.Watch(l, pod.Resource),
		pvcs:        loop.Watch(l, kinds.PersistentVolumeClaims),
		pvs:         loop.Watch(l, kinds.PersistentVolumes),
		nodes:       loop.Watch(l, kinds.Nodes),
		drivers:     loop.Watch(l, kinds.CSIDrivers),
		attachments: loop.Watch(l, kinds.VolumeAttachments),
		timerStore:  timerStore{disks: map[disk]map[string]timers{}},
	}
	c.inlinePositions = loop.NewMemory[map[disk]int](c.pods)
	c.podsByPVC = volume.PodsByPVC(c.pods)
	c.podsByDisk = loop.NewIndex(c.pods, "attach/disk", inlineDisks)
	c.pvsByDisk = loop.NewIndex(c.pvs, "attach/disk", pvDisk)
	c.nodesByDisk = loop.NewIndex(c.nodes, "attach/disk", listedDisks)
	c.attachmentsByDisk = loop.NewIndex(c.attachments, "attach/disk", attachmentDisk)
	c.attachmentsByPV = loop.NewIndex(c.attachments, "attach/volume", attachmentPV)
	c.podsByNode = pod.ByNode(c.pods)
	c.attachmentsByNode = loop.NewIndex(c.attachments, "attach/node", func(a *storagev1.VolumeAttachment) []string {
		return []string{a.Spec.NodeName}
	})
	c.queue = loop.NewQueue(l, "pvcs", c.reconcile)
	c.podQueue = loop.NewQueue(l, "attach_unsupported", c.warnOfUnsupported)
	c.watchOrigins()
	c.watch()
	c.watchOrphans(l)
}

// A diskKey is a disk in the queue. Namespaces can share a disk, which must still have one key, so the key looks its tenant up.
type diskKey struct {
	disk
	controller *controller
}

// Tenant returns a namespace that has a PVC for the disk or uses it inline, or "".
func (k diskKey) Tenant() string {
	for _, v := range k.controller.pvsByDisk.Get(k.disk) {
		if v.Spec.ClaimRef != nil {
			return v.Spec.ClaimRef.Namespace
		}
	}
	if users := k.controller.podsByDisk.Get(k.disk); len(users) > 0 {
		return users[0].Namespace
	}
	return ""
}

func (c *controller) reconcile(p *loop.Pass, key diskKey) error {
	d := key.disk
	states, exclusive := c.observe(d, p.Now())
	defer c.timerStore.store(d, states)
	originErr := c.observeOrigins(p, states)
	return errors.Join(originErr, c.apply(p, d, states, c.plan(states, exclusive, p.Now())))
}

// apply takes each node's step.
func (c *controller) apply(p *loop.Pass, d disk, states []*diskOnNode, steps []step) error {
	var blocked []*diskOnNode
	var writes []func() error
	for i, next := range steps {
		s := states[i]
		p.WakeAt(s.deadline(p.Now()))
		if s.remembered {
			p.Recheck() // A Node that registers again does not name the disk, so its changes wake nothing.
		}
		switch next {
		case attach:
			writes = append(writes, func() error { return c.attach(p, d, s) })
		case markAttached:
			writes = append(writes, func() error { return c.markAttached(p, d, s) })
		case unmarkAttached:
			writes = append(writes, func() error { return c.setVolumesAttached(p, s.node, d, false) })
		case detach, forceDetach:
			writes = append(writes, func() error { return c.detach(p, d, s) })
		case awaitAttacher:
			c.warnOfDelay(p, s)
		case awaitOtherNode:
			blocked = append(blocked, s)
		case leave:
		}
	}
	// No step of a plan depends on another, so a node whose write hangs holds up no other node.
	err := loop.Parallel(writes, func(write func() error) error { return write() })
	c.warnOfMultiAttach(p, blocked, states)
	return err
}

const (
	// unmountTimeout is how long an unhealthy node gets to unmount a volume that no pod needs there.
	unmountTimeout = 6 * time.Minute
	// attachWarningDelay is how long an attacher may be silent before the pods are told.
	attachWarningDelay = 2 * time.Minute
	// requestLifetime is the longest that the API server works on a request, whether anyone still listens or not.
	requestLifetime = time.Minute
)
