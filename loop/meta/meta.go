// Package meta names objects and kinds. Package loop and the runtime beneath it both need these types, and loop offers them under the same names.
package meta

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Object is the part of [metav1.Object] that the runtime reads. A compact, read-only type can offer it too.
type Object interface {
	GetNamespace() string
	GetName() string
	GetUID() types.UID
	GetResourceVersion() string
	GetLabels() map[string]string
	GetOwnerReferences() []metav1.OwnerReference
	GetFinalizers() []string
	GetDeletionTimestamp() *metav1.Time
	GetDeletionGracePeriodSeconds() *int64
}

// Key names an object. Namespace is empty for a cluster-scoped one.
type Key struct{ Namespace, Name string }

// KeyOf returns an object's key.
func KeyOf(o Object) Key { return Key{o.GetNamespace(), o.GetName()} }

func (k Key) String() string {
	if k.Namespace == "" {
		return k.Name
	}
	return k.Namespace + "/" + k.Name
}

// Tenant returns the namespace. Queues serve their keys' tenants in turn.
func (k Key) Tenant() string { return k.Namespace }

// The API server makes a name from at most MaxGeneratedNamePrefix characters of a generateName, and GeneratedNameSuffix random ones.
const (
	MaxGeneratedNamePrefix = 58
	GeneratedNameSuffix    = 5
)
