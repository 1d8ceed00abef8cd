package loop

import (
	"errors"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func withoutData(m *corev1.ConfigMap) *corev1.ConfigMap {
	m.Data = nil
	return m
}

func TestWhichCachesAreShared(t *testing.T) {
	api := configMaps.API()
	projected := Projected(api, withoutData)
	for name, c := range map[string]struct {
		first, second source
		shared        bool
	}{
		"two whole ones":          {configMaps.source, Typed[*corev1.ConfigMap](api).source, true},
		"the same projection":     {projected.Where("a", "").source, projected.Where("a", "").source, true},
		"the same fields dropped": {configMaps.Without("data").source, configMaps.Without("data").source, true},
		"projected and whole":     {projected.source, configMaps.source, false},
		"two projections":         {projected.source, Projected(api, func(m *corev1.ConfigMap) *corev1.ConfigMap { return m }).source, false},
		"other fields dropped":    {configMaps.Without("data").source, configMaps.Without("binaryData").source, false},
		"optional and required":   {configMaps.Optional().source, configMaps.source, false},
	} {
		if shared := c.first.sourceID == c.second.sourceID; shared != c.shared {
			t.Errorf("%s: shared is %v", name, shared)
		}
	}
}

func TestWhichCachesServeTheCollector(t *testing.T) {
	api := configMaps.API()
	for name, c := range map[string]struct {
		source source
		serves bool
	}{
		"whole":                    {configMaps.source, true},
		"metadata":                 {Metadata(api).source, true},
		"without data":             {configMaps.Without("data").source, true},
		"a projection's promise":   {Projected(api, withoutData, "immutable").KeepsMetadata().source, true},
		"a projection":             {Projected(api, withoutData).source, false},
		"without owners":           {configMaps.Without("metadata.ownerReferences").source, false},
		"without a part of owners": {configMaps.Without("metadata.ownerReferences.uid").source, false},
		"without finalizers":       {configMaps.Without("metadata.finalizers").source, false},
		"one namespace":            {configMaps.Where("a", "").source, false},
		"not a built-in type":      {Typed[*unstructured.Unstructured](api).source, false},
	} {
		if serves := c.source.holdsAllMetadata(); serves != c.serves {
			t.Errorf("%s: serves is %v", name, serves)
		}
	}
}

func TestAWrongFieldNameFailsTheSetup(t *testing.T) {
	for want, setup := range map[string]func(*Loop){
		`ConfigMap has no field "binarydata"`: func(l *Loop) { Watch(l, configMaps.Without("binarydata")) },
		`ObjectMeta has no field "label"`:     func(l *Loop) { Connect(l, Projected(configMaps.API(), withoutData, "metadata.label")) },
		"metadata.name cannot be left out":    func(l *Loop) { Watch(l, configMaps.Without("metadata")) },
	} {
		l := &Loop{spec: Spec{Setup: setup}, manager: &Manager{informers: map[sourceID]*informer{}}}
		if err := l.setUp(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestLoopsThatGiveAnIndexOneNameKeepTheirOwn(t *testing.T) {
	cache := detachedKind().informer
	first, second := newKind[*corev1.ConfigMap](&Loop{}, cache.source, cache), newKind[*corev1.ConfigMap](&Loop{}, cache.source, cache)
	byName := NewIndex(first, "index", func(m *corev1.ConfigMap) []string { return []string{m.Name} })
	byUID := NewIndex(second, "index", func(m *corev1.ConfigMap) []string { return []string{string(m.UID)} })
	cache.apply(Key{"ns", "name"}, configMap("name", "uid", 1))
	if byName.Count("name") != 1 || byUID.Count("uid") != 1 {
		t.Errorf("the indexes hold %d and %d objects", byName.Count("name"), byUID.Count("uid"))
	}
	shared := SharedIndex(func(*corev1.ConfigMap) []bool { return nil })
	if shared(first).table != shared(second).table {
		t.Error("a shared index was built twice")
	}
}

func TestHowAPassIsCounted(t *testing.T) {
	conflict := apierrors.NewConflict(configMaps.API().GroupResource(), "a", errStale)
	terminating := &apierrors.StatusError{ErrStatus: metav1.Status{
		Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: corev1.NamespaceTerminatingCause}}},
	}}
	for _, c := range []struct {
		err             error
		earlierFailures int
		want            string
	}{
		{nil, 3, "success"},
		{terminating, 0, "success"},
		{conflict, 0, "retry"},
		{conflict, 6, "retry"},
		{conflict, 7, "error"},
		{errors.Join(conflict, errors.New("broken")), 0, "error"},
	} {
		l := &Loop{manager: &Manager{metrics: newMetrics(prometheus.NewRegistry())}}
		again := l.judge(&Pass{ctx: t.Context(), loop: l}, c.err, c.earlierFailures)
		if counted := testutil.ToFloat64(l.manager.metrics.passes.WithLabelValues("", c.want)); counted != 1 || again != (c.want != "success") {
			t.Errorf("%+v: counted %v times, and again is %v", c, counted, again)
		}
	}
}
