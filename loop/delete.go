package loop

import (
	"encoding/json"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/internal/kube"
)

// A DeleteOption refines a delete.
type DeleteOption func(Object, *metav1.DeleteOptions)

// IfUnchanged makes a delete fail with a conflict if the object has changed since it was read.
func IfUnchanged() DeleteOption {
	return func(o Object, d *metav1.DeleteOptions) { d.Preconditions.ResourceVersion = new(o.GetResourceVersion()) }
}

// AtOnce deletes with no grace period.
func AtOnce() DeleteOption {
	return func(_ Object, d *metav1.DeleteOptions) { d.GracePeriodSeconds = new(int64(0)) }
}

// Propagate says what becomes of the object's dependents.
func Propagate(policy metav1.DeletionPropagation) DeleteOption {
	return func(_ Object, d *metav1.DeleteOptions) { d.PropagationPolicy = &policy }
}

// Delete deletes an object, and never another of the same name. One that is already gone is no error.
func (c *Client[T]) Delete(p *Pass, o T, options ...DeleteOption) error {
	d := &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(o.GetUID()))}
	for _, apply := range options {
		apply(o, d)
	}
	if o.GetName() == "" {
		return errNoName
	}
	_, err := c.remove(p, KeyOf(o), o, d)
	if kube.Absent(err) || apierrors.IsConflict(err) && d.Preconditions.ResourceVersion == nil && c.replaced(p, o) {
		return nil
	}
	return err
}

// replaced reports whether o's name is certain to be free, or another object's.
func (c *Client[T]) replaced(p *Pass, o T) bool {
	live, found, err := c.LiveByList(p, KeyOf(o))
	return err == nil && (!found || live.GetUID() != o.GetUID())
}

// DeleteAll deletes every object of the kind in a namespace, leaving their dependents to the
// garbage collector, and reports whether there was any. No pass waits for the cache to show it.
func (c *Client[T]) DeleteAll(p *Pass, namespace string) (some bool, err error) {
	if namespace == "" || !c.API().Namespaced {
		return false, fmt.Errorf("%s can be deleted together only within a namespace", c.API().Resource)
	}
	reply, err := c.remove(p, Key{Namespace: namespace}, nil, &metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	return err == nil && kube.HasItems(reply), err
}

func (c *Client[T]) remove(p *Pass, key Key, o Object, d *metav1.DeleteOptions) (reply kube.Reply, err error) {
	request := c.request(http.MethodDelete, key, "")
	request.Accept = kube.Metadata
	if o == nil {
		request.Accept = kube.MetadataList
	}
	d.APIVersion, d.Kind = "v1", "DeleteOptions"
	request.Body, err = json.Marshal(d)
	if err != nil {
		return reply, err
	}
	_, err = p.writer.write(change{method: request.Method, target: request.Target, send: func() (_ Object, err error) {
		reply, err = c.send(p, request, key, o, writeOf(request, o, nil))
		if err == nil && o != nil && c.informer != nil {
			c.informer.ExpectDeleted(p.pending, o)
		}
		return nil, err
	}})
	return reply, err
}
