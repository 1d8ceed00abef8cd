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
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/controllers/internal/refusal"
	"github.com/minikcm/minikcm/controllers/internal/revision"
	"github.com/minikcm/minikcm/loop"
)

const maxHistoryLength = 2000

// unshared are the annotations that never pass between a Deployment and its ReplicaSets.
var unshared = []string{corev1.LastAppliedConfigAnnotation, revisionKey, historyKey, desiredKey, ceilingKey, rollbackKey, madeForKey}

func (c *controller) createCurrent(p *loop.Pass, r *rollout) error {
	minor, err := c.server.Binary(p)
	if err != nil {
		return err
	}
	hash := revision.ByValue.Hash(&r.Spec.Template, minor, r.Status.CollisionCount)
	lost := c.lostHash(r)
	fresh := r.newSet(cmp.Or(lost, hash))
	// A set that admission altered looks like a collision. So does its successor, and so on for ever, unless that is marked.
	if ptr.Deref(r.Status.CollisionCount, 0) > 0 || lost != "" && lost != hash {
		fresh.Annotations[madeForKey] = digest(&r.Spec.Template)
	}
	if taken, ok := c.sets.Get(r.Namespace, fresh.Name); ok {
		r.collided = r.collidesWith(taken)
		return nil
	}
	fresh.OwnerReferences = []metav1.OwnerReference{c.family.Reference(r.Deployment)}
	created, err := c.sets.Create(p, fresh)
	switch {
	case err == nil:
		if err := c.family.Vet(p, r.Deployment, created); err != nil {
			r.refuse(fresh, err)
			return err
		}
		r.current, r.created = created, true
		c.announce(p, r, created, 0)
	case !loop.Routine(err):
		r.refuse(fresh, err)
		c.deployments.Warn(p, r.Deployment, reasonCreateError, "%s", r.refusal)
	case loop.Postponed(err):
		r.keepRefusal()
	}
	return err
}

func (r *rollout) refuse(fresh *appsv1.ReplicaSet, err error) {
	r.refusal = fmt.Sprintf("Failed to create new replica set %q: %s", fresh.Name, refusal.Describe(err, ""))
}

// keepRefusal lets the refusal in the status stand, if there is one, since this pass has learnt nothing about it.
func (r *rollout) keepRefusal() {
	stored := conditions{list: r.Status.Conditions}
	if progress := stored.get(appsv1.DeploymentProgressing); progress.Reason == reasonCreateError {
		r.refusal = progress.Message
	}
}

// collidesWith is false for the Deployment's own ReplicaSet, which has only just reached the cache and wakes the next pass.
func (r *rollout) collidesWith(taken *appsv1.ReplicaSet) bool {
	return !metav1.IsControlledBy(taken, r.Deployment) || !r.hasTemplate(taken)
}

// lostHash returns the hash on pods of the present template whose ReplicaSet is gone, as after a restore
// from a backup, or "". A ReplicaSet with that hash adopts them. With any other they would run on beside its own for ever.
func (c *controller) lostHash(r *rollout) string {
	selector, err := family.Compile(r.Spec.Selector)
	if err != nil {
		return ""
	}
	counts := map[string]int{}
	for _, candidate := range c.podsByLabel.Select(r.Namespace, selector) {
		if hash := candidate.Labels[hashLabel]; hash != "" && candidate.Active() {
			counts[hash]++
		}
	}
	maps.DeleteFunc(counts, func(hash string, _ int) bool {
		taken, ok := c.sets.Get(r.Namespace, revision.Name(r.Name, hash))
		return ok && r.collidesWith(taken)
	})
	matching := revision.ByValue.Matching(&r.Spec.Template, r.Status.CollisionCount, counts)
	if len(matching) == 0 {
		return ""
	}
	return matching[len(matching)-1]
}

func (r *rollout) newSet(hash string) *appsv1.ReplicaSet {
	template, selector := r.Spec.Template, *r.Spec.Selector
	template.Labels = labels.Merge(template.Labels, labels.Set{hashLabel: hash})
	selector.MatchLabels = labels.Merge(selector.MatchLabels, labels.Set{hashLabel: hash})
	rs := &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: revision.Name(r.Name, hash), Labels: template.Labels},
		Spec:       appsv1.ReplicaSetSpec{Selector: &selector, Template: template},
	}
	r.setSize(rs, r.firstSize())
	r.makeLatest(rs)
	return rs
}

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
	if r.current, err = c.sets.Update(p, r.current, r.makeLatest); err != nil {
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

// expired returns the old ReplicaSets that are beyond the history limit and out of use.
func (r *rollout) expired() []*appsv1.ReplicaSet {
	history := slices.DeleteFunc(slices.Clone(r.old), func(rs *appsv1.ReplicaSet) bool { return loop.Terminating(rs) })
	slices.SortFunc(history, byRevision)
	beyond := history[:max(len(history)-int(ptr.Deref(r.Spec.RevisionHistoryLimit, math.MaxInt32)), 0)]
	return slices.DeleteFunc(beyond, func(rs *appsv1.ReplicaSet) bool { return !idle(rs) })
}

// rollBack serves the annotation that stands for the beta APIs' spec.rollbackTo. Revision 0 is the last but one.
func (c *controller) rollBack(p *loop.Pass, r *rollout, target string) error {
	sets := r.all()
	slices.SortFunc(sets, byRevision)
	i := slices.IndexFunc(sets, func(rs *appsv1.ReplicaSet) bool { return rs.Annotations[revisionKey] == target })
	if target == "0" {
		if i = len(sets) - 1; r.current != nil {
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

func (c *controller) warnOfOddities(p *loop.Pass, r *rollout) {
	if r.altered {
		c.deployments.Warn(p, r.Deployment, "ReplicaSetAltered",
			"The template of ReplicaSet %s was changed, probably by an admission webhook. It is used as it is. "+
				"Have the webhook change Deployments or pods instead", r.current.Name)
	}
	check := func(meta *metav1.ObjectMeta, keys ...string) {
		for _, key := range keys {
			if _, ok := number(meta.Annotations, key); !ok && meta.Annotations[key] != "" {
				c.deployments.Warn(p, r.Deployment, "InvalidAnnotation",
					"Ignoring %s on %s, since %.40q is not a usable number", key, meta.Name, meta.Annotations[key])
			}
		}
	}
	check(&r.ObjectMeta, revisionKey)
	for _, rs := range r.all() {
		check(&rs.ObjectMeta, revisionKey, desiredKey, ceilingKey)
	}
}
