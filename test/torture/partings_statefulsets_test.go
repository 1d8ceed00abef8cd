package torture

import (
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/torture/witness"
)

// statefulSetPartings are the deliberate differences of StatefulSets and their PVCs.
var statefulSetPartings = []parting{
	{
		why: "upstream makes a revision again for a StatefulSet that is being deleted",
		when: func(s situation) bool {
			set := sole[*appsv1.StatefulSet](s.there)
			return set != nil && set.DeletionTimestamp != nil
		},
		fields: regexp.MustCompile(`^(ControllerRevision |StatefulSet \S+ \.status\.current(Revision|Replicas))`),
	},
	{
		why: "minikcm does not change the owners of a PVC that is being deleted",
		when: func(s situation) bool {
			return len(witness.All(s.here, func(c *corev1.PersistentVolumeClaim) bool { return c.DeletionTimestamp != nil })) > 0
		},
		fields:   regexp.MustCompile(`^PersistentVolumeClaim (data|logs)-app\S* \.metadata\.ownerReferences`),
		harmless: true,
	},
	{
		why:    "upstream keeps creating a StatefulSet's pod whose name is taken, and each try is charged to the quota",
		when:   func(s situation) bool { return len(pods(s.here, squats)) > 0 },
		fields: regexp.MustCompile(`^ResourceQuota .*\.used\.(count/)?pods:`),
	},
	{
		why: "minikcm applies the retention policy to the claims of a halted StatefulSet",
		when: func(s situation) bool {
			return len(witness.All(s.here, func(set *appsv1.StatefulSet) bool {
				return set.Status.AvailableReplicas != *set.Spec.Replicas || set.Status.Replicas != *set.Spec.Replicas
			})) > 0
		},
		fields: regexp.MustCompile(`^PersistentVolumeClaim (data|logs)-app\S*-\d+ \.metadata\.ownerReferences`),
	},
	{
		why: "upstream gives up a Parallel StatefulSet's later pods at a name that is taken",
		when: func(s situation) bool {
			set := sole[*appsv1.StatefulSet](s.here)
			isPassed := func(squatter *corev1.Pod) bool {
				return len(pods(s.here, func(p *corev1.Pod) bool { return p.Spec.Hostname > squatter.Name && !squats(p) })) > 0
			}
			return set != nil && set.Spec.PodManagementPolicy == appsv1.ParallelPodManagement &&
				slices.ContainsFunc(pods(s.here, squats), isPassed)
		},
		fields: regexp.MustCompile(`^(Pod app-\d|StatefulSet|PersistentVolume|VolumeAttachment|Node|` + followers + `)`),
	},
	{
		why: "upstream gives up a Parallel StatefulSet's later pods at one that is refused",
		when: func(s situation) bool {
			set := sole[*appsv1.StatefulSet](s.here)
			return set != nil && set.Spec.PodManagementPolicy == appsv1.ParallelPodManagement &&
				(s.refusing == "create pod 1" || s.refusing == "create claim 1") && len(pods(s.here, living)) > len(pods(s.there, living))
		},
		fields: regexp.MustCompile(`^((Pod |PersistentVolumeClaim \w+-)app\S*-[2-9] |StatefulSet \S+ \.status|` + followers + `)`),
	},
	{
		why: "upstream does not apply the retention policy to the PVCs behind one whose update is refused",
		when: func(s situation) bool {
			owners := map[int]bool{} // minikcm must have treated all the others alike.
			isOther := func(p *corev1.Pod) bool { return p.Spec.Hostname == p.Name && !strings.HasSuffix(p.Name, "-1") }
			for _, p := range pods(s.here, isOther) {
				for _, c := range witness.All(s.here, func(c *corev1.PersistentVolumeClaim) bool { return c.Name == "data-"+p.Name }) {
					owners[len(c.OwnerReferences)] = true
				}
			}
			return s.refusing == "update claim 1" && len(owners) == 1
		},
		fields: regexp.MustCompile(`^PersistentVolumeClaim (data|logs)-app\S*-[2-9] \.metadata\.ownerReferences`),
	},
	{
		why: "upstream deletes none of a StatefulSet's lower pods while the deletion of one is refused",
		when: func(s situation) bool {
			set := sole[*appsv1.StatefulSet](s.here)
			if s.refusing != "delete pod 1" || set == nil {
				return false
			}
			rule := ptr.Deref(set.Spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
			updatesSeveral := rule.MaxUnavailable != nil && rule.MaxUnavailable.String() != "1"
			dropsFirst := *set.Spec.Replicas == 0 || set.Spec.Ordinals != nil && set.Spec.Ordinals.Start > 0
			firstIsDown := len(pods(s.there, func(p *corev1.Pod) bool { return p.Name == set.Name+"-0" && !lab.PodReady(p) })) > 0
			return updatesSeveral || (dropsFirst || firstIsDown) && set.Spec.PodManagementPolicy == appsv1.ParallelPodManagement
		},
		fields: regexp.MustCompile(`^((Pod |PersistentVolumeClaim \w+-)app\S*-0 |StatefulSet \S+ \.status|` + followers + `)`),
	},
	{
		why: "upstream's StatefulSet halts at an adopted pod that lacks one of its volumes",
		when: func(s situation) bool {
			set := sole[*appsv1.StatefulSet](s.there)
			lacksVolume := func(p *corev1.Pod) bool {
				return metav1.IsControlledBy(p, set) && len(witness.Claims(p)) < len(set.Spec.VolumeClaimTemplates)
			}
			return set != nil && len(pods(s.there, lacksVolume)) > 0
		},
		fields: regexp.MustCompile(`^(Pod app|PersistentVolumeClaim \w+-app|StatefulSet \S+ \.status|ControllerRevision |` +
			followers + `)`),
	},
	{
		why: "upstream writes no status for a StatefulSet whose orphan deletion is held up",
		when: func(s situation) bool {
			set := sole[*appsv1.StatefulSet](s.there)
			return set != nil && s.refusing != "" && slices.Contains(set.Finalizers, metav1.FinalizerOrphanDependents)
		},
		fields: regexp.MustCompile(`^StatefulSet \S+ \.status\.\w*[rR]eplicas`),
	},
	{
		why: "upstream creates the PVCs of a StatefulSet's pod whose name is still taken",
		when: func(s situation) bool {
			set := sole[*appsv1.StatefulSet](s.here)
			holdsName := func(p *corev1.Pod) bool { return p.Spec.Hostname == p.Name && !metav1.IsControlledBy(p, set) }
			claims := func(v view) int { return len(witness.All[*corev1.PersistentVolumeClaim](v)) }
			return set != nil && len(pods(s.here, holdsName)) > 0 && claims(s.here) < claims(s.there)
		},
		fields: regexp.MustCompile(`^(PersistentVolumeClaim \w+-app|ResourceQuota)`),
	},
}

// squats reports whether a pod has left its StatefulSet, and still holds the name.
func squats(p *corev1.Pod) bool { return p.Spec.Hostname != "" && p.Labels["app"] == "stray" }
