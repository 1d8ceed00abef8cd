package loop

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/minikcm/minikcm/internal/base/overlay"
	"github.com/minikcm/minikcm/internal/runtime/informer"
)

// An update replaces the whole object, so it would erase the fields that the Go type lacks: those of another
// Kubernetes release, or those of a custom resource that its struct leaves out. A patch is no way round that, since
// stock RBAC allows many loops only to update. This file keeps such fields, at the cost of a read before each update.

// withUnknownFields returns, as JSON, the stored object with the changes that turn original into edited.
func (c *Client[T]) withUnknownFields(p *Pass, original T, edited runtime.Object) ([]byte, error) {
	key := KeyOf(original)
	client := Connect(c.loop, Typed[*unstructured.Unstructured](c.API()))
	read := client.Live
	if c.informer != nil {
		read = client.LiveByList // Whatever is cached may be listed, while the loop's account may lack the right to get it.
	}
	stored, found, err := read(p, key)
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading the %s %q, to keep the fields that this program does not know: %w", c.API().Kind, key, err)
	case !found:
		err = apierrors.NewNotFound(c.API().GroupResource(), key.Name)
	case stored.GetResourceVersion() != original.GetResourceVersion():
		err = apierrors.NewConflict(c.API().GroupResource(), key.Name, informer.ErrStale)
	}
	if err != nil {
		if c.informer != nil {
			c.informer.ExpectAfterFailure(p.pending, key, original, err)
		}
		return nil, err
	}
	before, err := runtime.DefaultUnstructuredConverter.ToUnstructured(original)
	if err != nil {
		return nil, err
	}
	after, err := runtime.DefaultUnstructuredConverter.ToUnstructured(edited)
	if err != nil {
		return nil, err
	}
	return json.Marshal(overlay.Changes(stored.Object, before, after))
}
