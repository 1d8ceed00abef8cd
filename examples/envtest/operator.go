// Package operator is an ordinary controller-runtime operator: it runs a Deployment for each Site.
// It knows nothing of minikcm, which only its test imports.
package operator

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Setup adds the operator to a manager.
func Setup(manager ctrl.Manager) error {
	version := schema.GroupVersion{Group: "example.com", Version: "v1"}
	manager.GetScheme().AddKnownTypes(version, &Site{}, &SiteList{})
	metav1.AddToGroupVersion(manager.GetScheme(), version)
	c := manager.GetClient()
	return ctrl.NewControllerManagedBy(manager).For(&Site{}).Owns(&appsv1.Deployment{}).Complete(reconcile.AsReconciler(c, reconciler{c}))
}

type reconciler struct{ client.Client }

func (r reconciler) Reconcile(ctx context.Context, site *Site) (ctrl.Result, error) {
	if site.DeletionTimestamp != nil {
		return ctrl.Result{}, nil
	}
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: site.Namespace, Name: site.Name}}
	_, err := ctrl.CreateOrUpdate(ctx, r, deployment, func() error { return shape(deployment, site, r.Scheme()) })
	if err != nil || site.Status.Available == deployment.Status.AvailableReplicas {
		return ctrl.Result{}, err
	}
	site.Status.Available = deployment.Status.AvailableReplicas
	return ctrl.Result{}, r.Status().Update(ctx, site)
}

func shape(d *appsv1.Deployment, site *Site, scheme *runtime.Scheme) error {
	if d.CreationTimestamp.IsZero() {
		labels := map[string]string{"example.com/site": site.Name}
		d.Spec.Selector = &metav1.LabelSelector{MatchLabels: labels}
		d.Spec.Template.Labels = labels
		d.Spec.Template.Spec.Containers = []corev1.Container{{Name: "site"}}
	}
	d.Spec.Replicas = &site.Spec.Replicas
	d.Spec.Template.Spec.Containers[0].Image = site.Spec.Image
	return ctrl.SetControllerReference(site, d, scheme)
}
