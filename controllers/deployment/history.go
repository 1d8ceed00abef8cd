package deployment

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/loop"
)

const maxHistoryLength = 2000

// unshared are the annotations that never pass between a Deployment and its ReplicaSets.
var unshared = []string{corev1.LastAppliedConfigAnnotation, revisionKey, historyKey, desiredKey, maxReplicasKey, rollbackKey, madeForKey}

// refreshCurrent brings the current ReplicaSet's revision, annotations and minReadySeconds up to date.
func (c *controller) refreshCurrent(p *loop.Pass, r *rollout) (err error) {
	if r.current == nil {
		return nil
	}
	// Nearly every pass finds nothing to change, and this is far cheaper than letting Update find that out.
	trial := appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Annotations: maps.Clone(r.current.Annotations)}}
	r.makeLatest(&trial)
	if maps.Equal(trial.Annotations, r.current.Annotations) && trial.Spec.MinReadySeconds == r.current.Spec.MinReadySeconds {
		return nil
	}
	r.current, err = c.sets.Update(p, r.current, r.makeLatest)
	if err != nil {
		return fmt.Errorf("updating ReplicaSet %s: %w", r.current.Name, err)
	}
	return nil
}

// makeLatest gives a ReplicaSet the highest revision, and what it inherits from the Deployment.
func (r *rollout) makeLatest(rs *appsv1.ReplicaSet) {
	rs.Spec.MinReadySeconds = r.Spec.MinReadySeconds
	copyAnnotations(&rs.ObjectMeta, r.Annotations)
	next := int64(1)
	for _, old := range r.old {
		next = max(next, revisionOf(old)+1)
	}
	had := revisionOf(rs)
	if had >= next {
		return
	}
	metav1.SetMetaDataAnnotation(&rs.ObjectMeta, revisionKey, strconv.FormatInt(next, 10))
	if had > 0 {
		history := strings.TrimPrefix(fmt.Sprint(rs.Annotations[historyKey], ",", had), ",")
		for len(history) > maxHistoryLength {
			_, history, _ = strings.Cut(history, ",")
		}
		rs.Annotations[historyKey] = history
	}
}

// currentIsLatest is false until the ReplicaSet that a rollback returns to has been given the highest revision.
func (r *rollout) currentIsLatest() bool {
	if r.current == nil || r.current.Annotations[revisionKey] == "" {
		return false
	}
	return !slices.ContainsFunc(r.old, func(old *appsv1.ReplicaSet) bool { return revisionOf(old) > revisionOf(r.current) })
}

func copyAnnotations(to *metav1.ObjectMeta, from map[string]string) {
	for key, value := range from {
		if !slices.Contains(unshared, key) {
			metav1.SetMetaDataAnnotation(to, key, value)
		}
	}
}

func revisionOf(rs *appsv1.ReplicaSet) int64 {
	n, _ := number(rs.Annotations, revisionKey)
	return n
}

func byRevision(a, b *appsv1.ReplicaSet) int {
	return cmp.Or(cmp.Compare(revisionOf(a), revisionOf(b)), objects.ByAge(a, b))
}

// mayTrimHistory is false during a rollout, which may yet be rolled back to any old ReplicaSet.
func (r *rollout) mayTrimHistory(status *appsv1.DeploymentStatus) bool {
	return !loop.Terminating(r.Deployment) && (r.Spec.Paused || r.current != nil && complete(r.Deployment, status))
}

// expired returns the old ReplicaSets that are beyond the history limit and out of use.
func (r *rollout) expired() []*appsv1.ReplicaSet {
	history := slices.DeleteFunc(slices.Clone(r.old), func(rs *appsv1.ReplicaSet) bool { return loop.Terminating(rs) })
	slices.SortFunc(history, byRevision)
	beyond := history[:max(len(history)-int(ptr.Deref(r.Spec.RevisionHistoryLimit, math.MaxInt32)), 0)]
	return slices.DeleteFunc(beyond, func(rs *appsv1.ReplicaSet) bool { return !idle(rs) })
}

// rollbackTarget returns the revision that an annotation asks to go back to, if that can be done now.
func (r *rollout) rollbackTarget() (target string, asked bool) {
	target, asked = r.Annotations[rollbackKey]
	return target, asked && !r.halted()
}

// rollBack serves the annotation that stands for the beta APIs' spec.rollbackTo. Revision 0 is the last but one.
func (c *controller) rollBack(p *loop.Pass, r *rollout, target string) error {
	sets := r.all()
	slices.SortFunc(sets, byRevision)
	i := slices.IndexFunc(sets, func(rs *appsv1.ReplicaSet) bool { return rs.Annotations[revisionKey] == target })
	if target == "0" {
		i = len(sets) - 1
		if r.current != nil {
			i--
		}
	}
	_, err := c.deployments.Update(p, r.Deployment, func(d *appsv1.Deployment) {
		delete(d.Annotations, rollbackKey)
		if i >= 0 && sets[i] != r.current {
			d.Spec.Template = *unhashed(sets[i].Spec.Template)
			maps.DeleteFunc(d.Annotations, func(key, _ string) bool { return !slices.Contains(unshared, key) })
			copyAnnotations(&d.ObjectMeta, sets[i].Annotations)
		}
	})
	switch {
	case err != nil:
		return fmt.Errorf("rolling back: %w", err)
	case i < 0:
		c.deployments.Warn(p, r.Deployment, "DeploymentRollbackRevisionNotFound", "Unable to find the revision %q to roll back to.", target)
	case sets[i] == r.current:
		c.deployments.Warn(p, r.Deployment, "DeploymentRollbackTemplateUnchanged", "Revision %q has the present template", target)
	default:
		c.deployments.Event(p, r.Deployment, "DeploymentRollback", "Rolled back deployment %q to revision %d", r.Name, revisionOf(sets[i]))
	}
	return nil
}

func (c *controller) warnOfEdits(p *loop.Pass, r *rollout) {
	if r.altered {
		c.deployments.Warn(p, r.Deployment, "ReplicaSetAltered",
			"The template of ReplicaSet %s was changed, probably by an admission webhook. It is used as it is. "+
				"Have the webhook change Deployments or pods instead", r.current.Name)
	}
	check := func(object *metav1.ObjectMeta, keys ...string) {
		for _, key := range keys {
			if _, ok := number(object.Annotations, key); !ok && object.Annotations[key] != "" {
				c.deployments.Warn(p, r.Deployment, "InvalidAnnotation",
					"Ignoring %s on %s, since %.40q is not a usable number", key, object.Name, object.Annotations[key])
			}
		}
	}
	check(&r.ObjectMeta, revisionKey)
	for _, rs := range r.all() {
		check(&rs.ObjectMeta, revisionKey, desiredKey, maxReplicasKey)
	}
}
