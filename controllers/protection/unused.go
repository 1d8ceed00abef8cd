package protection

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/release"
	"github.com/minikcm/minikcm/controllers/internal/tenant"
	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// unusedSince is the release from which upstream gives every bound claim the condition Unused.
const unusedSince = 37

// useReporter keeps the condition Unused, by which clean-up jobs delete claims. A condition that
// is there is kept up on any release. Its keys are namespaces, so that one list of pods serves many claims.
type useReporter struct {
	claims *loop.Kind[*pvc]
	pods   *pod.Kind
	active volume.Users // of the pods that have not ended
	server release.Server
}

func reportUse(l *loop.Loop, claims *loop.Kind[*pvc], pods *pod.Kind) {
	r := &useReporter{claims: claims, pods: pods}
	r.active.Index = loop.NewIndex(pods, "protection/active", func(user *pod.Pod) []volume.Use {
		return slices.DeleteFunc(volume.Uses(user), func(use volume.Use) bool { return !refersTo(user, use) })
	})
	queue := loop.NewQueue(l, "pvcprotection_unused", r.sync)
	wake := func(claim *pvc) {
		if claim != nil && r.outdated(claim) {
			queue.Add(tenant.Namespace(claim.Namespace))
		}
	}
	claims.OnChange(func(_, current *pvc) { wake(current) })
	pods.OnLaterChange(func(old, current *pod.Pod) {
		if old != nil && current != nil && old.Finished() == current.Finished() {
			return
		}
		for _, use := range volume.Uses(cmp.Or(current, old)) {
			claim, _ := claims.Get(use.Claim.Namespace, use.Claim.Name)
			wake(claim)
		}
	})
}

// refersTo reports whether a pod counts as using a claim.
// Unlike for the finalizer, one that has no node yet does, and one that has ended does not.
func refersTo(user *pod.Pod, _ volume.Use) bool { return !user.Finished() }

// used is called from watch handlers, so it counts the pods that share a claim and does not go through them.
func (r *useReporter) used(claim *pvc) bool {
	if r.active.Count(volume.Use{Claim: loop.KeyOf(claim)}) > 0 {
		return true
	}
	for range r.active.Mounting(claim) {
		return true
	}
	return false
}

func isUnused(c corev1.PersistentVolumeClaimCondition) bool {
	return c.Type == corev1.PersistentVolumeClaimUnused
}

// unusedStatus returns "" for a claim that lacks the condition.
func unusedStatus(claim *pvc) corev1.ConditionStatus {
	if i := slices.IndexFunc(claim.Status.Conditions, isUnused); i >= 0 {
		return claim.Status.Conditions[i].Status
	}
	return ""
}

// outdated reports whether a claim's condition is missing, or says something else than the cached pods do.
func (r *useReporter) outdated(claim *pvc) bool {
	switch status := unusedStatus(claim); {
	case loop.Terminating(claim):
		return false
	case status == "":
		return claim.Status.Phase == corev1.ClaimBound
	default:
		return status != unusedCondition(r.used(claim)).Status
	}
}

func (r *useReporter) sync(p *loop.Pass, namespace tenant.Namespace) error {
	addMissing, releaseErr := r.server.AtLeast(p, unusedSince)
	var used, idle []*pvc
	for _, claim := range r.claims.List(string(namespace)) {
		switch {
		case unusedStatus(claim) == "" && !addMissing, !r.outdated(claim):
		case r.used(claim):
			used = append(used, claim)
		default:
			idle = append(idle, claim)
		}
	}
	usedErr := loop.Parallel(used, func(claim *pvc) error { return r.write(p, claim, true) })
	idle, listErr := confirmIdle(p, r.pods, idle, refersTo)
	idleErr := loop.Parallel(idle, func(claim *pvc) error { return r.write(p, claim, false) })
	return errors.Join(releaseErr, usedErr, listErr, idleErr)
}

func (r *useReporter) write(p *loop.Pass, claim *pvc, used bool) error {
	if _, err := r.claims.UpdateStatus(p, claim, func(claim *pvc) { setUse(claim, used, p.Now()) }); err != nil {
		return fmt.Errorf("setting the condition Unused of the claim %s: %w", claim.Name, err)
	}
	return nil
}

func unusedCondition(used bool) corev1.PersistentVolumeClaimCondition {
	c := corev1.PersistentVolumeClaimCondition{Type: corev1.PersistentVolumeClaimUnused}
	if used {
		c.Status, c.Reason, c.Message = corev1.ConditionFalse, "PodUsingPVC", "A pod that has not ended refers to the claim"
	} else {
		c.Status, c.Reason, c.Message = corev1.ConditionTrue, "NoPodsUsingPVC", "No pod refers to the claim, or all that do have ended"
	}
	return c
}

// setUse changes the condition only if its status flips, since readers go by the time of the last transition.
func setUse(claim *pvc, used bool, now time.Time) {
	c := unusedCondition(used)
	if unusedStatus(claim) == c.Status {
		return
	}
	c.LastProbeTime, c.LastTransitionTime = metav1.NewTime(now), metav1.NewTime(now)
	claim.Status.Conditions = append(slices.DeleteFunc(claim.Status.Conditions, isUnused), c)
}
