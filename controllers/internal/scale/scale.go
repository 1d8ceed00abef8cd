// Package scale finds the scale subresource of an object that a reference names.
package scale

import (
	"errors"
	"fmt"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/minikcm/minikcm/loop"
)

// ErrUnscalable is the error for a kind that has no scale. Only a change of the catalog cures it.
var ErrUnscalable = errors.New("is not a namespaced kind with a scale subresource")

// Read asks the API server for an object's scale, and says where its kind is served.
func Read(p *loop.Pass, catalog *loop.Catalog, apiVersion, kind string, key loop.Key) (*autoscalingv1.Scale, loop.API, error) {
	named := schema.FromAPIVersionAndKind(apiVersion, kind).GroupKind()
	offer, served := catalog.Find(named)
	if !served || !offer.Scalable || !offer.Namespaced {
		return nil, offer.API, fmt.Errorf("%s %w", named, ErrUnscalable)
	}
	scale, err := loop.LiveScale(p, offer.API, key)
	if apierrors.IsInternalError(err) && strings.Contains(err.Error(), "replicas field") {
		err = loop.BadInput(err) // That is the API server's answer for a custom resource that does not say how many it wants.
	}
	return scale, offer.API, err
}
