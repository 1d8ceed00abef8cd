package endpoints

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/backends"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// desired is what a Service's Endpoints should hold.
type desired struct {
	content
	labelSet map[string]string
	listed   []subset
}

func plan(service *corev1.Service, pods []*pod.Pod) desired {
	subsets, truncated := truncate(listingFor(service, pods).subsets())
	labels := backends.Labels(service)
	labels[managedByLabel] = manager
	return desired{content{backends.DigestOfMap(labels), digestOf(subsets), truncated}, labels, subsets}
}

// fill edits Endpoints that are about to be written. The trigger is the time of the change that has caused that, or zero.
func (d desired) fill(e *endpoints, trigger time.Time) {
	e.Labels, e.Subsets = d.labelSet, d.listed
	annotate(e, corev1.EndpointsOverCapacity, "truncated", d.truncated)
	annotate(e, corev1.EndpointsLastChangeTriggerTime, trigger.UTC().Format(time.RFC3339Nano), !trigger.IsZero())
}

func annotate(e *endpoints, key, value string, present bool) {
	if present {
		metav1.SetMetaDataAnnotation(&e.ObjectMeta, key, value)
	} else {
		delete(e.Annotations, key)
	}
}

// content is equal for Endpoints that are the same in all that the loop keeps up to date.
type content struct {
	labels, subsets backends.Digest
	truncated       bool
}

func contentOf(e *endpoints) content {
	_, truncated := e.Annotations[corev1.EndpointsOverCapacity]
	return content{backends.DigestOfMap(e.Labels), digestOf(e.Subsets), truncated}
}

func (c content) digest() backends.Digest { return backends.DigestOf(c) }
