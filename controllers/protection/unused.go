package protection

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/pod"
	"github.com/minikcm/minikcm/controllers/internal/release"
	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/internal/timing"
	"github.com/minikcm/minikcm/loop"
)

// unusedSince is the release from which upstream gives every bound claim the condition Unused.
const unusedSince = 37

// useReporter keeps the condition Unused, by which clean-up jobs delete claims. A condition that
// is there is kept up on any release. Its keys are namespaces, so that one list of pods serves many claims.
type useReporter struct {
	claims *loop.Kind[*pvc]
	pods   *pod.Kind
	users  loop.Index[*pod.Pod, loop.Key]
	server release.Server
}

func reportUse(l *loop.Loop, claims *loop.Kind[*pvc], pods *pod.Kind, users loop.Index[*pod.Pod, loop.Key]) {
	r := &useReporter{claims: claims, pods: pods, users: users}
	queue := loop.NewQueue(l, "pvcprotection_unused", r.sync)
	wake := func(claim *pvc) {
		if claim != nil && r.outdated(claim) {
			queue.Add(claim.Namespace)
		}
	}
	claims.OnChange(func(_, current *pvc) { wake(current) })
	pods.OnLaterChange(func(old, current *pod.Pod) {
		if old != nil && current != nil && old.Finished() == current.Finished() {
			return
		}
		for _, key := range volume.ClaimKeys(cmp.Or(current, old)) {
			claim, _ := claims.Get(key.Namespace, key.Name)
			wake(claim)
		}
	})
}

// refersTo reports whether a pod counts as using a claim.
// Unlike for the finalizer, one that has no node yet does, and one that has ended does not.
func refersTo(user *pod.Pod, claim *pvc) bool { return !user.Finished() && volume.Uses(user, claim) }

func (r *useReporter) used(claim *pvc) bool {
	return slices.ContainsFunc(r.users.Get(loop.KeyOf(claim)), func(user *pod.Pod) bool { return refersTo(user, claim) })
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

func (r *useReporter) sync(p *loop.Pass, namespace string) error {
	addMissing, releaseErr := r.server.AtLeast(p, unusedSince)
	var used, idle []*pvc
	for _, claim := range r.claims.List(namespace) {
		switch {
		case unusedStatus(claim) == "" && !addMissing, !r.outdated(claim):
		case r.used(claim):
			used = append(used, claim)
		default:
			idle = append(idle, claim)
		}
	}
	usedErr := loop.Parallel(used, func(claim *pvc) error { return r.write(p, claim, true) })
	return errors.Join(releaseErr, usedErr, r.markUnused(p, namespace, idle))
}

// markUnused marks the claims that the API server's pods do not refer to either.
func (r *useReporter) markUnused(p *loop.Pass, namespace string, idle []*pvc) error {
	if len(idle) == 0 {
		return nil
	}
	candidates := len(idle)
	err := r.pods.LiveEach(p, loop.Filter{Namespace: namespace}, func(user *pod.Pod) {
		idle = slices.DeleteFunc(idle, func(claim *pvc) bool { return refersTo(user, claim) })
	})
	if err != nil {
		return fmt.Errorf("checking that no pod uses the claims: %w", err)
	}
	if len(idle) < candidates {
		p.WakeAfter(timing.Recheck)
	}
	return loop.Parallel(idle, func(claim *pvc) error { return r.write(p, claim, false) })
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
