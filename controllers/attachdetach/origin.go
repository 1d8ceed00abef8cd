package attachdetach

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/loop"
)

// An origin says whether a VolumeAttachment is the loop's to delete. A backup tool, for one, may attach a disk that no pod needs.
// As upstream does, a leader takes on those that are there when it begins, and any that a pod comes to need.
type origin uint8

const (
	unchecked origin = iota + 1
	own
	foreign
)

func (c *controller) watchOrigins() {
	c.origins = loop.NewMemory[origin](c.attachments)
	note := func(first origin) func(old, current *storagev1.VolumeAttachment) {
		return func(old, current *storagev1.VolumeAttachment) {
			if old == nil {
				c.origins.Update(current, func(known origin) origin { return cmp.Or(known, first) })
			}
		}
	}
	c.attachments.OnLaterChange(note(unchecked))
	c.attachments.OnChange(note(own)) // That leaves it only those that are there at the start.
}

// observeOrigins marks the attachments that are, or may be, foreign.
func (c *controller) observeOrigins(p *loop.Pass, states []*diskOnNode) error {
	var errs []error
	for _, s := range states {
		if s.attachment == nil {
			continue
		}
		found, _ := c.origins.Get(s.attachment)
		var err error
		switch {
		case len(s.pods) > 0 || s.inVolumesAttached:
			found = own
		case found != own && found != foreign:
			found, err = askOrigin(p, s.attachment)
		}
		c.origins.Set(s.attachment, found)
		s.foreign = found != own
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// askOrigin reads the field managers, which no cache has. They also give away an earlier leader's create that has landed late.
func askOrigin(p *loop.Pass, a *storagev1.VolumeAttachment) (origin, error) {
	live, err := loop.GetJSON[metav1.PartialObjectMetadata](p, "/apis/storage.k8s.io/v1/volumeattachments/"+a.Name, nil)
	if err != nil {
		return unchecked, fmt.Errorf("asking who has made the VolumeAttachment %s: %w", a.Name, err)
	}
	isManager := func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == "kube-controller-manager" }
	if len(live.ManagedFields) == 0 || slices.ContainsFunc(live.ManagedFields, isManager) {
		return own, nil
	}
	return foreign, nil
}
