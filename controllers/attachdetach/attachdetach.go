// Package attachdetach attaches CSI volumes to the nodes whose pods need them, and detaches them afterwards.
//
// It reads pods, claims, volumes, nodes and CSI drivers. It creates and deletes VolumeAttachments, which a driver's attacher
// carries out, and lists in a node's status what the kubelet may mount. A pass deals with one disk on all nodes, and sees
// its own writes, so nothing else can come between finding a disk unattached and attaching it.
package attachdetach

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"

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
	claims      *loop.Kind[*corev1.PersistentVolumeClaim]
	volumes     *loop.Kind[*corev1.PersistentVolume]
	nodes       *loop.Kind[*corev1.Node]
	drivers     *loop.Kind[*storagev1.CSIDriver]
	attachments *loop.Kind[*storagev1.VolumeAttachment]

	podsByClaim         volume.Users
	podsByDisk          loop.Index[*pod.Pod, disk] // those that spell it out
	volumesByDisk       loop.Index[*corev1.PersistentVolume, disk]
	podsByNode          loop.Index[*pod.Pod, string]
	nodesByDisk         loop.Index[*corev1.Node, disk]
	attachmentsByDisk   loop.Index[*storagev1.VolumeAttachment, disk] // those that spell it out
	attachmentsByVolume loop.Index[*storagev1.VolumeAttachment, string]
	attachmentsByNode   loop.Index[*storagev1.VolumeAttachment, string]

	queue    *loop.Queue[diskKey]
	podQueue *loop.Queue[loop.Key]
	memory   memory
	inline   inlineVolumes
	departed departedNodes
}

// Setup is the loop.
func (config Config) Setup(l *loop.Loop) {
	l.ReportAs("attachdetach-controller")
	c := &controller{
		Config:      config,
		pods:        loop.Watch(l, pod.Resource),
		claims:      loop.Watch(l, kinds.PersistentVolumeClaims),
		volumes:     loop.Watch(l, kinds.PersistentVolumes),
		nodes:       loop.Watch(l, kinds.Nodes),
		drivers:     loop.Watch(l, kinds.CSIDrivers),
		attachments: loop.Watch(l, kinds.VolumeAttachments),
		memory:      memory{disks: map[disk]map[string]memo{}},
		inline:      inlineVolumes{positions: map[types.UID]map[disk]int{}},
	}
	c.podsByClaim = volume.PodsByClaim(c.pods)
	c.podsByDisk = loop.NewIndex(c.pods, "attach/disk", inlineDisks)
	c.volumesByDisk = loop.NewIndex(c.volumes, "attach/disk", volumeDisk)
	c.nodesByDisk = loop.NewIndex(c.nodes, "attach/disk", listedDisks)
	c.attachmentsByDisk = loop.NewIndex(c.attachments, "attach/disk", attachmentDisk)
	c.attachmentsByVolume = loop.NewIndex(c.attachments, "attach/volume", attachmentVolume)
	c.podsByNode = pod.ByNode(c.pods)
	c.attachmentsByNode = loop.NewIndex(c.attachments, "attach/node", func(a *storagev1.VolumeAttachment) []string {
		return []string{a.Spec.NodeName}
	})
	c.queue = loop.NewQueue(l, "pvcs", c.sync)
	c.podQueue = loop.NewQueue(l, "attach_unsupported", c.warnOfUnsupported)
	c.watch()
	c.watchStrays(l)
}

// A diskKey is a disk in the queue. Namespaces can share a disk, which must still have one key, so the key looks its tenant up.
type diskKey struct {
	disk
	controller *controller
}

// Tenant returns a namespace that has a claim on the disk or spells it out, or "".
func (k diskKey) Tenant() string {
	for _, v := range k.controller.volumesByDisk.Get(k.disk) {
		if v.Spec.ClaimRef != nil {
			return v.Spec.ClaimRef.Namespace
		}
	}
	if users := k.controller.podsByDisk.Get(k.disk); len(users) > 0 {
		return users[0].Namespace
	}
	return ""
}

func (c *controller) sync(p *loop.Pass, key diskKey) error {
	d := key.disk
	sites, exclusive := c.survey(d, p.Now())
	defer c.memory.store(d, sites)
	var blocked []*site
	var writes []func() error
	for i, next := range c.plan(sites, exclusive, p.Now()) {
		s := sites[i]
		p.WakeAt(s.deadline(p.Now()))
		switch next {
		case attach:
			writes = append(writes, func() error { return c.attach(p, d, s) })
		case report:
			writes = append(writes, func() error { return c.report(p, d, s) })
		case retract:
			writes = append(writes, func() error { return c.list(p, s.node, d, false) })
		case detach, forceDetach:
			writes = append(writes, func() error { return c.detach(p, d, s) })
		case awaitAttacher:
			c.explainDelay(p, s)
		case awaitOtherNode:
			blocked = append(blocked, s)
		case leave:
		}
	}
	// No step of a plan depends on another, so a node whose write hangs holds up no other node.
	err := loop.Parallel(writes, func(write func() error) error { return write() })
	c.explainConflicts(p, blocked, sites)
	return err
}

const (
	// unmountPatience is how long an unhealthy node gets to unmount a volume that no pod needs there.
	unmountPatience = 6 * time.Minute
	// attachPatience is how long an attacher may be silent before the pods are told.
	attachPatience = 2 * time.Minute
	// requestLifetime is the longest that the API server works on a request, whether anyone still listens or not.
	requestLifetime = time.Minute
)
