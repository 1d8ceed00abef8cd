package garbagecollector

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

// An orphaning is unfinished if its owner went on without a list of some kind. A dependent that turns up there
// later looks like garbage, and the next leader cannot know better from memory. So before the owner goes, its UID is
// recorded in an annotation of its Namespace, or of kube-system if it has none. The value is the owner's resourceVersion.
// The annotation is removed once every kind has been checked.
const (
	recordPrefix = "orphaned.minikcm.io/"
	finishPeriod = 15 * time.Second
)

func (c *collector) watchUnfinished(l *loop.Loop) {
	c.namespaces = loop.Watch(l, kinds.Namespaces)
	queue := loop.NewQueue(l, "garbage_collector_unfinished_orphanings", c.finish)
	c.namespaces.OnChange(func(_, ns *corev1.Namespace) {
		if ns != nil && len(recordsOf(ns)) > 0 {
			queue.AddAfter(ns.Name, finishPeriod)
		}
	})
}

// recordsOf returns the resourceVersion of each recorded owner.
func recordsOf(ns *corev1.Namespace) map[types.UID]string {
	records := map[types.UID]string{}
	for key, version := range ns.Annotations {
		if uid, ok := strings.CutPrefix(key, recordPrefix); ok {
			records[types.UID(uid)] = version
		}
	}
	return records
}

func (c *collector) recordUnfinished(p *loop.Pass, owner object) error {
	name := cmp.Or(owner.GetNamespace(), metav1.NamespaceSystem)
	ns, found := c.namespaces.Get("", name)
	if !found {
		return fmt.Errorf("the namespace %s, which has to hold the record of the orphaning, is not in the cache", name)
	}
	return c.annotate(p, ns, loop.Fields{recordPrefix + string(owner.GetUID()): owner.GetResourceVersion()})
}

func (c *collector) annotate(p *loop.Pass, ns *corev1.Namespace, annotations loop.Fields) error {
	_, err := c.namespaces.Patch(p, ns, loop.Patch{Fields: loop.Fields{"metadata": loop.Fields{"annotations": annotations}}})
	return err
}

// recordedAsOrphaning reports whether an owner, which may be gone, has asked for this dependent to be kept.
func (c *collector) recordedAsOrphaning(dependent object, owner types.UID) bool {
	return slices.ContainsFunc([]string{dependent.GetNamespace(), metav1.NamespaceSystem}, func(name string) bool {
		ns, found := c.namespaces.Get("", name)
		return found && metav1.HasAnnotation(ns.ObjectMeta, recordPrefix+string(owner))
	})
}

// finish orphans the remaining dependents of the owners that a namespace has records of, and then removes those records.
func (c *collector) finish(p *loop.Pass, name string) error {
	ns, found := c.namespaces.Get("", name)
	if !found || len(recordsOf(ns)) == 0 {
		return nil
	}
	p.WakeAfter(finishPeriod)
	records, scope := recordsOf(ns), name
	if name == metav1.NamespaceSystem {
		scope = ""
	}
	live := newLiveDependents(scope, slices.Collect(maps.Keys(records)))
	// A kind that is presumed empty counts as checked once its watch has got as far as the owner's deletion.
	checked := func(version string) bool {
		lags := func(k *kind) bool { return !k.Reached(version) || k.Count(scope) > 0 }
		return len(live.unlisted) == 0 && !slices.ContainsFunc(live.presumed, lags)
	}
	err := c.fill(p, live, func() bool {
		maps.DeleteFunc(records, func(_ types.UID, version string) bool { return !checked(version) })
		return len(records) == 0
	})
	if err != nil || len(records) == 0 || len(live.unlisted) > 0 {
		return err
	}
	removals := loop.Fields{}
	for owner := range records {
		if err := c.removeOwnerFromAll(p, owner, live.dependents[owner]); err != nil {
			return err
		}
		removals[recordPrefix+string(owner)] = nil
	}
	return c.annotate(p, ns, removals)
}
