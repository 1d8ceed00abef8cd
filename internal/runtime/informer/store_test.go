package informer

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/minikcm/minikcm/internal/base/signal"
	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/loop/meta"
)

var configMaps = Typed(meta.API{Version: "v1", Kind: "ConfigMap", Resource: "configmaps", Namespaced: true}, reflect.TypeFor[*corev1.ConfigMap]())

// detached returns a cache that the test feeds itself.
func detached() *Informer {
	return NewFactory(Options{Metrics: prometheus.NewRegistry(), Changes: &signal.Broadcast{}}).For(&configMaps)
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
	random, k := rand.New(rand.NewPCG(1, 2)), detached()
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	byLabel := ByLabel[*corev1.ConfigMap](k)
	byOwner := NewIndex(k, "owner", func(o *corev1.ConfigMap) []types.UID {
		return []types.UID{o.OwnerReferences[0].UID, o.OwnerReferences[1].UID}
	})
	for step := range 3000 {
		o := configMap(fmt.Sprint(random.IntN(400)), pick("x", "x", "y"), step+1)
		o.Labels = map[string]string{"app": pick("a", "b"), pick("tier", "track"): pick("1", "2", "3")}
		o.OwnerReferences = []metav1.OwnerReference{{UID: types.UID(pick("p", "q"))}, {UID: types.UID(pick("q", "r"))}}
		if random.IntN(4) == 0 {
			k.apply(meta.KeyOf(o), nil)
		} else {
			k.apply(meta.KeyOf(o), o)
		}
		if step%20 != 0 {
			continue
		}
		selector, _ := labels.Parse(pick("app=a", "app=b,tier=1", "tier in (1,2,2)", "track", "app!=a,!tier", "app=none", ""))
		want := slices.DeleteFunc(List[*corev1.ConfigMap](k, "ns"), func(o *corev1.ConfigMap) bool { return !selector.Matches(labels.Set(o.Labels)) })
		if got := byLabel.Select("ns", selector); !slices.Equal(sortedNames(got), sortedNames(want)) {
			t.Fatalf("step %d: %q selects %v, not %v", step, selector, sortedNames(got), sortedNames(want))
		}
		want = slices.DeleteFunc(List[*corev1.ConfigMap](k, ""), func(o *corev1.ConfigMap) bool {
			return o.OwnerReferences[0].UID != "q" && o.OwnerReferences[1].UID != "q"
		})
		if got := byOwner.Get("q"); !slices.Equal(sortedNames(got), sortedNames(want)) {
			t.Fatalf("step %d: q owns %v, not %v", step, sortedNames(got), sortedNames(want))
		}
	}
}

func TestANewUIDIsADeleteAndAnAdd(t *testing.T) {
	k := detached()
	var seen []string
	k.Subscribe(func(_, _ meta.Object) { panic("another loop's fault") }, false)
	k.Subscribe(func(old, current meta.Object) { seen = append(seen, fmt.Sprint(old != nil, current != nil)) }, false)
	for _, o := range []*corev1.ConfigMap{configMap("a", "x", 1), configMap("a", "x", 1), configMap("a", "x", 2), configMap("a", "y", 3)} {
		k.apply(meta.KeyOf(o), o)
	}
	if want := []string{"false true", "true true", "true false", "false true"}; !slices.Equal(seen, want) {
		t.Errorf("the handler saw %q, not %q", seen, want)
	}
}

func TestWhatGivesARestoreAway(t *testing.T) {
	i := detached()
	i.apply(meta.Key{Namespace: "ns", Name: "kept"}, configMap("kept", "a", 10))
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
		if err := i.detectRestore(c.listed, true); (err != nil) != c.restored {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestWhereAWatchResumes(t *testing.T) {
	for _, c := range []struct {
		kind              watch.EventType
		from, event, want string
	}{
		{watch.Modified, "9", "10", "10"},
		{watch.Bookmark, "9", "10", "10"},
		{watch.Deleted, "9", "10", "10"},
		{watch.Deleted, "9", "3", "9"},
		{watch.Deleted, "9/b", "3/a", "3/a"},
	} {
		version, raw := c.from, kube.Raw{Data: []byte(`{"metadata":{"name":"a","resourceVersion":"` + c.event + `"}}`)}
		if err := detached().receive(c.kind, raw, &version); err != nil || version != c.want {
			t.Errorf("%+v: got %q and %v", c, version, err)
		}
	}
}

func TestHandoverSurvivesItsNote(t *testing.T) {
	h := handover{"pods": 12, "replicasets.apps": 7}
	if got := parseHandover(h.String() + ",junk,nodes=x"); !maps.Equal(got, h) {
		t.Errorf("got %v", got)
	}
}
