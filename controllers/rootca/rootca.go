// Package rootca publishes the cluster's root certificates in every namespace, where each pod mounts them.
package rootca

import (
	"fmt"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/tenant"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

const (
	name           = "kube-root-ca.crt"
	descriptionKey = "kubernetes.io/description"
	description    = "The certificates that pods use to verify the API server at its addresses inside the cluster, " +
		"such as kubernetes.default.svc. They may not suit any other use."
)

// Config holds the loop's settings.
type Config struct {
	// Bundle returns the PEM to publish, read afresh at each call.
	Bundle func() ([]byte, error)
}

type publisher struct {
	Config
	namespaces *loop.Kind[*corev1.Namespace]
	maps       *loop.Kind[*corev1.ConfigMap]
	queue      *loop.Queue[tenant.Namespace]
	bundle     atomic.Pointer[string] // It is nil until it has been read in this term.
}

// Setup watches Namespaces and the published ConfigMaps, and reads the bundle again at intervals.
func (c Config) Setup(l *loop.Loop) {
	pub := &publisher{Config: c, namespaces: loop.Watch(l, kinds.Namespaces), maps: loop.Watch(l, kinds.ConfigMaps.Where("", "metadata.name="+name))}
	pub.queue = tenant.Reconcile(l, pub.namespaces, "root_ca_cert_publisher", pub.reconcile)
	loop.Wake(pub.maps, pub.queue, func(m *corev1.ConfigMap) []tenant.Namespace { return []tenant.Namespace{tenant.Namespace(m.Namespace)} })
	loop.NewQueue(l, "root_ca_cert_reader", pub.reread).Add(struct{}{})
}

// reread first runs on promotion, so a standby never publishes what it read before a rotation.
func (pub *publisher) reread(p *loop.Pass, _ struct{}) error {
	pem, err := pub.Bundle()
	if err != nil {
		return fmt.Errorf("reading the root certificates: %w", err)
	}
	p.WakeAfter(timing.RereadRoots)
	last := pub.bundle.Swap(new(string(pem)))
	if last == nil || *last != string(pem) {
		for _, ns := range pub.namespaces.List("") {
			pub.queue.Add(tenant.Namespace(ns.Name))
		}
	}
	return nil
}

func (pub *publisher) reconcile(p *loop.Pass, ns *corev1.Namespace) error {
	bundle := pub.bundle.Load()
	if bundle == nil || loop.Terminating(ns) {
		return nil
	}
	fill := func(m *corev1.ConfigMap) {
		m.Data = map[string]string{"ca.crt": *bundle}
		if m.Annotations[descriptionKey] == "" {
			metav1.SetMetaDataAnnotation(&m.ObjectMeta, descriptionKey, description)
		}
	}
	if published, ok := pub.maps.Get(ns.Name, name); ok {
		_, err := pub.maps.Update(p, published, fill)
		return err
	}
	fresh := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: ns.Name, Name: name}}
	fill(fresh)
	_, err := pub.maps.Create(p, fresh)
	return err
}
