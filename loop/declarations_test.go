package loop

import (
	"strings"
	"testing"
	"time"
)

func withoutData(m *configMap) *configMap {
	m.Data = nil
	return m
}

func TestAWrongFieldNameFailsTheSetup(t *testing.T) {
	for want, setup := range map[string]func(*Loop){
		`ConfigMap has no field "binarydata"`: func(l *Loop) { Watch(l, configMaps.Without("binarydata")) },
		`ObjectMeta has no field "label"`:     func(l *Loop) { Connect(l, Projected(configMaps.API(), withoutData, "metadata.label")) },
		"metadata.name cannot be left out":    func(l *Loop) { Watch(l, configMaps.Without("metadata")) },
	} {
		if err := (&world{t: t}).setUp(setup); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestATrimmedObjectIsNeverSentBack(t *testing.T) {
	for _, r := range []Resource[*configMap]{configMaps.Without("data"), Projected(configMaps.API(), withoutData)} {
		_, err := Connect(&Loop{}, r).Update(nil, newConfigMap("ns", "a"), func(*configMap) {})
		if err == nil || !strings.Contains(err.Error(), "can be patched but not updated") {
			t.Errorf("got the error %v", err)
		}
	}
}

func TestLoopsThatGiveAnIndexOneNameKeepTheirOwn(t *testing.T) {
	inWorld(t, func(w *world) {
		var own, shared []Index[*configMap, string]
		byName := SharedIndex(func(m *configMap) []string { return []string{m.Name} })
		indexing := func(key string) func(*Loop) {
			return func(l *Loop) {
				maps := Watch(l, configMaps)
				own, shared = append(own, NewIndex(maps, "index", func(*configMap) []string { return []string{key} })), append(shared, byName(maps))
			}
		}
		w.run(indexing("first"), indexing("second"))
		w.store(newConfigMap("ns", "a"))
		w.pass(time.Second)
		if own[0].Count("first") != 1 || own[1].Count("second") != 1 || shared[0] != shared[1] {
			t.Errorf("the indexes hold %d and %d objects, or a shared one was built twice", own[0].Count("first"), own[1].Count("second"))
		}
	})
}

func TestLiveByListCopesWithAServerThatIgnoresSelectors(t *testing.T) {
	inWorld(t, func(w *world) {
		found := map[string]bool{}
		w.reconcile(func(p *Pass, maps *Kind[*configMap], _ *configMap) (err error) {
			for _, name := range []string{"owner", "absent"} {
				_, found[name], err = maps.LiveByList(p, Key{Namespace: "ns", Name: name})
				if err != nil {
					return err
				}
			}
			return nil
		})
		w.store(newConfigMap("ns", "owner"))
		w.pass(time.Second)
		if !found["owner"] || found["absent"] {
			t.Errorf("found %v", found)
		}
	})
}
