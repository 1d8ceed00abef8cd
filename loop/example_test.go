package loop_test

import (
	"context"
	"fmt"
	"log"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/minikcm/minikcm"
	"github.com/minikcm/minikcm/loop"
)

// A loop that deletes temporary ConfigMaps when they are an hour old.
func Example() {
	api := loop.API{Version: "v1", Kind: "ConfigMap", Resource: "configmaps", Namespaced: true}
	expiry := loop.Spec{Name: "expiry", Setup: func(l *loop.Loop) {
		configMaps := loop.Watch(l, loop.Typed[*corev1.ConfigMap](api))
		loop.Reconcile(configMaps, "expiry", func(p *loop.Pass, m *corev1.ConfigMap) error {
			if m.Labels["example.com/temporary"] != "true" {
				return nil
			}
			if end := m.CreationTimestamp.Add(time.Hour); p.Now().Before(end) {
				p.WakeAt(end)
				return nil
			}
			return configMaps.Delete(p, m, loop.IfUnchanged()) // someone may just have taken the label off
		})
	}}

	manager, err := minikcm.Start(context.Background(), &rest.Config{Host: "https://127.0.0.1:6443"}, minikcm.Add(expiry))
	if err != nil {
		log.Fatal(err)
	}
	log.Print(manager.Wait())
}

// Given to Wake, it makes a change to a pod wake the ReplicaSet that controls it.
func ExampleControllerKey() {
	keys := loop.ControllerKey[*corev1.Pod](loop.API{Group: "apps", Version: "v1", Kind: "ReplicaSet", Resource: "replicasets", Namespaced: true})
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web", Controller: new(true)}
	fmt.Println(keys(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", OwnerReferences: []metav1.OwnerReference{owner}}}))
	// Output: [shop/web]
}

// One bad item does not keep the others from their turn.
func ExampleParallel() {
	fmt.Println(loop.Parallel([]string{"one", "2", "three"}, func(text string) error {
		_, err := strconv.Atoi(text)
		return err
	}))
	// Output:
	// strconv.Atoi: parsing "one": invalid syntax
	// strconv.Atoi: parsing "three": invalid syntax
}
