// Package podgroup answers what several loops ask about PodGroups, which share scheduling and ResourceClaims among their member pods.
package podgroup

import (
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// Of returns the key of the group that a pod names, if it names one. It is a list, as indexes and [loop.Wake] want it.
func Of(p *pod.Pod) []loop.Key {
	if p.PodGroup == "" {
		return nil
	}
	return []loop.Key{{Namespace: p.Namespace, Name: p.PodGroup}}
}

// Members indexes pods by [Of].
var Members = loop.SharedIndex(Of)

// IsConsumer reports whether an entry of a claim's reservedFor names a PodGroup.
func IsConsumer(consumer resourcev1.ResourceClaimConsumerReference) bool {
	api := kinds.PodGroups.API()
	return consumer.APIGroup == api.Group && consumer.Resource == api.Resource
}
