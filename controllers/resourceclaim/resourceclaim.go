// Package resourceclaim ties the life of ResourceClaims to that of their pods.
//
// It reads those and ResourceClaimTemplates. A pod's pass makes its claims from their templates and records them in its status.
// A PodGroup's pass does the same for the claims that its members share.
// A claim's pass drops the reservations of pods that have ended, and then frees the devices.
package resourceclaim

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/controllers/gates"
	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/controllers/internal/release"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// Config holds the loop's settings.
type Config struct{ Gates gates.Settings }

type controller struct {
	Config
	server    release.Server
	groups    *loop.Kind[*podGroup]
	pods      *pod.Kind
	claims    *loop.Kind[*resourcev1.ResourceClaim]
	templates *loop.Kind[*resourcev1.ResourceClaimTemplate]
	owned     loop.Index[*resourcev1.ResourceClaim, types.UID]
}

// Setup watches pods, PodGroups, ResourceClaims and ResourceClaimTemplates, with a queue for each of the first three.
func (cfg Config) Setup(l *loop.Loop) {
	l.ReportAs("resource_claim")
	c := &controller{
		Config:    cfg,
		groups:    loop.Watch(l, kinds.PodGroups),
		pods:      loop.Watch(l, pod.Resource),
		claims:    loop.Watch(l, kinds.ResourceClaims),
		templates: loop.Watch(l, kinds.ResourceClaimTemplates),
	}
	c.owned = loop.ByOwner(c.claims)
	reserved := loop.NewIndex(c.claims, "resourceclaim/consumer", consumers)
	claimQueue := loop.Reconcile(c.claims, "resource_claim", c.reconcileClaim)
	podQueue := loop.NewQueue(l, "resource_claim_pods", c.reconcilePod)

	c.pods.OnChange(func(old, current *pod.Pod) {
		if current != nil && len(requests(current)) > 0 {
			podQueue.Add(loop.KeyOf(current))
		}
		if current == nil || ended(current) {
			uid := cmp.Or(current, old).UID
			for _, claim := range append(reserved.Get(uid), c.owned.Get(uid)...) {
				claimQueue.Add(loop.KeyOf(claim))
			}
		}
	})
	wakeUsers(c.claims, podQueue, loop.NewIndex(c.pods, "resourceclaim/claim", claimKeys))
	wakeUsers(c.templates, podQueue, loop.NewIndex(c.pods, "resourceclaim/template", templateKeys))

	c.setupGroups(podQueue)
	loop.Wake(c.groups, claimQueue, func(group *podGroup) []loop.Key { return objects.Keys(reserved.Get(group.UID)) })
}

func wakeUsers[T loop.Object](k *loop.Kind[T], queue *loop.Queue[loop.Key], users loop.Index[*pod.Pod, loop.Key]) {
	loop.Wake(k, queue, func(o T) []loop.Key { return objects.Keys(users.Get(loop.KeyOf(o))) })
}

func claimKeys(p *pod.Pod) []loop.Key { return keysOf(p, claimStatusesOf(p).claimName) }

func templateKeys(p *pod.Pod) []loop.Key {
	return keysOf(p, func(request corev1.PodResourceClaim) *string { return request.ResourceClaimTemplateName })
}

// keysOf returns the keys of what a pod's requests refer to.
func keysOf(p *pod.Pod, nameOf func(corev1.PodResourceClaim) *string) (keys []loop.Key) {
	for _, request := range requests(p) {
		if name := nameOf(request); name != nil {
			keys = append(keys, loop.Key{Namespace: p.Namespace, Name: *name})
		}
	}
	return keys
}

func requests(p *pod.Pod) []corev1.PodResourceClaim {
	if p.Claims == nil {
		return nil
	}
	return p.Claims.Devices
}

// claimStatuses holds the claim that a pod's status names for each request. An entry without a name means that no claim is needed.
type claimStatuses map[string]*string

func claimStatusesOf(p *pod.Pod) claimStatuses {
	if len(requests(p)) == 0 {
		return nil
	}
	all := claimStatuses{}
	for _, status := range p.Claims.DeviceStatuses {
		all[status.Name] = status.ResourceClaimName
	}
	return all
}

// claimName returns nil if a request has no claim yet, or needs none.
func (r claimStatuses) claimName(request corev1.PodResourceClaim) *string {
	return cmp.Or(request.ResourceClaimName, r[request.Name])
}

// ended reports whether a pod is certain never to run again.
func ended(p *pod.Pod) bool { return p.Finished() || p.Terminating() && p.NodeName == "" }

func consumers(claim *resourcev1.ResourceClaim) (uids []types.UID) {
	for _, consumer := range claim.Status.ReservedFor {
		uids = append(uids, consumer.UID)
	}
	return uids
}
