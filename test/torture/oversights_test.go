package torture

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/torture/witness"
)

// An oversight is a change that does not wake upstream's loop. docs/compatibility.md lists each.
// It excuses nothing: upstream is reminded of the object, by a label, and must then come to what minikcm has.
type oversight struct {
	why    string
	when   func(situation) bool
	fields *regexp.Regexp // One of these must differ.
	kinds  []schema.GroupVersionKind
}

const reminderLabel = "reminded"

var oversights = []oversight{
	{
		why:    "upstream's budget does not notice a change of its pods' owners",
		when:   always,
		fields: regexp.MustCompile(`PodDisruptionBudget \S+ \.status\.(expectedPods|desiredHealthy)`),
		kinds:  kindsIn(policyv1.SchemeGroupVersion, "PodDisruptionBudget"),
	},
	{
		why: "upstream's DaemonSet does not recount its nodes when a NoSchedule taint comes to one that has its pod, or goes",
		when: func(s situation) bool {
			return s.took(func(a action) bool { return a.To == node.name || a.Do == pressNode })
		},
		fields: regexp.MustCompile(`DaemonSet \S+ \.status\.desiredNumberScheduled`),
		kinds:  kindsIn(appsv1.SchemeGroupVersion, "DaemonSet"),
	},
	{
		why: "upstream's Service does not notice that an unready pod has finished",
		when: func(s situation) bool {
			return len(pods(s.there, func(p *corev1.Pod) bool {
				return p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
			})) > 0
		},
		fields: regexp.MustCompile(`^-\d+ Endpoint\S+ \S+ \S*(\.endpoints|\.notReadyAddresses)\[`),
		kinds:  kindsIn(corev1.SchemeGroupVersion, "Service"),
	},
	{
		why: "upstream's StatefulSet does not notice that another's pod has given up one of its names",
		when: func(s situation) bool {
			return s.took(func(a action) bool { return a.Do == relabelPod || a.To == loosePod.name })
		},
		fields: regexp.MustCompile(`^\+1 Pod \S+-\d+ \.metadata\.name:`),
		kinds:  kindsIn(appsv1.SchemeGroupVersion, "StatefulSet"),
	},
	{
		why:    "upstream's StatefulSet does not notice that a pending pod has lost a PVC",
		when:   func(s situation) bool { return s.took(func(a action) bool { return a.Do == deleteClaim }) },
		fields: regexp.MustCompile(`^\+1 PersistentVolumeClaim (data|logs)-app\S* \.metadata\.name:`),
		kinds:  kindsIn(appsv1.SchemeGroupVersion, "StatefulSet"),
	},
	{
		why: "upstream may wait for minutes before it sends a refused write again",
		when: func(s situation) bool {
			// The webhook knows the loose pod by its image, so another image ends that refusal too.
			return s.lifted || strings.HasSuffix(s.refusing, "loose pod") && len(pods(s.there, of(lab.ImageManual))) == 0
		},
		fields: regexp.MustCompile(`.`),
		kinds: slices.Concat(
			kindsIn(appsv1.SchemeGroupVersion, "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"),
			kindsIn(batchv1.SchemeGroupVersion, "Job"),
			kindsIn(corev1.SchemeGroupVersion, "ReplicationController", "Service"),
		),
	},
}

func kindsIn(api schema.GroupVersion, names ...string) (kinds []schema.GroupVersionKind) {
	for _, name := range names {
		kinds = append(kinds, api.WithKind(name))
	}
	return kinds
}

// remind labels the objects that upstream may have overlooked, and returns the reasons. A second call for the same moment changes nothing.
func remind(upstream *side, s situation, lines []string, moment time.Time) (reasons []string) {
	patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: "%d"}}}`, reminderLabel, moment.UnixMilli())
	for _, o := range oversights {
		if !slices.ContainsFunc(lines, o.fields.MatchString) || !o.when(s) {
			continue
		}
		reasons = append(reasons, o.why)
		for _, kind := range o.kinds {
			resource, _ := meta.UnsafeGuessKindToResource(kind)
			api := upstream.Dynamic.Resource(resource).Namespace(upstream.name)
			for _, object := range witness.All(s.there, func(object witness.Object) bool { return witness.Kind(object) == kind.Kind }) {
				_, err := api.Patch(upstream.t.Context(), object.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
				lab.Must(upstream.t, ignoreNotFound(err))
			}
		}
	}
	return reasons
}
