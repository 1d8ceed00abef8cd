package whatif

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/internal/simulation/nodes"
	"github.com/minikcm/minikcm/internal/simulation/provider"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/meta"
)

// A graph leads from each object to those that its deletion can touch, or that a loop needs in order to treat it rightly.
// Only what the deleted object leads to is copied, so the cost of the rest is that of listing it.
type graph struct {
	*snapshot
	edges map[types.UID][]types.UID
}

// related returns the UIDs of all that a target leads to, with its own.
func (s *snapshot) related(target original) map[types.UID]bool {
	g := graph{s, map[types.UID][]types.UID{}}
	for _, o := range s.byUID {
		g.addEdgesOf(o)
	}
	g.addSelections()
	reached := map[types.UID]bool{}
	for pending := []types.UID{target.GetUID()}; len(pending) > 0; pending = pending[1:] {
		uid := pending[0]
		if _, exists := s.byUID[uid]; exists && !reached[uid] {
			reached[uid] = true
			pending = append(pending, g.edges[uid]...)
		}
	}
	return reached
}

func (g graph) addEdgesOf(o original) {
	uid, namespace := o.GetUID(), o.GetNamespace()
	for _, owner := range o.GetOwnerReferences() {
		g.join(uid, owner.UID)
	}
	g.lead(g.at(kinds.Namespaces.API(), "", namespace), uid)
	g.lead(g.at(definitions, "", o.kind.GroupResource().String()), uid)
	if account := o.GetAnnotations()[corev1.ServiceAccountNameKey]; o.kind.API == kinds.Secrets.API() {
		g.join(uid, g.at(kinds.ServiceAccounts.API(), namespace, account))
	}
	switch o := o.Object.(type) {
	case *corev1.Pod:
		g.lead(g.at(kinds.Nodes.API(), "", o.Spec.NodeName), uid)
		for _, volume := range o.Spec.Volumes {
			g.join(uid, g.at(kinds.PersistentVolumeClaims.API(), namespace, provider.ClaimName(o, &volume)))
		}
	case *corev1.PersistentVolumeClaim:
		g.join(uid, g.at(kinds.PersistentVolumes.API(), "", o.Spec.VolumeName))
	case *corev1.PersistentVolume:
		g.join(uid, ptr.Deref(o.Spec.ClaimRef, corev1.ObjectReference{}).UID)
	case *storagev1.VolumeAttachment:
		g.join(uid, g.at(kinds.PersistentVolumes.API(), "", ptr.Deref(o.Spec.Source.PersistentVolumeName, "")))
	case *corev1.Endpoints:
		g.join(uid, g.at(kinds.Services.API(), namespace, o.Name))
	case *discoveryv1.EndpointSlice:
		g.join(uid, g.at(kinds.Services.API(), namespace, o.Labels[discoveryv1.LabelServiceName]))
	case *resourcev1.ResourceClaim:
		for _, consumer := range o.Status.ReservedFor {
			g.join(uid, consumer.UID)
		}
	}
}

// addSelections joins each Service with its pods.
func (g graph) addSelections() {
	type label struct{ namespace, key, value string }
	podsWith := map[label][]original{}
	for _, o := range g.byUID {
		if o.kind.API == nodes.Pods.API() {
			for key, value := range o.GetLabels() {
				podsWith[label{o.GetNamespace(), key, value}] = append(podsWith[label{o.GetNamespace(), key, value}], o)
			}
		}
	}
	for _, o := range g.byUID {
		service, isService := o.Object.(*corev1.Service)
		if !isService || len(service.Spec.Selector) == 0 {
			continue
		}
		var fewest []original
		first := true
		for key, value := range service.Spec.Selector {
			if pods := podsWith[label{service.Namespace, key, value}]; first || len(pods) < len(fewest) {
				fewest, first = pods, false
			}
		}
		for _, pod := range fewest {
			if labels.ValidatedSetSelector(service.Spec.Selector).Matches(labels.Set(pod.GetLabels())) {
				g.join(service.UID, pod.GetUID())
			}
		}
	}
}

// at returns the UID of the object at a place, or "".
func (g graph) at(api meta.API, namespace, name string) types.UID {
	if o, exists := g.byPlace[placeOf(api, namespace, name)]; exists {
		return o.GetUID()
	}
	return ""
}

func (g graph) lead(from, to types.UID) {
	if from != "" && to != "" {
		g.edges[from] = append(g.edges[from], to)
	}
}

func (g graph) join(a, b types.UID) {
	g.lead(a, b)
	g.lead(b, a)
}
