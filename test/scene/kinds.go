package scene

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

// kinds holds the short names that a reference such as "pvc/data" may use. An apiVersion that is only a group stands for the newest that is served.
var kinds = map[string]struct {
	apiVersion, kind string
	namespaced       bool
}{
	"apiservice":     {"apiregistration.k8s.io/v1", "APIService", false},
	"bundle":         {"certificates.k8s.io", "ClusterTrustBundle", false},
	"claim":          {"resource.k8s.io/v1", "ResourceClaim", true},
	"claimtemplate":  {"resource.k8s.io/v1", "ResourceClaimTemplate", true},
	"clusterrole":    {"rbac.authorization.k8s.io/v1", "ClusterRole", false},
	"cm":             {"v1", "ConfigMap", true},
	"crd":            {"apiextensions.k8s.io/v1", "CustomResourceDefinition", false},
	"cronjob":        {"batch/v1", "CronJob", true},
	"csidriver":      {"storage.k8s.io/v1", "CSIDriver", false},
	"deploy":         {"apps/v1", "Deployment", true},
	"deviceclass":    {"resource.k8s.io/v1", "DeviceClass", false},
	"ds":             {"apps/v1", "DaemonSet", true},
	"endpoints":      {"v1", "Endpoints", true},
	"gadget":         {"lab.example/v1", "Gadget", true},
	"hpa":            {"autoscaling/v2", "HorizontalPodAutoscaler", true},
	"job":            {"batch/v1", "Job", true},
	"jobset":         {"jobset.x-k8s.io/v1alpha2", "JobSet", true},
	"migration":      {"storagemigration.k8s.io", "StorageVersionMigration", false},
	"node":           {"v1", "Node", false},
	"ns":             {"v1", "Namespace", false},
	"pdb":            {"policy/v1", "PodDisruptionBudget", true},
	"pod":            {"v1", "Pod", true},
	"podgroup":       {"scheduling.k8s.io", "PodGroup", true},
	"policy":         {"admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", false},
	"poolrequest":    {"resource.k8s.io/v1alpha3", "ResourcePoolStatusRequest", false},
	"priorityclass":  {"scheduling.k8s.io/v1", "PriorityClass", false},
	"pv":             {"v1", "PersistentVolume", false},
	"pvc":            {"v1", "PersistentVolumeClaim", true},
	"quota":          {"v1", "ResourceQuota", true},
	"rc":             {"v1", "ReplicationController", true},
	"resourceslice":  {"resource.k8s.io/v1", "ResourceSlice", false},
	"rs":             {"apps/v1", "ReplicaSet", true},
	"runtimeclass":   {"node.k8s.io/v1", "RuntimeClass", false},
	"sa":             {"v1", "ServiceAccount", true},
	"sc":             {"storage.k8s.io/v1", "StorageClass", false},
	"secret":         {"v1", "Secret", true},
	"servicecidr":    {"networking.k8s.io/v1", "ServiceCIDR", false},
	"slice":          {"discovery.k8s.io/v1", "EndpointSlice", true},
	"storageversion": {"internal.apiserver.k8s.io/v1alpha1", "StorageVersion", false},
	"sts":            {"apps/v1", "StatefulSet", true},
	"svc":            {"v1", "Service", true},
	"taintrule":      {"resource.k8s.io", "DeviceTaintRule", false},
	"va":             {"storage.k8s.io/v1", "VolumeAttachment", false},
	"vac":            {"storage.k8s.io/v1", "VolumeAttributesClass", false},
	"widget":         {"lab.example/v1", "Widget", true},
	"workload":       {"scheduling.k8s.io", "Workload", true},
}

// Resolve expands a reference such as "pvc/data" into a client, a kind and a name. A bare "pvc" has no name.
func (s Scene) Resolve(ref string) (dynamic.ResourceInterface, schema.GroupVersionKind, string) {
	s.T.Helper()
	short, name, _ := strings.Cut(s.Expand(ref), "/")
	kind, known := kinds[short]
	if !known {
		s.T.Fatalf("%q names no kind that package scene knows", ref)
	}
	gvk := schema.FromAPIVersionAndKind(kind.apiVersion, kind.kind)
	if gvk.Group == "" && gvk.Version != "v1" {
		gvk = s.newestVersion(schema.GroupKind{Group: kind.apiVersion, Kind: kind.kind})
	}
	gvr, _ := meta.UnsafeGuessKindToResource(gvk)
	if kind.namespaced {
		return s.Dynamic.Resource(gvr).Namespace(s.NS), gvk, name
	}
	return s.Dynamic.Resource(gvr), gvk, name
}

func (s Scene) newestVersion(kind schema.GroupKind) schema.GroupVersionKind {
	s.T.Helper()
	for _, version := range []string{"v1", "v1beta2", "v1beta1", "v1alpha2"} {
		served, err := s.Client.Discovery().ServerResourcesForGroupVersion(kind.Group + "/" + version)
		if err == nil && slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Kind == kind.Kind }) {
			return kind.WithVersion(version)
		}
	}
	s.T.Fatalf("the API server does not serve %s", kind)
	return schema.GroupVersionKind{}
}
