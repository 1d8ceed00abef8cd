package loop

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"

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
		o.SetName(c.loop.names.pick(o, p.began, c.informer))
	}
	request := c.request(http.MethodPost, Key{Namespace: o.GetNamespace()}, "")
	var err error
	request.Body, request.ContentType, err = c.source.Encode(o, c.loop.asLoop)
	if err != nil {
		return none, err
	}
	request.Owner = firstOwner(o)
	named := request.Target
	named.Name = o.GetName()
	return typed[T](p.writer.write(change{
		method: request.Method, target: named, after: o, harm: p.harmOfCreate(c.API(), o),
		send:   func() (Object, error) { return c.sendCreate(p, request, o, generated) },
		assume: func() (Object, error) { return c.assumeCreated(o) },
	}))
}

func (c *Client[T]) sendCreate(p *Pass, request kube.Request, o Whole, generatedName bool) (Object, error) {
	if !generatedName {
		named := request.Target
		named.Name = o.GetName()
		w := write{id: func() string { return writeID(request.Method, named, "") }, change: func() any { return "create" }}
		return c.write(p, request, KeyOf(o), nil, w)
	}
	// The content stands for the name, so that the pod of a mended template is no repeat of the last.
	w := write{id: func() string { return writeID(request.Method, request.Target, contentID(request.Body, o.GetName())) }}
	created, err := c.write(p, request, KeyOf(o), nil, w)
	c.loop.names.noteOutcome(o, err, c.informer)
	return created, err
}

func (c *Client[T]) assumeCreated(o Whole) (Object, error) {
	if c.predictRefusal != nil {
		if err := c.predictRefusal(o); err != nil {
			return nil, predictedRefusal{err}
		}
	}
	created := o.DeepCopyObject().(Whole)
	created.SetUID(uuid.NewUUID())
	return c.source.Project(created), nil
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
	return typed[T](p.writer.write(change{
		method: request.Method, target: request.Target, before: o, after: edited,
		harm: p.finalizerHarm(c.API(), o, edited.(T).GetFinalizers()), changesSpec: subresource == "",
		send:   func() (Object, error) { return c.sendUpdate(p, request, o, edited) },
		assume: func() (Object, error) { return edited.(T), nil },
	}))
}

func (c *Client[T]) sendUpdate(p *Pass, request kube.Request, o T, edited runtime.Object) (Object, error) {
	put := func() (T, error) {
		if c.loop.manager.informers.MayLackFields(c.API()) {
			body, err := c.withUnknownFields(p, o, edited)
			if err != nil {
				return o, err
			}
			request.Body, request.ContentType = body, kube.JSON
		}
		describe := func() any { return difference(Object(o).(runtime.Object), edited) }
		return c.write(p, request, KeyOf(o), o, writeOf(request, o, describe))
	}
	if c.informer == nil {
		return put()
	}
	return informer.UpdateExclusively(c.informer, p.pending, o, put)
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
	// FieldManager, unless it is empty, is the name under which the API server records the change, in place of the program's.
	FieldManager string
	// Apply makes it a server-side apply, which takes the fields over from other managers. It needs a FieldManager.
	Apply bool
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
	if patch.FieldManager != "" {
		request.Query = url.Values{"fieldManager": {patch.FieldManager}}
	}
	switch {
	case patch.Apply:
		request.ContentType = string(types.ApplyYAMLPatchType)
		request.Query = url.Values{"fieldManager": {patch.FieldManager}, "force": {"true"}}
		body["apiVersion"], body["kind"], meta["name"] = c.API().GroupVersion().String(), c.API().Kind, o.GetName()
	case patch.Strategic:
		request.ContentType = string(types.StrategicMergePatchType)
	}
	var err error
	request.Body, err = json.Marshal(body)
	if err != nil {
		return o, err
	}
	return typed[T](p.writer.write(change{
		method: request.Method, target: request.Target, after: patch.Fields, harm: p.finalizerHarm(c.API(), o, finalizersAfter(o, meta, patch)),
		send: func() (Object, error) {
			return c.write(p, request, KeyOf(o), o, writeOf(request, o, func() any { return patch.Fields }))
		},
		assume: func() (Object, error) { return o, nil },
	}))
}
