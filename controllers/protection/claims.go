package protection

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/controllers/internal/tenant"
	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

type pvc = corev1.PersistentVolumeClaim

type claimGuard struct {
	guard[*pvc]
	pods  *pod.Kind
	users volume.Users
	due   loop.Index[*pvc, string] // exposed or held, by namespace
}

// SetupClaims is the loop for PersistentVolumeClaims. Its keys are namespaces, so that one list of pods serves many claims.
func SetupClaims(l *loop.Loop) {
	g := &claimGuard{pods: loop.Watch(l, pod.Resource)}
	g.guard = guard[*pvc]{loop.Watch(l, kinds.PersistentVolumeClaims), "kubernetes.io/pvc-protection"}
	g.users = volume.PodsByClaim(g.pods)
	due := func(claim *pvc) []string {
		if g.exposed(claim) || g.holding(claim) {
			return []string{claim.Namespace}
		}
		return nil
	}
	g.due = loop.NewIndex(g.Kind, "protection/due", due)
	queue := loop.NewQueue(l, "pvcprotection", g.sync)
	reportUse(l, g.Kind, g.pods)
	g.OnChange(func(_, current *pvc) {
		if current != nil && due(current) != nil {
			queue.Add(tenant.Namespace(current.Namespace))
		}
	})
	g.pods.OnLaterChange(func(old, current *pod.Pod) {
		if old == nil || current != nil && !shutDown(current) {
			return
		}
		if len(volume.Of(old)) > 0 && g.due.Count(old.Namespace) > 0 {
			queue.Add(tenant.Namespace(old.Namespace))
		}
	})
}

func (g *claimGuard) sync(p *loop.Pass, namespace tenant.Namespace) error {
	var exposed, idle []*pvc
	for _, claim := range g.due.Get(string(namespace)) {
		if g.exposed(claim) {
			exposed = append(exposed, claim)
			continue
		}
		holders := g.holders(claim)
		if len(holders) == 0 {
			idle = append(idle, claim)
			continue
		}
		g.Explain(p, claim, loop.Finding{
			Text: "it is being deleted, and is protected while pods use it", Stuck: true, Advice: "delete those pods", Causes: holders,
		})
	}
	protectErr := loop.Parallel(exposed, func(claim *pvc) error { return g.protect(p, claim) })
	idle, listErr := confirmIdle(p, g.pods, idle, needs)
	return errors.Join(protectErr, listErr, loop.Parallel(idle, func(claim *pvc) error { return g.release(p, claim) }))
}

// holders returns the cached pods that keep a claim from going.
func (g *claimGuard) holders(claim *pvc) (refs []loop.Ref) {
	for user, use := range g.users.Mounting(claim) {
		if needs(user, use) {
			refs = append(refs, g.pods.Ref(user))
		}
	}
	return refs
}

// confirmIdle returns those of one namespace's claims that no pod on the API server has a use for that counts.
func confirmIdle(p *loop.Pass, pods *pod.Kind, claims []*pvc, counts func(*pod.Pod, volume.Use) bool) ([]*pvc, error) {
	if len(claims) == 0 {
		return nil, nil
	}
	idle := map[loop.Key]*pvc{}
	for _, claim := range claims {
		idle[loop.KeyOf(claim)] = claim
	}
	err := pods.LiveEach(p, loop.Filter{Namespace: claims[0].Namespace}, func(user *pod.Pod) {
		for _, use := range volume.Uses(user) {
			if claim := idle[use.Claim]; claim != nil && use.Allows(user, claim) && counts(user, use) {
				delete(idle, use.Claim)
			}
		}
	})
	if err != nil {
		return nil, fmt.Errorf("checking that no pod uses the claims: %w", err)
	}
	if len(idle) < len(claims) {
		p.WakeAfter(timing.Recheck)
	}
	return slices.Collect(maps.Values(idle)), nil
}

// needs reports whether a pod keeps a claim that it may mount from going. One that has no node yet will never start with a claim
// that is being deleted. One that is deleted in the foreground waits for its ephemeral claims, so they must not wait for it.
func needs(user *pod.Pod, use volume.Use) bool {
	return user.NodeName != "" && (!use.Ephemeral || !shutDown(user))
}

// shutDown reports whether the kubelet has let go of a pod, which only finalizers now keep.
func shutDown(p *pod.Pod) bool {
	grace := p.GetDeletionGracePeriodSeconds()
	return grace != nil && *grace == 0
}
