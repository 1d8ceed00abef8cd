package loop

import (
	"testing"
	"time"
)

func TestAPackedObjectIsUpdatedWholeAndOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		stored := newConfigMap("a", "packed")
		stored.Data = map[string]string{"kept": "yes"}
		w.store(stored)
		w.run(func(l *Loop) {
			maps := WatchPacked(l, configMaps)
			Reconcile(maps.Cache, "test", func(p *Pass, packed *Packed[*configMap]) error {
				packed.Unpack().Data["kept"] = "no" // This is a copy.
				m, _ := maps.Get(packed.Namespace, packed.Name)
				_, err := maps.Update(p, m, func(m *configMap) { m.Data["added"] = "yes" })
				return err
			})
		})
		w.pass(time.Minute)
		if data := w.objects[KeyOf(stored)].Data; data["kept"] != "yes" || data["added"] != "yes" || w.writes != 1 {
			w.t.Errorf("%d writes have left %v", w.writes, data)
		}
	})
}
