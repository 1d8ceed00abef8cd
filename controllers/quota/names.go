package quota

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// The kinds whose objects are charged for more than being there.
var (
	pods           = pod.Resource.API().GroupResource()
	services       = kinds.Services.API().GroupResource()
	pvcs           = kinds.PersistentVolumeClaims.API().GroupResource()
	resourceClaims = kinds.ResourceClaims.API().GroupResource()
)

const (
	countPrefix, requestsPrefix, limitsPrefix = "count/", "requests.", "limits."
	// classInfix follows the name of a storage class.
	classInfix = ".storageclass.storage.k8s.io/"
)

var (
	// bareCounts are the kinds that a quota may name without the prefix.
	bareCounts = []string{"pods", "services", "persistentvolumeclaims", "configmaps", "secrets", "replicationcontrollers", "resourcequotas"}
	compute    = []string{"cpu", "memory", "ephemeral-storage"}
)

// namesBySource sorts a quota's limits by the kinds that are charged to them. It leaves out those that nothing is charged to.
func namesBySource(q *corev1.ResourceQuota) map[schema.GroupResource][]corev1.ResourceName {
	names := map[schema.GroupResource][]corev1.ResourceName{}
	for name := range q.Spec.Hard {
		source := sourceOf(string(name))
		if !source.Empty() {
			names[source] = append(names[source], name)
		}
		if source == pods && isExtended(string(name)) {
			names[resourceClaims] = append(names[resourceClaims], name)
		}
	}
	return names
}

func sourceOf(name string) schema.GroupResource {
	counted, isCount := strings.CutPrefix(name, countPrefix)
	requested := strings.TrimPrefix(name, requestsPrefix)
	_, perClass, _ := strings.Cut(name, classInfix)
	switch {
	case isCount || slices.Contains(bareCounts, name):
		return schema.ParseGroupResource(counted)
	case name == "services.nodeports" || name == "services.loadbalancers":
		return services
	case name == "requests.storage" || perClass == "requests.storage" || perClass == "persistentvolumeclaims":
		return pvcs
	case strings.HasSuffix(name, corev1.ResourceClaimsPerClass):
		return resourceClaims
	case slices.Contains(compute, requested) || slices.Contains(compute, strings.TrimPrefix(name, limitsPrefix)),
		strings.HasPrefix(requested, corev1.ResourceHugePagesPrefix),
		isExtended(name):
		return pods
	}
	return schema.GroupResource{}
}

// isExtended reports whether a name may be that of an extended resource, to which both pods and ResourceClaims are charged.
func isExtended(name string) bool {
	foreign := strings.Contains(name, "/") && !strings.Contains(name, corev1.ResourceDefaultNamespacePrefix)
	return strings.HasPrefix(name, implicitPrefix) || strings.HasPrefix(name, requestsPrefix) && foreign
}

// count returns the charge for n objects of a kind, under both its names.
func count(source schema.GroupResource, n int) corev1.ResourceList {
	name := corev1.ResourceName(source.String())
	return corev1.ResourceList{countPrefix + name: number(n), name: number(n)}
}

func number[N int | int64](n N) resource.Quantity {
	return *resource.NewQuantity(int64(n), resource.DecimalSI)
}
