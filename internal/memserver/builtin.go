package memserver

import (
	"reflect"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	internalv1alpha1 "k8s.io/api/apiserverinternal/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"
	resourcev1alpha3 "k8s.io/api/resource/v1alpha3"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	storagev1 "k8s.io/api/storage/v1"
	migrationv1 "k8s.io/api/storagemigration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/minikcm/minikcm/loop/meta"
)

// The resources that have rules of their own.
var (
	bindings               = corev1.Resource("bindings")
	deployments            = appsv1.Resource("deployments")
	jobs                   = batchv1.Resource("jobs")
	namespaces             = corev1.Resource("namespaces")
	nodes                  = corev1.Resource("nodes")
	pods                   = corev1.Resource("pods")
	pvcs                   = corev1.Resource("persistentvolumeclaims")
	pvs                    = corev1.Resource("persistentvolumes")
	replicationControllers = corev1.Resource("replicationcontrollers")
)

// BuiltIn returns the types that Kubernetes' controllers use, as release 1.37 serves them.
func BuiltIn() []Type {
	core, apps, batch := corev1.SchemeGroupVersion, appsv1.SchemeGroupVersion, batchv1.SchemeGroupVersion
	networking, resource, storage := networkingv1.SchemeGroupVersion, resourcev1.SchemeGroupVersion, storagev1.SchemeGroupVersion
	return []Type{
		builtIn[corev1.ConfigMap](core, "configmaps"),
		builtIn[corev1.Endpoints](core, "endpoints"),
		builtIn[corev1.Event](core, "events"),
		builtIn[corev1.Namespace](core, "namespaces", "status", "finalize").clusterScoped(),
		builtIn[corev1.Node](core, "nodes", "status").clusterScoped(),
		builtIn[corev1.PersistentVolume](core, "persistentvolumes", "status").clusterScoped(),
		builtIn[corev1.PersistentVolumeClaim](core, "persistentvolumeclaims", "status"),
		builtIn[corev1.Pod](core, "pods", "status").withGenerations(),
		builtIn[corev1.ReplicationController](core, "replicationcontrollers", "status", "scale").withGenerations(),
		builtIn[corev1.ResourceQuota](core, "resourcequotas", "status"),
		builtIn[corev1.Secret](core, "secrets"),
		builtIn[corev1.Service](core, "services", "status"),
		builtIn[corev1.ServiceAccount](core, "serviceaccounts"),

		builtIn[appsv1.ControllerRevision](apps, "controllerrevisions"),
		builtIn[appsv1.DaemonSet](apps, "daemonsets", "status").withGenerations(),
		builtIn[appsv1.Deployment](apps, "deployments", "status", "scale").withGenerations(),
		builtIn[appsv1.ReplicaSet](apps, "replicasets", "status", "scale").withGenerations(),
		builtIn[appsv1.StatefulSet](apps, "statefulsets", "status", "scale").withGenerations(),
		builtIn[batchv1.CronJob](batch, "cronjobs", "status").withGenerations(),
		builtIn[batchv1.Job](batch, "jobs", "status").withGenerations(),

		builtIn[autoscalingv2.HorizontalPodAutoscaler](autoscalingv2.SchemeGroupVersion, "horizontalpodautoscalers", "status").withGenerations(),
		builtIn[certificatesv1.CertificateSigningRequest](certificatesv1.SchemeGroupVersion, "certificatesigningrequests", "status", "approval").
			clusterScoped(),
		builtIn[coordinationv1.Lease](coordinationv1.SchemeGroupVersion, "leases"),
		builtIn[discoveryv1.EndpointSlice](discoveryv1.SchemeGroupVersion, "endpointslices").withGenerations(),
		builtIn[networkingv1.IPAddress](networking, "ipaddresses").clusterScoped(),
		builtIn[networkingv1.ServiceCIDR](networking, "servicecidrs", "status").clusterScoped(),
		builtIn[policyv1.PodDisruptionBudget](policyv1.SchemeGroupVersion, "poddisruptionbudgets", "status").withGenerations(),
		builtIn[rbacv1.ClusterRole](rbacv1.SchemeGroupVersion, "clusterroles").clusterScoped(),

		builtIn[resourcev1.DeviceClass](resource, "deviceclasses").clusterScoped().withGenerations(),
		builtIn[resourcev1.ResourceClaim](resource, "resourceclaims", "status"),
		builtIn[resourcev1.ResourceClaimTemplate](resource, "resourceclaimtemplates"),
		builtIn[storagev1.CSIDriver](storage, "csidrivers").clusterScoped(),
		builtIn[storagev1.StorageClass](storage, "storageclasses").clusterScoped(),
		builtIn[storagev1.VolumeAttachment](storage, "volumeattachments", "status").clusterScoped(),
		builtIn[storagev1.VolumeAttributesClass](storage, "volumeattributesclasses").clusterScoped(),

		builtIn[admissionv1.ValidatingAdmissionPolicy](admissionv1.SchemeGroupVersion, "validatingadmissionpolicies", "status").
			clusterScoped().withGenerations(),
		builtIn[certificatesv1.ClusterTrustBundle](certificatesv1.SchemeGroupVersion, "clustertrustbundles").clusterScoped(),
		builtIn[certificatesv1.PodCertificateRequest](certificatesv1.SchemeGroupVersion, "podcertificaterequests", "status"),
		builtIn[migrationv1.StorageVersionMigration](migrationv1.SchemeGroupVersion, "storageversionmigrations", "status").clusterScoped(),
		builtIn[resourcev1.DeviceTaintRule](resource, "devicetaintrules", "status").clusterScoped().withGenerations(),
		builtIn[resourcev1.ResourceSlice](resource, "resourceslices").clusterScoped().withGenerations(),

		// A real server has these only behind gates.
		builtIn[internalv1alpha1.StorageVersion](internalv1alpha1.SchemeGroupVersion, "storageversions", "status").clusterScoped(),
		builtIn[resourcev1alpha3.ResourcePoolStatusRequest](resourcev1alpha3.SchemeGroupVersion, "resourcepoolstatusrequests", "status").
			clusterScoped(),
		builtIn[schedulingv1beta1.PodGroup](schedulingv1beta1.SchemeGroupVersion, "podgroups", "status").withGenerations(),
		builtIn[schedulingv1beta1.Workload](schedulingv1beta1.SchemeGroupVersion, "workloads"),

		// These two are only stored. They do not make the server serve anything: see [Server.Serve].
		{
			API:          meta.API{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition", Resource: "customresourcedefinitions"},
			Subresources: []string{"status"}, Generations: true,
		},
		{API: meta.API{Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService", Resource: "apiservices"}},
	}
}

func builtIn[T any](version schema.GroupVersion, resource string, subresources ...string) Type {
	goType := reflect.TypeFor[T]()
	api := meta.API{Group: version.Group, Version: version.Version, Kind: goType.Name(), Resource: resource, Namespaced: true}
	return Type{API: api, Go: goType, Subresources: subresources}
}

func (t Type) clusterScoped() Type {
	t.Namespaced = false
	return t
}

func (t Type) withGenerations() Type {
	t.Generations = true
	return t
}
