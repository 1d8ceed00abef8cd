// Package serviceaccount gives every namespace its default ServiceAccount, without which no pod is admitted.
package serviceaccount

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/tenant"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

const name = "default"

// Setup watches Namespaces and ServiceAccounts. A namespace is reconciled when it is created, and when its account is deleted.
func Setup(l *loop.Loop) {
	namespaces, accounts := loop.Watch(l, kinds.Namespaces), loop.Watch(l, kinds.ServiceAccounts)
	queue := tenant.Reconcile(l, namespaces, "serviceaccount", func(p *loop.Pass, ns *corev1.Namespace) error {
		if _, exists := accounts.Get(ns.Name, name); exists || loop.Terminating(ns) {
			return nil
		}
		_, err := accounts.Create(p, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: ns.Name, Name: name}})
		return err
	})
	accounts.OnLaterChange(func(old, current *corev1.ServiceAccount) {
		if current == nil && old.Name == name {
			queue.Add(tenant.Namespace(old.Namespace))
		}
	})
}
