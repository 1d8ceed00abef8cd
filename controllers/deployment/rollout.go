package deployment

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/known"
	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/loop"
)

const (
	revisionKey    = "deployment.kubernetes.io/revision"
	historyKey     = "deployment.kubernetes.io/revision-history"
	desiredKey     = "deployment.kubernetes.io/desired-replicas"
	maxReplicasKey = "deployment.kubernetes.io/max-replicas"
	rollbackKey    = "deprecated.deployment.rollback.to"
	// madeForKey holds the digest of the template that a ReplicaSet was made for, whatever admission did to its own.
	madeForKey = "minikcm.io/made-for-template"

	hashLabel = appsv1.DefaultDeploymentUniqueLabelKey
)

// rollout is a Deployment with its ReplicaSets, as one pass knows them.
type rollout struct {
	*appsv1.Deployment
	current *appsv1.ReplicaSet   // It has the present template, and may be nil.
	old     []*appsv1.ReplicaSet // The oldest is first.
	altered bool                 // It is set if admission has changed current's template.

	// countsTerminating is false if the gate for status.terminatingReplicas has been turned off.
	countsTerminating bool

	// These say what became of creating a ReplicaSet in this pass, for the status.
	created, collided bool
	refusal           string
	// stuck is set if a write to a ReplicaSet has failed in this pass.
	stuck bool
}

func newRollout(d *appsv1.Deployment, sets []*appsv1.ReplicaSet) *rollout {
	slices.SortFunc(sets, objects.ByAge)
	r := &rollout{Deployment: d, old: sets}
	template := unhashed(d.Spec.Template)
	i := slices.IndexFunc(sets, func(rs *appsv1.ReplicaSet) bool { return holds(rs, template) })
	if i < 0 {
		want := digest(&d.Spec.Template)
		i = slices.IndexFunc(sets, func(rs *appsv1.ReplicaSet) bool { return rs.Annotations[madeForKey] == want })
		r.altered = i >= 0
	}
	if i >= 0 {
		r.current = sets[i]
		r.old = slices.Delete(sets, i, i+1)
	}
	return r
}

func (r *rollout) hasTemplate(rs *appsv1.ReplicaSet) bool {
	return holds(rs, unhashed(r.Spec.Template))
}

// holds reports whether a ReplicaSet has a template, which must be without the hash label.
func holds(rs *appsv1.ReplicaSet, template *corev1.PodTemplateSpec) bool {
	return equality.Semantic.DeepEqual(template, unhashed(rs.Spec.Template))
}

func unhashed(template corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	template.Labels = maps.Clone(template.Labels)
	delete(template.Labels, hashLabel)
	return &template
}

func digest(template *corev1.PodTemplateSpec) string {
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode(template) // API types always encode.
	return hex.EncodeToString(sum.Sum(nil)[:16])
}

// all returns a fresh slice, with the current ReplicaSet last.
func (r *rollout) all() []*appsv1.ReplicaSet {
	if r.current == nil {
		return slices.Clone(r.old)
	}
	return append(slices.Clone(r.old), r.current)
}

func (r *rollout) active() []*appsv1.ReplicaSet {
	return slices.DeleteFunc(r.all(), func(rs *appsv1.ReplicaSet) bool { return size(rs) == 0 })
}

// replace takes in a ReplicaSet as it has just been written.
func (r *rollout) replace(written *appsv1.ReplicaSet) {
	if i := slices.IndexFunc(r.old, func(rs *appsv1.ReplicaSet) bool { return rs.Name == written.Name }); i >= 0 {
		r.old[i] = written
	} else {
		r.current = written
	}
}

func (r *rollout) halted() bool { return r.Spec.Paused || loop.Terminating(r.Deployment) }

func (r *rollout) replicas() int { return int(ptr.Deref(r.Spec.Replicas, 1)) }

// bounds returns the fewest pods that must stay available, and the most that may be asked for.
func (r *rollout) bounds() (minAvailable, maxTotal int) {
	replicas, rule := r.replicas(), r.Spec.Strategy.RollingUpdate
	if recreates(r.Deployment) || rule == nil || replicas == 0 {
		return replicas, replicas
	}
	surge := surgeOf(ptr.Deref(rule.MaxSurge, intstr.IntOrString{}), replicas)
	unavailable, _ := intstr.GetScaledValueFromIntOrPercent(rule.MaxUnavailable, replicas, false) // The API server has validated it.
	if surge == 0 && unavailable == 0 {
		// A percentage was rounded down to zero, and the rollout could never move.
		unavailable = 1
	}
	return max(replicas-unavailable, 0), min(replicas+surge, math.MaxInt32)
}

// surgeOf is at most MaxInt32. The API server takes a percentage of any length here, which would overflow.
func surgeOf(maxSurge intstr.IntOrString, replicas int) int {
	if maxSurge.Type == intstr.Int {
		return maxSurge.IntValue()
	}
	percent, _ := strconv.ParseFloat(strings.TrimSuffix(maxSurge.StrVal, "%"), 64) // It is infinite if it is too long.
	return int(min(math.Ceil(percent*float64(replicas)/100), math.MaxInt32))
}

// setSize also records the Deployment's size, from which a later pass tells that it has been scaled.
func (r *rollout) setSize(rs *appsv1.ReplicaSet, to int) {
	_, maxTotal := r.bounds()
	if rule := r.Spec.Strategy.RollingUpdate; maxTotal == 0 && rule != nil && rule.MaxSurge != nil {
		maxTotal = int(rule.MaxSurge.IntVal) // Upstream records a fixed surge even when there is nothing to roll.
	}
	rs.Spec.Replicas = new(int32(to)) // It fits, because it is at most maxTotal.
	metav1.SetMetaDataAnnotation(&rs.ObjectMeta, desiredKey, strconv.Itoa(r.replicas()))
	metav1.SetMetaDataAnnotation(&rs.ObjectMeta, maxReplicasKey, strconv.Itoa(maxTotal))
}

func recreates(d *appsv1.Deployment) bool {
	return d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType
}

func checkStrategy(d *appsv1.Deployment) error {
	return known.Check("spec.strategy.type", d.Spec.Strategy.Type, appsv1.RollingUpdateDeploymentStrategyType, appsv1.RecreateDeploymentStrategyType)
}

func size(rs *appsv1.ReplicaSet) int { return int(ptr.Deref(rs.Spec.Replicas, 1)) }

func totalSize(sets []*appsv1.ReplicaSet) (total int) {
	for _, rs := range sets {
		total += size(rs)
	}
	return total
}

// idle reports whether a ReplicaSet is known to want no pods and to have none that are active.
func idle(rs *appsv1.ReplicaSet) bool {
	return size(rs) == 0 && rs.Status.Replicas == 0 && rs.Status.ObservedGeneration >= rs.Generation
}

// number reads an annotation. One that is missing, or is not a number that can be counted on from, gives 0 and false.
func number(annotations map[string]string, key string) (int64, bool) {
	n, err := strconv.ParseInt(annotations[key], 10, 64)
	if err != nil || n < 0 || n == math.MaxInt64 {
		return 0, false
	}
	return n, true
}
