// Package kinds describes the resources that the built-in loops use, bar pods.
// Loops that take a kind from here share its cache.
package kinds

import (
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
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
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	storagev1 "k8s.io/api/storage/v1"
	migrationv1 "k8s.io/api/storagemigration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/minikcm/minikcm/loop"
)

// The core group.
var (
	Endpoints              = namespaced[*corev1.Endpoints](core, "endpoints")
	Namespaces             = global[*corev1.Namespace](core, "namespaces")
	PersistentVolumeClaims = namespaced[*corev1.PersistentVolumeClaim](core, "persistentvolumeclaims")
	PersistentVolumes      = global[*corev1.PersistentVolume](core, "persistentvolumes")
	ReplicationControllers = namespaced[*corev1.ReplicationController](core, "replicationcontrollers")
	ResourceQuotas         = namespaced[*corev1.ResourceQuota](core, "resourcequotas")
	ServiceAccounts        = namespaced[*corev1.ServiceAccount](core, "serviceaccounts")
	Services               = namespaced[*corev1.Service](core, "services")

	// Nodes can only be patched.
	Nodes = global[*corev1.Node](core, "nodes").Without("status.images", "status.addresses", "status.runtimeHandlers", "status.nodeInfo", "status.capacity")

	// ConfigMaps and Secrets can be large, so they are watched only through Where, or as Metadata.
	ConfigMaps = namespaced[*corev1.ConfigMap](core, "configmaps")
	Secrets    = namespaced[*corev1.Secret](core, "secrets")
)

// Workloads.
var (
	ControllerRevisions = namespaced[*appsv1.ControllerRevision](appsv1.SchemeGroupVersion, "controllerrevisions")
	CronJobs            = namespaced[*batchv1.CronJob](batchv1.SchemeGroupVersion, "cronjobs")
	DaemonSets          = namespaced[*appsv1.DaemonSet](appsv1.SchemeGroupVersion, "daemonsets")
	Deployments         = namespaced[*appsv1.Deployment](appsv1.SchemeGroupVersion, "deployments")
	Jobs                = namespaced[*batchv1.Job](batchv1.SchemeGroupVersion, "jobs")
	ReplicaSets         = namespaced[*appsv1.ReplicaSet](appsv1.SchemeGroupVersion, "replicasets")
	StatefulSets        = namespaced[*appsv1.StatefulSet](appsv1.SchemeGroupVersion, "statefulsets")
)

// Identity, networking and policy.
var (
	HorizontalPodAutoscalers   = namespaced[*autoscalingv2.HorizontalPodAutoscaler](autoscalingv2.SchemeGroupVersion, "horizontalpodautoscalers")
	ClusterRoles               = global[*rbacv1.ClusterRole](rbacv1.SchemeGroupVersion, "clusterroles")
	PodDisruptionBudgets       = namespaced[*policyv1.PodDisruptionBudget](policyv1.SchemeGroupVersion, "poddisruptionbudgets")
	EndpointSlices             = namespaced[*discoveryv1.EndpointSlice](discoveryv1.SchemeGroupVersion, "endpointslices")
	IPAddresses                = global[*networkingv1.IPAddress](networkingv1.SchemeGroupVersion, "ipaddresses").Optional()
	Leases                     = namespaced[*coordinationv1.Lease](coordinationv1.SchemeGroupVersion, "leases")
	ServiceCIDRs               = global[*networkingv1.ServiceCIDR](networkingv1.SchemeGroupVersion, "servicecidrs").Optional()
	CertificateSigningRequests = global[*certificatesv1.CertificateSigningRequest](certificatesv1.SchemeGroupVersion, "certificatesigningrequests")
	SubjectAccessReviews       = global[*authorizationv1.SubjectAccessReview](authorizationv1.SchemeGroupVersion, "subjectaccessreviews")
)

// Storage and devices.
var (
	CSIDrivers              = global[*storagev1.CSIDriver](storagev1.SchemeGroupVersion, "csidrivers")
	ResourceClaims          = namespaced[*resourcev1.ResourceClaim](resourcev1.SchemeGroupVersion, "resourceclaims").Optional()
	ResourceClaimTemplates  = namespaced[*resourcev1.ResourceClaimTemplate](resourcev1.SchemeGroupVersion, "resourceclaimtemplates").Optional()
	StorageClasses          = global[*storagev1.StorageClass](storagev1.SchemeGroupVersion, "storageclasses")
	VolumeAttachments       = global[*storagev1.VolumeAttachment](storagev1.SchemeGroupVersion, "volumeattachments")
	VolumeAttributesClasses = global[*storagev1.VolumeAttributesClass](storagev1.SchemeGroupVersion, "volumeattributesclasses").Optional()
)

// These kinds are served only by recent releases, or behind a gate.
var (
	ClusterTrustBundles      = global[*certificatesv1.ClusterTrustBundle](certificatesv1.SchemeGroupVersion, "clustertrustbundles").Optional()
	DeviceTaintRules         = global[*resourcev1.DeviceTaintRule](resourcev1.SchemeGroupVersion, "devicetaintrules").Optional()
	PodGroups                = namespaced[*schedulingv1beta1.PodGroup](schedulingv1beta1.SchemeGroupVersion, "podgroups").Optional()
	ResourceSlices           = global[*resourcev1.ResourceSlice](resourcev1.SchemeGroupVersion, "resourceslices").Optional()
	StorageVersionMigrations = global[*migrationv1.StorageVersionMigration](migrationv1.SchemeGroupVersion, "storageversionmigrations").Optional()
	Workloads                = namespaced[*schedulingv1beta1.Workload](schedulingv1beta1.SchemeGroupVersion, "workloads").Optional()
)

var core = corev1.SchemeGroupVersion

func namespaced[T loop.Whole](version schema.GroupVersion, resource string) loop.Resource[T] {
	return describe[T](version, resource, true)
}

func global[T loop.Whole](version schema.GroupVersion, resource string) loop.Resource[T] {
	return describe[T](version, resource, false)
}

func describe[T loop.Whole](version schema.GroupVersion, resource string, namespaced bool) loop.Resource[T] {
	kind := reflect.TypeFor[T]().Elem().Name()
	return loop.Typed[T](loop.API{Group: version.Group, Version: version.Version, Kind: kind, Resource: resource, Namespaced: namespaced})
}
