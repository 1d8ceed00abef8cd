package whatif

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

var definitions = loop.API{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition", Resource: "customresourcedefinitions"}

// cleanUpFinalizer is the one by which the API server holds a CRD until it has deleted the objects of that kind.
const cleanUpFinalizer = "customresourcecleanup.apiextensions.k8s.io"

// setupAPIServer deletes what a real API server deletes by itself: the objects of a CRD, and the Endpoints of a Service.
func setupAPIServer(l *loop.Loop) {
	crds := loop.Watch(l, loop.Metadata(definitions))
	var everyKind *loop.Kinds
	queue := loop.Reconcile(crds, "definitions", func(p *loop.Pass, crd *metav1.PartialObjectMetadata) error {
		if !loop.Terminating(crd) {
			return nil
		}
		kind, served := everyKind.Of(schema.ParseGroupResource(crd.Name))
		if !served || kind.Count("") == 0 {
			_, err := crds.RemoveFinalizer(p, crd, cleanUpFinalizer)
			return err
		}
		p = p.Because("DefinitionDeleted", crds.Cause(crd).Deleted(), "its CRD is being deleted")
		return loop.Parallel(kind.List(""), func(o loop.Object) error {
			if loop.Terminating(o) {
				return nil
			}
			return kind.Delete(p, o)
		})
	})
	everyKind = loop.WatchAll(l, func(k *loop.Kind[loop.Object], _, current loop.Object) {
		if current == nil {
			queue.Add(loop.Key{Name: k.API().GroupResource().String()})
		}
	})

	services, endpoints := loop.Watch(l, kinds.Services), loop.Watch(l, kinds.Endpoints)
	deleted := loop.NewQueue(l, "services", func(p *loop.Pass, service *corev1.Service) error {
		own, exists := endpoints.Get(service.Namespace, service.Name)
		if !exists {
			return nil
		}
		return endpoints.Delete(p.Because("ServiceDeleted", services.Cause(service).Deleted(), "its Service is gone"), own)
	})
	services.OnLaterChange(func(old, current *corev1.Service) {
		if current == nil {
			deleted.Add(old)
		}
	})
}
