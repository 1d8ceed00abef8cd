package loop

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/runtime/informer"
)

// A Whole is an object in the form that the API server takes.
type Whole interface {
	metav1.Object
	runtime.Object
}

// Create creates an object, and may change its argument. If that has a generateName and no name,
// a create whose reply was lost is never followed by a twin.
func (c *Client[T]) Create(p *Pass, o Whole) (T, error) {
	var none T
	generated := o.GetName() == "" && o.GetGenerateName() != ""
	if generated {
		o.SetName(c.loop.names.pick(o, p.began, c.cache))
	}
	request := c.request(http.MethodPost, Key{Namespace: o.GetNamespace()}, "")
	var err error
	if request.Body, request.ContentType, err = c.source.Encode(o, c.loop.asLoop); err != nil {
		return none, err
	}
	request.Owner = firstOwner(o)
	named := request.Target
	named.Name = o.GetName()
	if p.Rehearsal() {
		p.pretend(request.Method, named, nil, o)
		o.SetUID(uuid.NewUUID())
		return as[T](c.source.Project(o)), nil
	}
	w := write{id: func() string { return writeID(request.Method, named, "") }}
	if generated {
		// The content stands for the name, so that the pod of a mended template is no repeat of the last.
		w.id = func() string { return writeID(request.Method, request.Target, contentID(request.Body, o.GetName())) }
	} else {
		w.change = func() any { return "create" }
	}
	created, err := c.write(p, request, KeyOf(o), nil, w)
	if generated {
		c.loop.names.noteOutcome(o, err, c.cache)
	}
	return created, err
}

// Update lets edit change a copy of o, and sends that if it differs. It returns the object as it now is.
// It fails with a conflict if the object has changed since o was read. Stored fields that T lacks are kept.
func (c *Client[T]) Update(p *Pass, o T, edit func(T)) (T, error) {
	return c.UpdateSubresource(p, o, "", edit)
}

// UpdateStatus is [Client.Update] for the status subresource.
func (c *Client[T]) UpdateStatus(p *Pass, o T, edit func(T)) (T, error) {
	return c.UpdateSubresource(p, o, "status", edit)
}

// UpdateSubresource is [Client.Update] for a subresource that takes the whole object.
func (c *Client[T]) UpdateSubresource(p *Pass, o T, subresource string, edit func(T)) (T, error) {
	whole, ok := Object(o).(runtime.Object)
	if !ok || c.source.Partial() {
		return o, fmt.Errorf("only part of each %s is cached, so it can be patched but not updated", c.API().Kind)
	}
	edited := whole.DeepCopyObject()
	before, _, err := c.source.Encode(edited, c.loop.asLoop)
	if err != nil {
		return o, err
	}
	edit(edited.(T))
	request := c.request(http.MethodPut, KeyOf(o), subresource)
	request.Body, request.ContentType, err = c.source.Encode(edited, c.loop.asLoop)
	if err != nil || bytes.Equal(before, request.Body) {
		return o, err
	}
	if p.Rehearsal() {
		p.pretend(request.Method, request.Target, o, edited)
		return edited.(T), nil
	}
	put := func() (T, error) {
		if c.loop.manager.informers.MayLackFields(c.API()) {
			request.ContentType = kube.JSON
			if request.Body, err = c.withUnknownFields(p, o, edited); err != nil {
				return o, err
			}
		}
		return c.write(p, request, KeyOf(o), o, writeOf(request, o, func() any { return difference(whole, edited) }))
	}
	if c.cache == nil {
		return put()
	}
	return informer.TakeTurn(c.cache, p.pending, o, put)
}

// Fields is a JSON object in a patch.
type Fields = map[string]any

// Patch is a change to part of an object. It never applies to another object of the same name.
type Patch struct {
	// Fields is a JSON merge patch, in which a list is replaced whole and nil removes a field.
	Fields Fields
	// Strategic merges lists by their keys instead, which works for built-in kinds only.
	Strategic bool
	// Subresource is empty, or for instance "status".
	Subresource string
	// IfUnchanged makes it fail with a conflict if the object has changed since it was read.
	IfUnchanged bool
}

// Patch changes part of an object, and returns the object as it now is.
func (c *Client[T]) Patch(p *Pass, o T, patch Patch) (T, error) {
	meta := Fields{"uid": o.GetUID()}
	if given, ok := patch.Fields["metadata"].(Fields); ok {
		maps.Copy(meta, given)
	} else if patch.Fields["metadata"] != nil {
		return o, fmt.Errorf("a patch's metadata must be of the type Fields, not %T", patch.Fields["metadata"])
	}
	if patch.IfUnchanged {
		meta["resourceVersion"] = o.GetResourceVersion()
	}
	body := Fields{}
	maps.Copy(body, patch.Fields)
	body["metadata"] = meta

	request := c.request(http.MethodPatch, KeyOf(o), patch.Subresource)
	request.ContentType = string(types.MergePatchType)
	if patch.Strategic {
		request.ContentType = string(types.StrategicMergePatchType)
	}
	var err error
	if request.Body, err = json.Marshal(body); err != nil {
		return o, err
	}
	if p.Rehearsal() {
		p.pretend(request.Method, request.Target, nil, patch.Fields)
		return o, nil
	}
	return c.write(p, request, KeyOf(o), o, writeOf(request, o, func() any { return patch.Fields }))
}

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
	if request.Body, err = json.Marshal(d); err != nil {
		return reply, err
	}
	if p.Rehearsal() {
		p.pretend(request.Method, request.Target, nil, nil)
		return reply, nil
	}
	reply, err = c.send(p, request, key, o, writeOf(request, o, nil))
	if err == nil && o != nil && c.cache != nil {
		c.cache.ExpectDeleted(p.pending, o)
	}
	return reply, err
}

// write sends a request that answers with the object. On failure it returns base, the object as it was read.
func (c *Client[T]) write(p *Pass, request kube.Request, key Key, base Object, w write) (T, error) {
	reply, err := c.send(p, request, key, base, w)
	if err != nil {
		return as[T](base), err
	}
	written, err := c.decode(reply)
	if err != nil {
		if c.cache != nil {
			c.cache.ExpectUnknown(p.pending, key)
		}
		return as[T](base), err
	}
	if c.cache != nil {
		c.cache.ExpectWritten(p.pending, written)
	}
	if w.change != nil && !c.shared && key.Name != "" { // A review has no name, and stores nothing.
		request.Target.Name = key.Name
		c.watchForFight(p, as[T](written), request.Target, w.change)
	}
	return as[T](written), nil
}

func (c *Client[T]) send(p *Pass, request kube.Request, key Key, base Object, w write) (reply kube.Reply, err error) {
	if err := c.loop.cutOff(c.cache); err != nil {
		return reply, err
	}
	if base != nil {
		request.Owner = firstOwner(base)
		w.warn = func(reason, message string) { c.Warn(p, as[T](base), reason, "%s", message) }
	}
	err = p.attempt(w, func() (err error) {
		reply, err = c.loop.asLoop.Do(p.ctx, request)
		return err
	})
	if err != nil && c.cache != nil && key.Name != "" {
		c.cache.ExpectAfterFailure(p.pending, key, base, err)
	}
	if base != nil && kube.TooLarge(err) { // A status that cannot be written cannot tell of it either.
		w.warn("ObjectTooLarge", fmt.Sprint("It cannot be changed, since it would be too large to store. Make it smaller: ", err))
	}
	return reply, err
}

func firstOwner(o Object) types.UID {
	if owners := o.GetOwnerReferences(); len(owners) > 0 {
		return owners[0].UID
	}
	return ""
}
