package torture

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/minikcm/minikcm/test/torture/witness"
)

// daemonSetPartings are the deliberate differences of DaemonSets.
var daemonSetPartings = []parting{
	{
		why: "upstream's DaemonSet replaces no pod while the pod of one node is refused",
		when: func(s situation) bool {
			return strings.HasPrefix(s.refusing, "create pod") && sole[*appsv1.DaemonSet](s.here) != nil
		},
		fields: regexp.MustCompile(`^(Pod app|DaemonSet|` + followers + `)`),
	},
	{
		why: "upstream takes an earlier DaemonSet's pods for up to date if their template generation is the same",
		when: func(s situation) bool {
			set, revisions := sole[*appsv1.DaemonSet](s.there), witness.All[*appsv1.ControllerRevision](s.there)
			if set == nil || len(revisions) == 0 {
				return false
			}
			const hash = appsv1.DefaultDaemonSetUniqueLabelKey
			newest := slices.MaxFunc(revisions, func(a, b *appsv1.ControllerRevision) int { return cmp.Compare(a.Revision, b.Revision) })
			return len(pods(s.there, func(p *corev1.Pod) bool {
				return p.CreationTimestamp.Before(&set.CreationTimestamp) && p.Labels[hash] != newest.Labels[hash] &&
					p.Labels["pod-template-generation"] == set.Annotations[appsv1.DeprecatedTemplateGeneration]
			})) > 0
		},
		fields: regexp.MustCompile(`^(Pod|DaemonSet|ControllerRevision|` + followers + `)`),
	},
	{
		why: "upstream's DaemonSet updates no node while the deletion of a finished or misplaced pod is refused",
		when: func(s situation) bool {
			here, there := sole[*appsv1.DaemonSet](s.here), sole[*appsv1.DaemonSet](s.there)
			if s.refusing != "delete pod on node a" || here == nil || there == nil {
				return false
			}
			finished := len(pods(s.there, daemonOnA, func(p *corev1.Pod) bool { return !witness.Running(p) })) > 0
			isAhead := here.Status.UpdatedNumberScheduled > there.Status.UpdatedNumberScheduled ||
				len(pods(s.here, living)) != len(pods(s.there, living))
			return isAhead && (finished || there.Status.NumberMisscheduled > 0 || here.Status.NumberMisscheduled > 0)
		},
		fields: regexp.MustCompile(`^(Pod app|DaemonSet \S+ \.status|ControllerRevision |` + followers + `)`),
	},
	{
		why: "upstream cannot name the revision of a DaemonSet whose own name is the longest",
		when: func(s situation) bool {
			set := sole[*appsv1.DaemonSet](s.there)
			return set != nil && len(set.Name) == validation.DNS1123SubdomainMaxLength && set.Status.ObservedGeneration == 0
		},
		fields: regexp.MustCompile(`^(Pod |DaemonSet \S+ \.status|ControllerRevision |` + followers + `)`),
	},
}

func daemonOnA(p *corev1.Pod) bool {
	return strings.HasSuffix(p.Spec.NodeName, "-a") && p.Labels["pod-template-generation"] != ""
}
