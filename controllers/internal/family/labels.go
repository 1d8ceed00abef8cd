package family

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/minikcm/minikcm/loop"
)

// CheckLabels fails if the owner's selector does not match a child that has just been created, as when a webhook overwrites a label.
// The owner would release that child and create another, without end. So the owner backs off, and gets one warning.
//
// The first such child is kept, to show what was done to it. Later ones are deleted at once, so that they do not pile up.
func (f *Family[O, C]) CheckLabels(p *loop.Pass, owner O, created C) error {
	selector, err := f.selectorOf(owner)
	if err != nil || selector.Matches(labels.Set(created.GetLabels())) {
		return err
	}
	kind := f.Children.API().Kind
	f.Owners.Undone(p, owner, "Something, such as a webhook, changes the labels of each new %s, so that the selector does not match", kind)
	mismatch := loop.BadInput(fmt.Errorf("the labels of each new %s are changed, so that the selector does not match", kind))
	if _, again := f.hadMismatch.Get(owner.GetUID()); again {
		relabelled := p.Because("LabelsChanged", f.Owners.Cause(owner), "admission has changed its labels, so that its owner does not select it")
		return errors.Join(mismatch, f.Children.Delete(relabelled, created))
	}
	f.hadMismatch.Add(owner.GetUID(), struct{}{})
	return mismatch
}
