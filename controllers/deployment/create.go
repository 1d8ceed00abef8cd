package deployment

import (
	"cmp"
	"fmt"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/conditions"
	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/controllers/internal/refusal"
	"github.com/minikcm/minikcm/controllers/internal/revision"
	"github.com/minikcm/minikcm/loop"
)

// createCurrent creates the ReplicaSet for the present template, and notes the outcome in r for the status.
func (c *controller) createCurrent(p *loop.Pass, r *rollout) error {
	minor, err := c.server.Binary(p)
	if err != nil {
		return err
	}
	hash := revision.ByValue.Hash(&r.Spec.Template, minor, r.Status.CollisionCount)
	lost := c.lostHash(r)
	fresh := r.newSet(cmp.Or(lost, hash))
	// A ReplicaSet whose template admission has changed looks like a hash collision. So would every
	// one after it, without end. After a collision, an annotation therefore says which template it was made for.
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
		if err := c.family.CheckLabels(p, r.Deployment, created); err != nil {
			r.refuse(fresh, err)
			return err
		}
		r.current, r.created = created, true
		c.reportScaling(p, r, created, 0)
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
	progress, _ := conditions.Find(r.Status.Conditions, appsv1.DeploymentProgressing)
	if progress.Reason == reasonCreateError {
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
