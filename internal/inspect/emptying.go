package inspect

import (
	"cmp"
	"context"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/loop"
)

// Emptying is a namespace that is being deleted.
type Emptying struct {
	Namespace string `json:"namespace"`
	// Content counts what it still holds, by resource. Events are left out.
	Content map[string]int `json:"content"`
}

// emptyings counts the content of terminating namespaces during a dry run, whose writes show only the first kind that goes.
type emptyings struct {
	mu  sync.Mutex
	all []Emptying
}

func (found *emptyings) setup(l *loop.Loop) {
	everyKind := loop.WatchAll(l, func(*loop.Kind[loop.Object], loop.Object, loop.Object) {})
	wanted := func(k *loop.Kind[loop.Object], o loop.Object) bool {
		return k.API().GroupResource().String() == "namespaces" && loop.Terminating(o)
	}
	everyKind.Explainer(wanted, func(_ *loop.Explanation, _ *loop.Kind[loop.Object], ns loop.Object) error {
		content := map[string]int{}
		for _, k := range everyKind.All() {
			if n := k.Count(ns.GetName()); n > 0 && k.API().Namespaced {
				content[k.API().GroupResource().String()] = n
			}
		}
		found.mu.Lock()
		defer found.mu.Unlock()
		found.all = append(found.all, Emptying{ns.GetName(), content})
		return nil
	})
}

func (found *emptyings) has(namespace string) bool {
	return slices.ContainsFunc(found.all, func(e Emptying) bool { return e.Namespace == namespace })
}

// in returns one namespace or, for "", all, bar those that are empty already.
func (found *emptyings) in(namespace string) []Emptying {
	kept := slices.DeleteFunc(append([]Emptying{}, found.all...), func(e Emptying) bool {
		return len(e.Content) == 0 || namespace != "" && e.Namespace != namespace
	})
	slices.SortFunc(kept, func(a, b Emptying) int { return cmp.Compare(a.Namespace, b.Namespace) })
	return kept
}

// countLiving returns how many objects the deletion of a collection would reach that are not being deleted already.
func (c *Cluster) countLiving(ctx context.Context, collection kube.Target) (n int, err error) {
	selection := kube.Selection{API: collection.API, Namespace: collection.Namespace, Accept: kube.Metadata}
	_, err = c.reader.List(ctx, selection, 0, func(raw kube.Raw) error {
		var object metav1.PartialObjectMetadata
		err := raw.Into(&object)
		if object.DeletionTimestamp == nil {
			n++
		}
		return err
	})
	return n, err
}
