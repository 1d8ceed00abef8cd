package contract

import (
	"testing"

	"github.com/minikcm/minikcm"
	"github.com/minikcm/minikcm/examples/testbed"
)

func BenchmarkDefaults(b *testing.B) {
	c := testbed.Start(b)
	b.Run("ready", func(b *testing.B) {
		for b.Loop() {
			m, err := minikcm.Start(b.Context(), c.Config)
			b.StopTimer()
			testbed.Must(b, err)
			testbed.Must(b, m.Stop())
			b.StartTimer()
		}
	})
	b.Run("namespace", func(b *testing.B) {
		c.Manage(b)
		for b.Loop() {
			b.StopTimer()
			ns := newNamespace(b, c)
			for _, name := range []string{"a", "b", "c", "d", "e"} {
				newConfigMap(b, c, ns.Name, name)
			}
			b.StartTimer()
			endNamespace(b, c, ns)
		}
	})
}
