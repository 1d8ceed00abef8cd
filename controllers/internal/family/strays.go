package family

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/minikcm/minikcm/loop"
)

// Vet fails if a child that has just been created is a stray: its owner's selector does not match it, as after a webhook
// that overwrites a label. The owner would release it and make another, without end. So the owner rests, and gets one warning.
//
// An owner's first stray is left, which shows what was done to it. Later ones are deleted at once, so that they do not pile up.
func (f *Family[O, C]) Vet(p *loop.Pass, owner O, created C) error {
	selector, err := Compile(f.Selector(owner))
	if err != nil || selector.Matches(labels.Set(created.GetLabels())) {
		return err
	}
	kind := f.Children.API().Kind
	f.Owners.Undone(p, owner, "Something, such as a webhook, changes the labels of each new %s, so that the selector does not match", kind)
	stray := loop.BadInput(fmt.Errorf("the labels of each new %s are changed, so that the selector does not match", kind))
	if _, again := f.strayed.Get(owner.GetUID()); again {
		return errors.Join(stray, f.Children.Delete(p, created))
	}
	f.strayed.Add(owner.GetUID(), struct{}{})
	return stray
}
