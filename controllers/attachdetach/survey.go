package attachdetach

import (
	"cmp"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// survey gathers every node that needs a disk or may have it, those of the oldest pods first.
// The disk is exclusive if any of the volumes through which it is needed or attached is for a single writer.
func (c *controller) survey(d disk, now time.Time) (sites []*site, exclusive bool) {
	memos, byNode := c.memory.load(d), map[string]*site{}
	at := func(node string) *site {
		if byNode[node] == nil {
			byNode[node] = &site{nodeName: node, memo: memos[node]}
			sites = append(sites, byNode[node])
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
	for _, v := range c.volumesByDisk.Get(d) {
		for _, a := range c.attachmentsByVolume.Get(v.Name) {
			at(a.Spec.NodeName)
			exclusive = exclusive || singleWriter(&v.Spec)
		}
	}
	for _, a := range c.attachmentsByDisk.Get(d) {
		at(a.Spec.NodeName)
		exclusive = exclusive || singleWriter(a.Spec.Source.InlineVolumeSpec)
	}
	// These two find an attachment whose volume has been deleted.
	for _, n := range c.nodesByDisk.Get(d) {
		at(n.Name)
	}
	for node := range memos {
		at(node)
	}

	for _, s := range sites {
		n, _ := c.nodes.Get("", s.nodeName)
		s.see(n, d, &c.departed)
		s.attachment, _ = c.attachments.Get("", d.attachmentName(s.nodeName))
		s.age(now)
	}
	return sites, exclusive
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
	for _, v := range c.volumesByDisk.Get(d) {
		needs = append(needs, c.needsThrough(v)...)
	}
	needs = slices.DeleteFunc(needs, func(n need) bool { return !mayRun(n.user) })
	slices.SortFunc(needs, func(a, b need) int {
		return cmp.Or(a.user.Created.Compare(b.user.Created), cmp.Compare(a.user.UID, b.user.UID), cmp.Compare(a.source.Name, b.source.Name))
	})
	return needs
}

// needsThrough returns the pods that may mount the claim to which a volume is bound.
func (c *controller) needsThrough(v *corev1.PersistentVolume) (needs []need) {
	translated, err := volume.AsCSI(v)
	if err != nil || v.Spec.ClaimRef == nil {
		return nil
	}
	claim, ok := c.claims.Get(v.Spec.ClaimRef.Namespace, v.Spec.ClaimRef.Name)
	if !ok || !volume.Bound(v, claim) {
		return nil
	}
	for user := range c.podsByClaim.Mounting(claim) {
		needs = append(needs, need{user, source{PersistentVolume: translated}})
	}
	return needs
}

// attachRequired takes nil for a driver that has no object.
func attachRequired(driver *storagev1.CSIDriver) bool {
	return driver == nil || driver.Spec.AttachRequired == nil || *driver.Spec.AttachRequired
}

// A memo is what the cluster does not record about a site.
type memo struct {
	idleSince  time.Time // when it was first seen without a pod
	doubtUntil time.Time // until when a create that got no answer may still land
}

func (s *site) age(now time.Time) {
	if len(s.pods) > 0 {
		s.idleSince = time.Time{}
	} else if s.idleSince.IsZero() {
		s.idleSince = now
	}
	if s.attachment != nil || !now.Before(s.doubtUntil) {
		s.doubtUntil = time.Time{}
	}
}

// memory holds the memos of each disk, by node. An inner map is replaced, and never changed.
type memory struct {
	mu    sync.Mutex
	disks map[disk]map[string]memo
}

func (m *memory) load(d disk) map[string]memo {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.disks[d]
}

func (m *memory) store(d disk, sites []*site) {
	memos := map[string]memo{}
	for _, s := range sites {
		if s.attachment != nil || s.reported || !s.doubtUntil.IsZero() {
			memos[s.nodeName] = s.memo
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.disks[d] = memos; len(memos) == 0 {
		delete(m.disks, d)
	}
}

// on returns the disks that are remembered on a node. It looks at all of them, so it is for rare events.
func (m *memory) on(node string) (disks []disk) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for d, memos := range m.disks {
		if _, ok := memos[node]; ok {
			disks = append(disks, d)
		}
	}
	return disks
}
