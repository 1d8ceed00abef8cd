package attachdetach

import (
	"cmp"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// observe gathers every node that needs a disk or may have it, those of the oldest pods first.
// The disk is exclusive if any of the volumes through which it is needed or attached is for a single writer.
func (c *controller) observe(d disk, now time.Time) (states []*diskOnNode, exclusive bool) {
	timersByNode, byNode := c.timerStore.load(d), map[string]*diskOnNode{}
	at := func(node string) *diskOnNode {
		if byNode[node] == nil {
			byNode[node] = &diskOnNode{nodeName: node, timers: timersByNode[node]}
			states = append(states, byNode[node])
		}
		return byNode[node]
	}
	for _, n := range c.needs(d) {
		s := at(n.user.NodeName)
		if len(s.pods) == 0 || s.pods[len(s.pods)-1].UID != n.user.UID {
			s.pods, s.source = append(s.pods, n.user), n.source
		}
		exclusive = exclusive || singleWriter(&n.source.Spec)
	}
	for _, v := range c.pvsByDisk.Get(d) {
		for _, a := range c.attachmentsByPV.Get(v.Name) {
			at(a.Spec.NodeName)
			exclusive = exclusive || singleWriter(&v.Spec)
		}
	}
	for _, a := range c.attachmentsByDisk.Get(d) {
		at(a.Spec.NodeName)
		exclusive = exclusive || singleWriter(a.Spec.Source.InlineVolumeSpec)
	}
	// These two find an attachment whose PV has been deleted.
	for _, n := range c.nodesByDisk.Get(d) {
		at(n.Name)
	}
	for node := range timersByNode {
		at(node)
	}

	for _, s := range states {
		n, _ := c.nodes.Get("", s.nodeName)
		s.observeNode(n, d, &c.deletedNodes)
		s.attachment, _ = c.attachments.Get("", d.attachmentName(s.nodeName))
		s.updateTimers(now)
	}
	return states, exclusive
}

// A need is a pod that needs a disk on its node, and one of the volumes through which it does.
type need struct {
	user   *pod.Pod
	source source
}

// needs returns who needs a disk attached, the oldest pod first.
func (c *controller) needs(d disk) (needs []need) {
	if driver, _ := c.drivers.Get("", d.driver); !attachRequired(driver) {
		return nil
	}
	for _, user := range c.podsByDisk.Get(d) {
		if s, ok := c.inlineSource(user, d); ok {
			needs = append(needs, need{user, s})
		}
	}
	for _, v := range c.pvsByDisk.Get(d) {
		needs = append(needs, c.needsThroughPV(v)...)
	}
	needs = slices.DeleteFunc(needs, func(n need) bool { return !mayRun(n.user) })
	slices.SortFunc(needs, func(a, b need) int {
		return cmp.Or(a.user.Created.Compare(b.user.Created), cmp.Compare(a.user.UID, b.user.UID), cmp.Compare(a.source.Name, b.source.Name))
	})
	return needs
}

// needsThroughPV returns the pods that may mount the PVC to which a PV is bound.
func (c *controller) needsThroughPV(v *corev1.PersistentVolume) (needs []need) {
	translated, err := volume.AsCSI(v)
	if err != nil || v.Spec.ClaimRef == nil {
		return nil
	}
	pvc, ok := c.pvcs.Get(v.Spec.ClaimRef.Namespace, v.Spec.ClaimRef.Name)
	if !ok || !volume.Bound(v, pvc) {
		return nil
	}
	for user := range c.podsByPVC.Mounting(pvc) {
		needs = append(needs, need{user, source{PersistentVolume: translated}})
	}
	return needs
}

// attachRequired accepts nil for a driver that has no CSIDriver object.
func attachRequired(driver *storagev1.CSIDriver) bool {
	return driver == nil || driver.Spec.AttachRequired == nil || *driver.Spec.AttachRequired
}

// timers holds what the cluster does not record about a disk on a node.
type timers struct {
	idleSince      time.Time // This is when it was first seen without a pod.
	uncertainUntil time.Time // Until then, a write that got no answer may still be carried out.
	// These say which Node last listed an in-tree disk, and whether it was in use, for when that Node is deleted.
	listedBy types.UID
	wasInUse bool
}

func (s *diskOnNode) updateTimers(now time.Time) {
	if len(s.pods) > 0 {
		s.idleSince = time.Time{}
	} else if s.idleSince.IsZero() {
		s.idleSince = now
	}
	if s.attachment != nil || !now.Before(s.uncertainUntil) {
		s.uncertainUntil = time.Time{}
	}
}

// timerStore holds the timers of each disk, by node. An inner map is replaced, and never changed.
type timerStore struct {
	mu    sync.Mutex
	disks map[disk]map[string]timers
}

func (m *timerStore) load(d disk) map[string]timers {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.disks[d]
}

func (m *timerStore) store(d disk, states []*diskOnNode) {
	timersByNode := map[string]timers{}
	for _, s := range states {
		if s.attachment != nil || s.inVolumesAttached || s.remembered || !s.uncertainUntil.IsZero() {
			timersByNode[s.nodeName] = s.timers
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.disks[d] = timersByNode
	if len(timersByNode) == 0 {
		delete(m.disks, d)
	}
}

// on returns the disks that are remembered on a node. It looks at all of them, so it is for rare events.
func (m *timerStore) on(node string) (disks []disk) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for d, timersByNode := range m.disks {
		if _, ok := timersByNode[node]; ok {
			disks = append(disks, d)
		}
	}
	return disks
}
