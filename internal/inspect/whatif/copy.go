package whatif

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/internal/memserver"
	"github.com/minikcm/minikcm/internal/simulation/nodes"
	"github.com/minikcm/minikcm/internal/simulation/rules"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/meta"
)

// surroundings are the kinds of which the loops need every object, although the deletion leaves them alone.
var surroundings = []meta.API{kinds.Nodes.API(), kinds.StorageClasses.API(), kinds.CSIDrivers.API()}

// notReadyRule silences the copy of a node that is not ready.
const notReadyRule = rules.Prefix + "not-ready"

// copyTo loads the related objects into the server in memory, with their surroundings.
func (s *snapshot) copyTo(server *memserver.Server, related map[types.UID]bool) error {
	namespaces := map[string]bool{}
	var copies []original
	for uid := range related {
		o := s.byUID[uid]
		namespaces[o.GetNamespace()] = true
		copies = append(append(copies, o), s.standInsFor(o)...)
	}
	for _, o := range s.byUID {
		needed := slices.Contains(surroundings, o.kind.API) || o.kind.API == kinds.Namespaces.API() && namespaces[o.GetName()]
		if needed && !related[o.GetUID()] {
			o.SetOwnerReferences(nil) // Its owners are not copied, and it must not be taken for garbage.
			copies = append(copies, o)
		}
	}
	for _, o := range copies {
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(prepare(o))
		if err != nil {
			return fmt.Errorf("copying the %s %s: %w", o.kind.Kind, meta.KeyOf(o), err)
		}
		copied := &unstructured.Unstructured{Object: fields}
		copied.SetGroupVersionKind(o.kind.GroupVersion().WithKind(o.kind.Kind))
		server.Load(o.kind, copied)
	}
	return nil
}

// standInsFor makes up an object's owners and its node, where their kinds could not be read. Without them it would be deleted.
func (s *snapshot) standInsFor(o original) (standIns []original) {
	for _, ref := range o.GetOwnerReferences() {
		offer, served := s.catalog.Find(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind())
		if !served || s.unreadable[offer.GroupResource()] == nil {
			continue
		}
		owner := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: ref.Name, UID: ref.UID}}
		if offer.Namespaced {
			owner.Namespace = o.GetNamespace()
		}
		standIns = append(standIns, original{owner, s.types[offer.GroupResource()]})
	}
	resource := kinds.Nodes.API().GroupResource()
	if pod, isPod := o.Object.(*corev1.Pod); isPod && pod.Spec.NodeName != "" && s.unreadable[resource] != nil {
		node := nodes.New(1, time.Now())
		node.Name = pod.Spec.NodeName
		standIns = append(standIns, original{node, s.types[resource]})
	}
	return standIns
}

// prepare hands an object over to the simulated kubelets and storage, which stand in for the real ones.
func prepare(o original) metav1.Object {
	o.SetFinalizers(slices.DeleteFunc(o.GetFinalizers(), isDrivers))
	switch {
	case o.kind.API == definitions && !slices.Contains(o.GetFinalizers(), cleanUpFinalizer):
		o.SetFinalizers(append(o.GetFinalizers(), cleanUpFinalizer))
	case o.kind.API == kinds.Leases.API() && o.GetNamespace() == corev1.NamespaceNodeLease:
		o.SetLabels(with(o.GetLabels(), nodes.Label, "true"))
	case o.kind.API == kinds.Secrets.API() && o.GetAnnotations()[corev1.ServiceAccountNameKey] != "":
		// The token loop goes by the type, which is not metadata. It has nothing to sign for a Secret that looks filled.
		data := map[string][]byte{corev1.ServiceAccountTokenKey: []byte("none"), corev1.ServiceAccountNamespaceKey: []byte(o.GetNamespace())}
		return &corev1.Secret{ObjectMeta: o.Object.(*metav1.PartialObjectMetadata).ObjectMeta, Type: corev1.SecretTypeServiceAccountToken, Data: data}
	}
	switch o := o.Object.(type) {
	case *corev1.Node:
		prepareNode(o)
	case *corev1.PersistentVolumeClaim:
		// Whatever has kept its real provisioner from it until now is taken to last.
		o.Annotations = with(o.Annotations, rules.Prefix+"as-it-is", "effect: "+string(rules.CannotProvision))
	}
	return o.Object
}

func prepareNode(node *corev1.Node) {
	node.Labels = with(node.Labels, nodes.Label, "true")
	// With another address than their hostIP, the simulated kubelet leaves the statuses of the pods that are there as they are.
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "203.0.113.1"}}
	node.Status.Images = nil
	if nodes.IsReady(node) {
		node.Status.VolumesInUse = nil // Its kubelet would unmount a volume as soon as its pod has gone.
	} else {
		node.Annotations = with(node.Annotations, notReadyRule, "effect: "+string(rules.Silent))
	}
}

// isDrivers reports whether a finalizer is one that a healthy CSI driver or cloud removes by itself.
func isDrivers(finalizer string) bool {
	return strings.HasPrefix(finalizer, "external-attacher/") ||
		finalizer == "external-provisioner.volume.kubernetes.io/finalizer" || finalizer == "service.kubernetes.io/load-balancer-cleanup"
}

func with(entries map[string]string, key, value string) map[string]string {
	extended := map[string]string{key: value}
	maps.Copy(extended, entries)
	return extended
}
