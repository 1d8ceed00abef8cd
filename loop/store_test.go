package loop

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

var configMaps = Typed[*corev1.ConfigMap](API{Version: "v1", Kind: "ConfigMap", Resource: "configmaps", Namespaced: true})

// detachedKind is a cache that the test feeds itself.
func detachedKind() *Kind[*corev1.ConfigMap] {
	return newKind[*corev1.ConfigMap](nil, &configMaps.source, newInformer(&Manager{}, &configMaps.source))
}

func configMap(name, uid string, version int) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID(uid), ResourceVersion: fmt.Sprint(version)}}
}

func sortedNames(objects []*corev1.ConfigMap) (names []string) {
	for _, o := range objects {
		names = append(names, o.Name+"@"+o.ResourceVersion)
	}
	return slices.Sorted(slices.Values(names))
}

func TestIndexesAgreeWithAScan(t *testing.T) {
	random, k := rand.New(rand.NewPCG(1, 2)), detachedKind()
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	byLabel, byOwner := ByLabel(k), ByOwner(k)
	for step := range 3000 {
		o := configMap(fmt.Sprint(random.IntN(400)), pick("x", "x", "y"), step+1)
		o.Labels = map[string]string{"app": pick("a", "b"), pick("tier", "track"): pick("1", "2", "3")}
		o.OwnerReferences = []metav1.OwnerReference{{UID: types.UID(pick("p", "q"))}, {UID: types.UID(pick("q", "r"))}}
		if random.IntN(4) == 0 {
			k.informer.apply(KeyOf(o), nil)
		} else {
			k.informer.apply(KeyOf(o), o)
		}
		if step%20 != 0 {
			continue
		}
		selector, _ := labels.Parse(pick("app=a", "app=b,tier=1", "tier in (1,2,2)", "track", "app!=a,!tier", "app=none", ""))
		want := slices.DeleteFunc(k.List("ns"), func(o *corev1.ConfigMap) bool { return !selector.Matches(labels.Set(o.Labels)) })
		if got := byLabel.Select("ns", selector); !slices.Equal(sortedNames(got), sortedNames(want)) {
			t.Fatalf("step %d: %q selects %v, not %v", step, selector, sortedNames(got), sortedNames(want))
		}
		want = slices.DeleteFunc(k.List(""), func(o *corev1.ConfigMap) bool {
			return o.OwnerReferences[0].UID != "q" && o.OwnerReferences[1].UID != "q"
		})
		if got := byOwner.Get("q"); !slices.Equal(sortedNames(got), sortedNames(want)) {
			t.Fatalf("step %d: q owns %v, not %v", step, sortedNames(got), sortedNames(want))
		}
	}
}

func TestANewUIDIsADeleteAndAnAdd(t *testing.T) {
	k := detachedKind()
	var seen []string
	k.informer.subscribe(func(Object, Object) { panic("another loop's fault") }, false)
	k.informer.subscribe(func(old, current Object) { seen = append(seen, fmt.Sprint(old != nil, current != nil)) }, false)
	for _, o := range []*corev1.ConfigMap{configMap("a", "x", 1), configMap("a", "x", 1), configMap("a", "x", 2), configMap("a", "y", 3)} {
		k.informer.apply(KeyOf(o), o)
	}
	if want := []string{"false true", "true true", "true false", "false true"}; !slices.Equal(seen, want) {
		t.Errorf("the handler saw %q, not %q", seen, want)
	}
}

func TestWhatGivesARestoreAway(t *testing.T) {
	i := detachedKind().informer
	i.apply(Key{"ns", "kept"}, configMap("kept", "a", 10))
	i.waits.advance(20, true)
	for name, c := range map[string]struct {
		listed   *corev1.ConfigMap
		restored bool
	}{
		"unchanged":                {configMap("kept", "a", 10), false},
		"changed since":            {configMap("kept", "a", 21), false},
		"replaced since":           {configMap("kept", "b", 21), false},
		"created since":            {configMap("new", "c", 21), false},
		"with no version":          {configMap("new", "c", 0), false},
		"an older version":         {configMap("kept", "a", 9), true},
		"the name's former holder": {configMap("kept", "b", 5), true},
		"back from its deletion":   {configMap("deleted", "d", 15), true},
	} {
		if err := i.checkNotPast(c.listed, true); (err != nil) != c.restored {
			t.Errorf("%s: %v", name, err)
		}
	}
}
