package pod

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// GetNamespace is part of loop.Object.
func (p *Pod) GetNamespace() string { return p.Namespace }

// GetName is part of loop.Object.
func (p *Pod) GetName() string { return p.Name }

// GetUID is part of loop.Object.
func (p *Pod) GetUID() types.UID { return p.UID }

// GetResourceVersion is part of loop.Object.
func (p *Pod) GetResourceVersion() string { return p.ResourceVersion }

// GetLabels is part of loop.Object.
func (p *Pod) GetLabels() map[string]string { return p.Labels }

// GetOwnerReferences is part of loop.Object.
func (p *Pod) GetOwnerReferences() []metav1.OwnerReference { return p.Owners }

// GetFinalizers is part of loop.Object.
func (p *Pod) GetFinalizers() []string { return p.Finalizers }

// GetCreationTimestamp returns when the pod was created.
func (p *Pod) GetCreationTimestamp() metav1.Time { return metav1.NewTime(p.Created) }

// GetDeletionTimestamp is part of loop.Object.
func (p *Pod) GetDeletionTimestamp() *metav1.Time {
	if p.Deletion == nil {
		return nil
	}
	return &p.Deletion.Deadline
}

// GetDeletionGracePeriodSeconds is part of loop.Object.
func (p *Pod) GetDeletionGracePeriodSeconds() *int64 {
	if p.Deletion == nil {
		return nil
	}
	return p.Deletion.GracePeriodSeconds
}
