package whatif

import (
	"context"
	"reflect"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/memserver"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/meta"
)

// An original is an object of the real cluster. It is of its API type if the loops read its spec, and otherwise only metadata.
type original struct {
	metav1.Object
	kind memserver.Type
}

// A place is where an object is, whatever its version.
type place struct {
	resource schema.GroupResource
	meta.Key
}

func (o original) place() place { return place{o.kind.GroupResource(), meta.KeyOf(o)} }

func placeOf(api meta.API, namespace, name string) place {
	return place{api.GroupResource(), meta.Key{Namespace: namespace, Name: name}}
}

// A snapshot is what was read of the real cluster.
type snapshot struct {
	catalog    *meta.Catalog
	types      map[schema.GroupResource]memserver.Type
	byUID      map[types.UID]original
	byPlace    map[place]original
	unreadable map[schema.GroupResource]error
}

// read lists every kind once. If a namespace is given, it leaves out the others' objects.
func read(ctx context.Context, reader *kube.Client, offers []meta.Offer, namespace string) (*snapshot, error) {
	s := &snapshot{
		catalog: meta.NewCatalog(offers, nil), types: typesOf(offers),
		byUID: map[types.UID]original{}, byPlace: map[place]original{}, unreadable: map[schema.GroupResource]error{},
	}
	var mu sync.Mutex
	var lists errgroup.Group
	lists.SetLimit(16)
	for resource, kind := range s.types {
		if resource == kube.Events.GroupResource() {
			continue
		}
		lists.Go(func() error {
			objects, err := list(ctx, reader, kind, namespace)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				s.unreadable[resource] = err
				return nil
			}
			for _, o := range objects {
				s.byUID[o.GetUID()], s.byPlace[o.place()] = o, o
			}
			return nil
		})
	}
	_ = lists.Wait() // The errors are in unreadable.
	return s, ctx.Err()
}

// typesOf returns the kinds that store objects, as the server in memory is to serve them.
func typesOf(offers []meta.Offer) map[schema.GroupResource]memserver.Type {
	builtIn := map[meta.API]memserver.Type{}
	for _, kind := range memserver.BuiltIn() {
		builtIn[kind.API] = kind
	}
	served := map[schema.GroupResource]memserver.Type{}
	for _, offer := range offers {
		if !offer.Allows("list", "watch", "delete") || offer.Group == "events.k8s.io" {
			continue
		}
		kind, known := builtIn[offer.API]
		if !known {
			kind = memserver.Type{API: offer.API}
		}
		served[offer.GroupResource()] = kind
	}
	return served
}

// withheld are the built-in kinds whose content is never read: it is secret, or large, and no deletion depends on it.
var withheld = []meta.API{kinds.Secrets.API(), kinds.ConfigMaps.API()}

func list(ctx context.Context, reader *kube.Client, kind memserver.Type, namespace string) (objects []original, err error) {
	selection := kube.Selection{API: kind.API, Namespace: namespace, Accept: kube.AnyEncoding}
	wire := kind.Go
	if wire == nil || slices.Contains(withheld, kind.API) {
		selection.Accept, wire = kube.Metadata, reflect.TypeFor[metav1.PartialObjectMetadata]()
	}
	_, err = reader.List(ctx, selection, 0, func(raw kube.Raw) error {
		decoded := reflect.New(wire).Interface()
		if err := raw.Into(decoded.(kube.Message)); err != nil {
			return err
		}
		o := original{decoded.(metav1.Object), kind}
		o.SetManagedFields(nil)
		objects = append(objects, o)
		return nil
	})
	return objects, err
}
