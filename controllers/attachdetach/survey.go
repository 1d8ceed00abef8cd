package attachdetach

import (
	"cmp"
	"slices"
	"sync"
	"time"

	storagev1 "k8s.io/api/storage/v1"

	"github.com/minikcm/minikcm/controllers/internal/pod"
	"github.com/minikcm/minikcm/controllers/internal/volume"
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
	for _, user := range c.candidates(d) {
		if source, ok := c.needs(user, d); ok {
			s := at(user.NodeName)
			s.pods, s.source = append(s.pods, user), source
			exclusive = exclusive || singleWriter(&source.Spec)
		}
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

// candidates returns the pods that may need a disk attached, oldest first.
func (c *controller) candidates(d disk) []*pod.Pod {
	if driver, _ := c.drivers.Get("", d.driver); !attachRequired(driver) {
		return nil
	}
	pods := c.podsByDisk.Get(d)
	for _, v := range c.volumesByDisk.Get(d) {
		for _, claim := range volume.Holder(v) {
			pods = append(pods, c.podsByClaim.Get(claim)...)
		}
	}
	slices.SortFunc(pods, func(a, b *pod.Pod) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.UID, b.UID)) })
	return slices.Compact(pods)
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
