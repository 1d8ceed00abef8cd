package contract

import (
	"fmt"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm"
	"github.com/minikcm/minikcm/examples/testbed"
	"github.com/minikcm/minikcm/loop"
)

func storageCleanUp(t *testing.T, c *testbed.Cluster) {
	c.Manage(t)
	ns := newNamespace(t, c)
	c.Apply(t, fmt.Sprintf(`
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: %[1]s, name: data},
 spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s},
 spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /data}}}`, ns.Name))
	endNamespace(t, c, ns)
	testbed.Must(t, c.Client.Delete(t.Context(), &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: ns.Name}}))
	c.Await(t, "persistentvolumes//"+ns.Name, "", testbed.Gone)
}

// labeller is a loop that labels the objects that are called "label-me".
func labeller[T loop.Whole](r loop.Resource[T]) loop.Spec {
	return loop.Spec{Name: "labeller", Setup: func(l *loop.Loop) {
		objects := loop.Watch(l, r)
		loop.Reconcile(objects, "labeller", func(p *loop.Pass, o T) (err error) {
			if o.GetName() == "label-me" {
				_, err = objects.Update(p, o, func(o T) { o.SetLabels(map[string]string{"seen": "yes"}) })
			}
			return err
		})
	}}
}

func projections(t *testing.T, c *testbed.Cluster) {
	frugal := loop.Spec{Name: "frugal", Setup: func(l *loop.Loop) {
		strip := func(m *corev1.ConfigMap) *corev1.ConfigMap {
			m.Data, m.OwnerReferences = nil, nil
			return m
		}
		loop.Watch(l, loop.Projected(configMaps.API(), strip))
		loop.Watch(l, loop.Projected(configMaps.API(), strip, "metadata.name"))
	}}
	alone := c.Manage(t, minikcm.Add(frugal))
	seeCleanUp(t, c)
	testbed.Must(t, alone.Stop())

	c.Manage(t, minikcm.Add(frugal, labeller(configMaps)))
	ns := newNamespace(t, c)
	c.Apply(t, fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: label-me}, data: {key: value}}", ns.Name))
	c.Await(t, "configmaps/"+ns.Name+"/label-me", "{.metadata.labels.seen} {.data.key}", "yes value")
}

func unknownFields(t *testing.T, c *testbed.Cluster) {
	defineKind(t, c, "Sprocket")
	c.Manage(t, minikcm.Add(labeller(loop.Typed[*widget](loop.API{
		Group: "example.com", Version: "v1", Kind: "Sprocket", Resource: "sprockets", Namespaced: true,
	}))))
	c.Apply(t, "{apiVersion: example.com/v1, kind: Sprocket, metadata: {namespace: default, name: label-me}, spec: {size: 3, colour: red}}")
	c.Await(t, "sprockets.example.com/default/label-me", "{.metadata.labels.seen} {.spec.size} {.spec.colour}", "yes 3 red")
}

func oneRegistry(t *testing.T, c *testbed.Cluster) {
	registry := prometheus.NewRegistry()
	first := c.Manage(t, minikcm.Metrics(registry))
	_, err := minikcm.Start(t.Context(), c.Config, minikcm.Metrics(registry))
	wantError(t, err, "another manager is using the metrics registry")
	if len(runningLoops(t, registry)) == 0 {
		t.Error("the second manager has wiped the first one's gauges")
	}
	testbed.Must(t, first.Stop())
	if left, err := testutil.GatherAndCount(registry); left != 0 || err != nil {
		t.Errorf("a stopped manager has left %d series (%v)", left, err)
	}
	c.Manage(t, minikcm.Metrics(registry))
}
