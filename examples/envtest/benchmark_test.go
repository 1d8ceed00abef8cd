package operator

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/minikcm/minikcm/examples/testbed"
)

func BenchmarkSimulation(b *testing.B) {
	cluster := testbed.Start(b)
	b.Run("ready", func(b *testing.B) {
		for b.Loop() {
			manager := simulate(b, cluster)
			b.StopTimer()
			testbed.Must(b, manager.Stop())
			b.StartTimer()
		}
	})
	// measure times what follows the creation of an object, in a new simulation each time.
	measure := func(b *testing.B, rule, manifest string, finish func(space)) {
		for b.Loop() {
			b.StopTimer()
			s := newSpace(b, cluster, simulate(b, cluster))
			s.rule(rule)
			object := &unstructured.Unstructured{}
			testbed.Must(b, yaml.Unmarshal([]byte("---\n"+manifest), object))
			object.SetNamespace(s.name)
			b.StartTimer()
			testbed.Must(b, cluster.Client.Create(b.Context(), object))
			finish(s)
			b.StopTimer()
			s.kubectl("delete", "namespace", s.name)
			testbed.Must(b, s.manager.Stop())
			b.StartTimer()
		}
	}
	b.Run("deployment of 3", func(b *testing.B) {
		measure(b, "", deployment("shop:1", 3, 0), func(s space) {
			for web := new(appsv1.Deployment); web.Status.AvailableReplicas < 3; {
				testbed.Must(b, cluster.Client.Get(b.Context(), client.ObjectKey{Namespace: s.name, Name: "web"}, web))
			}
		})
	})
	b.Run("job through its back-off", func(b *testing.B) {
		measure(b, `{effect: Exit, exitCode: 1}`, job(""), func(s space) {
			s.skip(time.Hour)
			s.expect("jobs/work", "{.status.failed}", "7")
		})
	})
}
