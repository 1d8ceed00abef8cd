package loop

import (
	"encoding/json"
	"math"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/loop/meta"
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
// Give the pass a reason with [Pass.Because].
func (c *Client[T]) Delete(p *Pass, o T, options ...DeleteOption) error {
	d := &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(o.GetUID()))}
	for _, apply := range options {
		apply(o, d)
	}
	if o.GetName() == "" {
		return errNoName
	}
	deletion, _, err := c.deletion(p, KeyOf(o), o, d)
	if err != nil {
		return err
	}
	deletion.harm = p.harmTo(c.API(), o, meta.Delete)
	_, err = p.writer.write(deletion)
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

// deletion prepares the delete of an object or, if o is nil, of a collection. Sending it fills in the reply.
func (c *Client[T]) deletion(p *Pass, key Key, o Object, d *metav1.DeleteOptions) (_ change, reply *kube.Reply, err error) {
	request := c.request(http.MethodDelete, key, "")
	request.Accept = kube.Metadata
	if o == nil {
		request.Accept = kube.MetadataList
	}
	d.APIVersion, d.Kind = "v1", "DeleteOptions"
	request.Body, err = json.Marshal(d)
	reply = &kube.Reply{}
	return change{method: request.Method, target: request.Target, send: func() (_ Object, err error) {
		*reply, err = c.send(p, request, key, o, writeOf(request, o, nil))
		if err == nil && o != nil && c.informer != nil {
			c.informer.ExpectDeleted(p.pending, o, ptr.Deref(d.GracePeriodSeconds, math.MaxInt64))
		}
		return nil, err
	}}, reply, err
}
