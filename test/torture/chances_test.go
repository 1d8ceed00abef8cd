package torture

import (
	"regexp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/torture/witness"
)

// chances are the partings in which upstream does not always come to the same state either.
var chances = []parting{
	{
		why: "either manager undoes an edit of its own Endpoints only when something wakes their Service",
		when: func(s situation) bool {
			selecting := witness.All(s.here, func(svc *corev1.Service) bool { return svc.Name == "manual" && svc.Spec.Selector != nil })
			return len(selecting) > 0 && s.took(func(a action) bool { return a.To == "Endpoints" })
		},
		fields: regexp.MustCompile(`^Endpoints manual `),
	},
	{
		why:      "which step of a rollout its Progressing condition names depends on how the changes fell into passes",
		when:     always,
		fields:   regexp.MustCompile(progressReason + `(NewReplicaSetCreated|FoundNewReplicaSet|ReplicaSetUpdated)$`),
		harmless: true,
	},
	{
		why: "a budget that cannot be worked out keeps the figures of the last moment at which it could",
		when: func(s situation) bool {
			return len(witness.All(s.here, func(b *policyv1.PodDisruptionBudget) bool {
				c := meta.FindStatusCondition(b.Status.Conditions, policyv1.DisruptionAllowedCondition)
				return c != nil && c.Reason == policyv1.SyncFailedReason
			})) > 0
		},
		fields: regexp.MustCompile(`^PodDisruptionBudget .*\.(observedGeneration|expectedPods|currentHealthy|desiredHealthy)\b`),
	},
	{
		why:      "a DaemonSet's pod may be deleted just before it is marked for its node's taint, or just after",
		when:     func(s situation) bool { return sole[*appsv1.DaemonSet](s.here) != nil },
		fields:   regexp.MustCompile(`^Pod app\S+ \.status\.conditions\[DisruptionTarget\]\.observedGeneration`),
		harmless: true,
	},
	{
		why: "a DaemonSet may have updated other nodes before it surges onto one whose old pod has to stay",
		when: func(s situation) bool {
			here, there := sole[*appsv1.DaemonSet](s.here), sole[*appsv1.DaemonSet](s.there)
			return s.refusing == "delete pod on node a" && len(pods(s.here, daemonOnA)) == 2 && len(pods(s.there, daemonOnA)) == 2 &&
				here != nil && there != nil && here.Status.UpdatedNumberScheduled < there.Status.UpdatedNumberScheduled
		},
		fields: regexp.MustCompile(`^(Pod app|DaemonSet \S+ \.status|` + followers + `)`),
	},
	{
		why: "a ReplicaSet that is scaled beyond its HPA's bounds may act on that before the HPA undoes it",
		when: func(s situation) bool {
			targeted := func(p *corev1.Pod) bool { return p.Labels["app"] == "target" }
			return sole[*autoscalingv2.HorizontalPodAutoscaler](s.here) != nil && s.played[len(s.played)-1].To == "Target" &&
				len(pods(s.here, targeted, living)) == len(pods(s.there, targeted, living)) &&
				len(pods(s.here, targeted)) != len(pods(s.there, targeted))
		},
		fields: regexp.MustCompile(`^(Pod target-|ReplicaSet target \.status|PodDisruptionBudget|ResourceQuota)`),
	},
	{
		why:    "the managers have picked different ones among pods or nodes that rank the same",
		when:   func(s situation) bool { return s.forked },
		fields: regexp.MustCompile(`^(Pod |Endpoint|(Replica\w+|Deployment|DaemonSet|Job|PodDisruptionBudget|ResourceQuota) \S+ \.status)`),
	},
}

// A step holds the pods of one cluster before some actions and after them.
type step struct{ before, after []*corev1.Pod }

// split returns the living pods that the step has left alive, and those that it has deleted.
func (s step) split() (kept, removed []*corev1.Pod) {
	for _, p := range s.before {
		switch {
		case !living(p):
		case slices.ContainsFunc(s.after, func(later *corev1.Pod) bool { return later.UID == p.UID && living(later) }):
			kept = append(kept, p)
		default:
			removed = append(removed, p)
		}
	}
	return kept, removed
}

// forks reports whether minikcm has made another choice than upstream, and one that upstream could have made as well.
func forks(here, there step) bool { return removesAnEqual(here, there) || surgesElsewhere(here, there) }

func removesAnEqual(here, there step) bool {
	_, removedHere := here.split()
	keptThere, removedThere := there.split()
	onlyHere, onlyThere := unmatched(removedHere, removedThere), unmatched(removedThere, removedHere)
	if len(onlyHere) == 0 || len(onlyHere) != len(onlyThere) {
		return false
	}
	for _, ours := range onlyHere {
		standsIn := func(kept *corev1.Pod) bool {
			return traits(kept) == traits(ours) &&
				slices.ContainsFunc(onlyThere, func(theirs *corev1.Pod) bool { return rankSame(kept, theirs) })
		}
		if !slices.ContainsFunc(keptThere, standsIn) {
			return false
		}
	}
	return true
}

// unmatched returns the pods that have no counterpart among the others.
func unmatched(some, others []*corev1.Pod) (rest []*corev1.Pod) {
	others = slices.Clone(others)
	for _, p := range some {
		if i := slices.IndexFunc(others, func(other *corev1.Pod) bool { return traits(other) == traits(p) }); i >= 0 {
			others = slices.Delete(others, i, i+1)
		} else {
			rest = append(rest, p)
		}
	}
	return rest
}

// rankSame reports whether the owner of two pods has no reason to remove one sooner than the other.
func rankSame(a, b *corev1.Pod) bool {
	owner, other := metav1.GetControllerOf(a), metav1.GetControllerOf(b)
	if owner == nil || other == nil || owner.UID != other.UID || a.Status.Phase != b.Status.Phase || lab.PodReady(a) != lab.PodReady(b) {
		return false
	}
	// Times are stored in whole seconds, so a moment can part two pods in one cluster and not in the other.
	gap := inPlaceSince(a).Sub(inPlaceSince(b)).Abs() - time.Second
	switch owner.Kind {
	case "DaemonSet":
		return lab.PodReady(a)
	case "Job":
		return gap <= 0 && restarts(a) == restarts(b)
	case "ReplicaSet", "ReplicationController": // Ages count as equal up to a factor of two.
		younger := min(time.Since(inPlaceSince(a)), time.Since(inPlaceSince(b)))
		return gap <= younger && restarts(a) == restarts(b) && a.Annotations[corev1.PodDeletionCost] == b.Annotations[corev1.PodDeletionCost]
	default:
		return false
	}
}

// inPlaceSince is when a pod became ready, or else when it was created.
func inPlaceSince(p *corev1.Pod) time.Time {
	for _, c := range p.Status.Conditions {
		if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue {
			return c.LastTransitionTime.Time
		}
	}
	return p.CreationTimestamp.Time
}

// surgesElsewhere reports whether each DaemonSet has put one new pod beside a ready one, and on different nodes.
func surgesElsewhere(here, there step) bool {
	ours, theirs := here.surgedOn(), there.surgedOn()
	return len(ours) == 1 && len(theirs) == 1 && ours[0] != theirs[0]
}

func (s step) surgedOn() (nodes []string) {
	kept, _ := s.split()
	for _, p := range s.after {
		owner := metav1.GetControllerOf(p)
		isNew := !slices.ContainsFunc(s.before, func(old *corev1.Pod) bool { return old.UID == p.UID })
		beside := func(old *corev1.Pod) bool {
			return old.GenerateName == p.GenerateName && old.Spec.NodeName == p.Spec.NodeName && lab.PodReady(old)
		}
		if isNew && owner != nil && owner.Kind == "DaemonSet" && slices.ContainsFunc(kept, beside) {
			nodes = append(nodes, p.Spec.NodeName)
		}
	}
	return nodes
}
