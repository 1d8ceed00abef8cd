package loop

import (
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/runtime/record"
	"github.com/minikcm/minikcm/loop/meta"
)

// DeleteAll deletes every object of the kind in a namespace, leaving their dependents to the
// garbage collector, and reports whether there was any. No pass waits for the cache to show it.
// The record gets a line for each object, except that Events share one.
func (c *Client[T]) DeleteAll(p *Pass, namespace string) (some bool, err error) {
	if namespace == "" || !c.API().Namespaced {
		return false, fmt.Errorf("%s can be deleted together only within a namespace", c.API().Resource)
	}
	options := &metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	deletion, reply, err := c.deletion(p, Key{Namespace: namespace}, nil, options)
	if err != nil {
		return false, err
	}
	send := deletion.send
	deletion.harm = harm{reason: p.why}
	deletion.harm.action = meta.Delete
	deletion.send = func() (Object, error) {
		return nil, c.accountForEach(p, namespace, deletion.harm, func() (kube.Reply, error) {
			_, err := send()
			return *reply, err
		})
	}
	_, err = p.writer.write(deletion)
	return err == nil && kube.HasItems(*reply), err
}

// namesByUID maps the UIDs of some objects to their names.
type namesByUID = map[types.UID]string

// accountForEach sends the delete of a collection. One that fails may have deleted any part of it, and does not tell which.
// So the collection is listed before and, after a failure, again.
func (c *Client[T]) accountForEach(p *Pass, namespace string, h harm, send func() (kube.Reply, error)) error {
	account := func(uid types.UID, name string, unconfirmed bool) {
		h.object = record.Subject{Kind: record.KindOf(c.API().GroupKind()), Namespace: namespace, Name: name, UID: uid}
		entry := p.entryFor(h)
		entry.Unconfirmed = unconfirmed
		p.account(entry, false)
	}
	if c.API().GroupResource() == kube.Events.GroupResource() {
		reply, err := send()
		if err == nil && kube.HasItems(reply) || kube.Uncertain(err) {
			account("", "*", err != nil)
		}
		return err
	}

	before, err := c.staying(p, namespace)
	if err != nil {
		return err
	}
	defer p.loop.manager.origins.Begin(slices.Collect(maps.Keys(before))...)()
	reply, err := send()
	if err == nil {
		// The answer has the objects as they were before, and also those that were made after the list.
		_ = kube.EachItem(reply, func(raw kube.Raw) error { // What a damaged answer lacks is found below.
			var o metav1.PartialObjectMetadata
			err := raw.Into(&o)
			if _, stayed := before[o.UID]; err == nil && (stayed || !Terminating(&o)) {
				account(o.UID, o.Name, false)
				delete(before, o.UID)
			}
			return err
		})
	}
	if len(before) == 0 || Postponed(err) || apierrors.IsMethodNotSupported(err) {
		return err
	}
	after, _ := c.staying(p, namespace) // If that fails too, any of them may be gone.
	for uid, name := range before {
		if _, stays := after[uid]; !stays {
			account(uid, name, true)
		}
	}
	return err
}

// staying lists the objects whose deletion has not begun. A kind that has no verb list counts as having none.
func (c *Client[T]) staying(p *Pass, namespace string) (namesByUID, error) {
	names := namesByUID{}
	err := Connect(c.loop, Metadata(c.API())).LiveEach(p, Filter{Namespace: namespace}, func(o *metav1.PartialObjectMetadata) {
		if !Terminating(o) {
			names[o.UID] = o.Name
		}
	})
	if err != nil && !apierrors.IsMethodNotSupported(err) {
		return nil, err
	}
	return names, nil
}
