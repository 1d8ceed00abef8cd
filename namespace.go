package minikcm

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

// WaitForNamespace returns when a namespace is usable: it exists, and has the default ServiceAccount and
// the root CA's ConfigMap if the loops that make those are running. One that is being deleted is an error.
func (m *Manager) WaitForNamespace(ctx context.Context, name string) error {
	const period = 10 * time.Millisecond
	for {
		final, err := m.checkNamespace(ctx, name)
		if err == nil {
			return nil
		}
		if final || !timing.Sleep(ctx, period) {
			return fmt.Errorf("minikcm: the namespace %q is not usable: %w", name, errors.Join(err, ctx.Err()))
		}
	}
}

func (m *Manager) checkNamespace(ctx context.Context, name string) (final bool, err error) {
	select {
	case <-m.done:
		return true, errors.New("the manager has stopped")
	default:
	}
	if name == "" {
		return true, errors.New("it has no name")
	}
	reader := m.supervisor.Reader()
	namespace, err := kube.Exchange[corev1.Namespace](ctx, reader, http.MethodGet, kube.Target{API: kinds.Namespaces.API(), Name: name}, nil)
	if err != nil {
		return false, err
	}
	if loop.Terminating(namespace) {
		return true, errors.New("it is being deleted")
	}
	for _, object := range furnishingsOf(m.config.Loops) {
		target := kube.Target{API: object.API, Namespace: name, Name: object.Name}
		if _, err := kube.Exchange[metav1.PartialObjectMetadata](ctx, reader, http.MethodGet, target, nil); err != nil {
			return false, err
		}
	}
	return false, nil
}

// furnishingsOf returns the objects that the running loops put into each namespace.
func furnishingsOf(running []loop.Spec) (objects []loop.Ref) {
	for _, c := range controllers.All(controllers.Config{}) {
		runs := slices.ContainsFunc(running, func(spec loop.Spec) bool { return spec.Name == c.Name })
		if runs && c.Furnishes.Name != "" {
			objects = append(objects, c.Furnishes)
		}
	}
	return objects
}
