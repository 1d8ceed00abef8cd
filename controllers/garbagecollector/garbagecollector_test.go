package garbagecollector

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

var (
	widgets = loop.API{Group: "example.com", Version: "v1", Kind: "Widget", Resource: "widgets", Namespaced: true}

	inForeground = metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)}
	orphaning    = metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationOrphan)}
)

const (
	defaultNamespace = `{kind: Namespace, metadata: {name: default}}`
	pinned           = `{metadata: {finalizers: [example.com/pin]}}`
)

// owned returns an object that blocks the deletion of the ConfigMaps that own it.
func owned(kind, name string, owners ...string) string {
	var refs []string
	for _, owner := range owners {
		refs = append(refs, fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, name: %s, uid: configmap-%[1]s, blockOwnerDeletion: true}", owner))
	}
	return fmt.Sprintf("{kind: %s, metadata: {name: %s, ownerReferences: [%s]}}", kind, name, strings.Join(refs, ", "))
}

func configMap(name string, owners ...string) string { return owned("ConfigMap", name, owners...) }

func deleting(name string, options metav1.DeleteOptions) func(*looptest.World) {
	return func(w *looptest.World) { w.DeleteWith("configmap/"+name, options) }
}

func finalized(name string) looptest.Call {
	return looptest.Patch("configmap/" + name).With(`{metadata: {finalizers: []}}`)
}

func disowned(reference string) looptest.Call {
	return looptest.Patch(reference).With(`{metadata: {ownerReferences: []}}`)
}

func TestCollection(t *testing.T) {
	looptest.Run(t, loop.Spec{Setup: Config{}.Setup}, []looptest.Row{{
		Name:  "a deletion cascades",
		Given: []string{configMap("top"), configMap("middle", "top"), owned("Secret", "bottom", "middle")},
		Check: func(w *looptest.World) {
			if page := w.DebugPage("graph"); !strings.Contains(page, `"secret-bottom" -> "configmap-middle"`) {
				w.T.Errorf("the graph is %s", page)
			}
		},
		Then: []looptest.Step{{
			Do:   deleting("top", metav1.DeleteOptions{}),
			Want: []looptest.Call{looptest.Delete("configmap/middle").With(`{propagationPolicy: Background}`), looptest.Delete("secret/bottom")},
		}},
	}, {
		Name:  "a dependent with a second owner loses only its reference",
		Given: []string{configMap("staying"), configMap("child", "staying", "absent")},
		Want:  []looptest.Call{looptest.Patch("configmap/child").With(`{metadata: {ownerReferences: [{name: staying}]}}`)},
	}, {
		Name:   "a custom resource, which takes no strategic patch, loses its reference too",
		Before: func(w *looptest.World) { w.Serve(widgets) },
		Given:  []string{configMap("staying"), owned("Widget", "child", "staying", "absent")},
		Want: []looptest.Call{
			looptest.Patch("widget/child").Failing(), looptest.Patch("widget/child").With(`{metadata: {ownerReferences: [{name: staying}]}}`),
		},
	}, {
		Name: "an owner that the cache has not seen yet keeps its dependent",
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.HoldWatch("configmap")
				w.Add(configMap("young"), owned("Secret", "child", "young"))
			},
			For: time.Minute,
		}},
	}, {
		Name: "an owner that cannot be read keeps its dependent",
		Before: func(w *looptest.World) {
			w.Fail(looptest.Get("configmap/absent"), apierrors.NewServiceUnavailable("down"))
		},
		Given: []string{owned("Secret", "child", "absent")},
		Then:  []looptest.Step{{Do: (*looptest.World).Heal, For: time.Minute, Want: []looptest.Call{looptest.Delete("secret/child")}}},
	}, {
		Name:  "an owner of a kind that is not served keeps its dependent",
		Given: []string{`{kind: Secret, metadata: {name: child, ownerReferences: [{apiVersion: example.com/v1, kind: Gadget, name: g, uid: g}]}}`},
		For:   time.Minute,
		Want:  []looptest.Call{looptest.Warning("secret/child", "FailedReconcile")},
	}, {
		Name: "an owner in another namespace counts as absent, with a warning",
		Given: []string{
			`{kind: ConfigMap, metadata: {name: far, namespace: other, uid: configmap-far}}`, owned("Secret", "child", "far"),
		},
		Want: []looptest.Call{looptest.Delete("secret/child"), looptest.Warning("secret/child", "OwnerRefInvalidNamespace")},
	}, {
		Name:  "a cluster-scoped object with a namespaced owner is kept, with a warning",
		Given: []string{owned("ClusterRole", "child", "absent")},
		Want:  []looptest.Call{looptest.Warning("clusterrole/child", "OwnerRefInvalidNamespace")},
	}})
}

func TestFinalization(t *testing.T) {
	looptest.Run(t, loop.Spec{Setup: Config{}.Setup}, []looptest.Row{{
		Name:  "a foreground deletion goes from the bottom up",
		Given: []string{configMap("top"), configMap("middle", "top"), looptest.With(owned("Secret", "bottom", "middle"), pinned)},
		Then: []looptest.Step{{
			Do:   deleting("top", inForeground),
			For:  time.Minute,
			Want: []looptest.Call{looptest.Delete("configmap/middle").With(`{propagationPolicy: Foreground}`), looptest.Delete("secret/bottom")},
			Check: func(w *looptest.World) {
				w.ExpectFindings("configmap/top", "it is being deleted in the foreground, and waits for its dependents: 1")
			},
		}, {
			Do:   func(w *looptest.World) { w.Remove("secret/bottom") },
			Want: []looptest.Call{finalized("middle"), finalized("top")},
		}},
	}, {
		Name:  "a reference blocks by its UID, however its kind is spelt",
		Given: []string{configMap("top"), looptest.With(strings.Replace(owned("Secret", "bottom", "top"), "ConfigMap", "configmap", 1), pinned)},
		Then: []looptest.Step{
			{Do: deleting("top", inForeground), For: time.Minute, Want: []looptest.Call{looptest.Delete("secret/bottom")}},
			{Do: func(w *looptest.World) { w.Remove("secret/bottom") }, For: time.Minute, Want: []looptest.Call{finalized("top")}},
		},
	}, {
		Name:  "and also if no kind is spelt that way",
		Given: []string{configMap("top"), strings.Replace(owned("Secret", "bottom", "top"), "ConfigMap", "Configmap", 1)},
		Then: []looptest.Step{
			{Do: deleting("top", inForeground), For: time.Minute, Want: []looptest.Call{looptest.Warning("secret/bottom", "FailedReconcile")}},
			{Do: func(w *looptest.World) { w.Remove("secret/bottom") }, For: time.Minute, Want: []looptest.Call{finalized("top")}},
		},
	}, {
		Name:  "a slow live list serves for the owners above as well",
		Given: []string{configMap("top"), configMap("middle", "top"), looptest.With(owned("Secret", "bottom", "middle"), pinned)},
		Then: []looptest.Step{{
			Do:   deleting("top", inForeground),
			Want: []looptest.Call{looptest.Delete("configmap/middle"), looptest.Delete("secret/bottom")},
		}, {
			Do: func(w *looptest.World) {
				w.Delay(looptest.List("pod -n default"), 500*time.Millisecond)
				w.Remove("secret/bottom")
			},
			For:  700 * time.Millisecond,
			Want: []looptest.Call{finalized("middle"), finalized("top")},
		}},
	}, {
		Name:  "a blocking dependent that no cache shows holds its owner",
		Given: []string{configMap("owner")},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.HoldWatch("secret")
				w.Add(owned("Secret", "young", "owner"))
				w.DeleteWith("configmap/owner", inForeground)
			},
			For: 20 * time.Second,
		}, {
			Do:   func(w *looptest.World) { w.ReleaseWatch("secret") },
			Want: []looptest.Call{looptest.Delete("secret/young"), finalized("owner")},
		}},
	}, {
		Name:  "owners that wait for each other both go",
		Given: []string{configMap("a", "b"), configMap("b", "a")},
		Then: []looptest.Step{{
			Do:    deleting("a", inForeground),
			Want:  []looptest.Call{looptest.Delete("configmap/b"), finalized("*").Times(2)},
			Check: func(w *looptest.World) { w.ExpectCount("configmap", 0) },
		}},
	}, {
		Name:  "orphaning keeps the dependents, and one that is made afterwards",
		Given: []string{configMap("owner"), owned("Secret", "child", "owner")},
		Then: []looptest.Step{
			{Do: deleting("owner", orphaning), Want: []looptest.Call{disowned("secret/child"), finalized("owner")}},
			{Do: func(w *looptest.World) { w.Add(owned("Secret", "late", "owner")) }, Want: []looptest.Call{disowned("secret/late")}},
			{
				Do: func(w *looptest.World) {
					w.Add(strings.Replace(owned("Secret", "lower", "owner"), "ConfigMap", "configmap", 1))
				},
				Want: []looptest.Call{disowned("secret/lower")},
			},
		},
	}, {
		Name:   "an owner stays while the orphaning of a dependent is refused",
		Before: func(w *looptest.World) { w.Refuse(looptest.Patch("secret/child")) },
		Given:  []string{configMap("owner"), owned("Secret", "child", "owner")},
		Then: []looptest.Step{{
			Do:   deleting("owner", orphaning),
			Want: []looptest.Call{looptest.Patch("secret/child").Failing().AtLeast(1)},
			Check: func(w *looptest.World) {
				w.ExpectFindings("configmap/owner", "nothing holds its finalizer orphan any more*")
			},
		}, {
			Do: (*looptest.World).Heal, For: time.Minute, Want: []looptest.Call{disowned("secret/child"), finalized("owner")},
		}},
	}})
}

func TestAKindThatCannotBeListed(t *testing.T) {
	breakLists := func(w *looptest.World) {
		w.Fail(looptest.List("widget"), apierrors.NewInternalError(errors.New("no conversion")))
	}
	held := looptest.Warning("configmap/owner", "DependentsCannotBeListed")

	looptest.Run(t, loop.Spec{Setup: Config{}.Setup}, []looptest.Row{{
		Name: "holds every owner if it has never been listed",
		Before: func(w *looptest.World) {
			w.Serve(widgets)
			breakLists(w)
		},
		Given: []string{configMap("owner"), owned("Widget", "child", "owner")},
		Then: []looptest.Step{{
			Do:   deleting("owner", inForeground),
			For:  time.Minute,
			Want: []looptest.Call{held},
			Check: func(w *looptest.World) {
				w.ExpectFindings("configmap/owner", "the deletion waits for widgets.example.com*")
			},
		}},
	}, {
		Name: "holds every owner if its whole API has never answered",
		Before: func(w *looptest.World) {
			w.Serve(widgets)
			w.SetAvailable(widgets.GroupVersion(), false)
		},
		Given: []string{configMap("owner")},
		Then: []looptest.Step{{
			Do:   deleting("owner", orphaning),
			For:  time.Minute,
			Want: []looptest.Call{held},
			Check: func(w *looptest.World) {
				w.ExpectFindings("configmap/owner", "the deletion waits for example.com/v1*")
			},
		}},
	}, {
		Name:   "leaves a record of an orphaning, by which the next leader keeps a dependent that was missed",
		Before: func(w *looptest.World) { w.Serve(widgets) },
		Given:  []string{defaultNamespace, configMap("owner")},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				breakLists(w)
				w.HoldWatch("widget")
				w.Add(owned("Widget", "missed", "owner"))
				w.DeleteWith("configmap/owner", orphaning)
			},
			For: time.Minute,
			Want: []looptest.Call{
				looptest.Warning("configmap/owner", "DependentsNotChecked"), finalized("owner"),
				looptest.Patch("namespace/default").With(`{metadata: {annotations: {orphaned.minikcm.io/configmap-owner: "*"}}}`),
			},
		}, {
			Do: func(w *looptest.World) {
				w.Stop()
				w.Heal()
				w.ReleaseWatch("widget")
				w.Restart()
			},
			For: time.Minute,
			Want: []looptest.Call{
				looptest.Patch("widget/missed").Failing(), disowned("widget/missed"),
				looptest.Patch("namespace/default").With(`{metadata: {annotations: null}}`),
			},
		}},
	}})
}
