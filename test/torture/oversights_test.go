package torture

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/torture/witness"
)

// An oversight is a change that does not wake upstream's loop. docs/compatibility.md lists each.
// It excuses nothing: upstream is reminded of the object, by a label, and must then come to what minikcm has.
type oversight struct {
	why      string
	when     func(situation) bool
	fields   *regexp.Regexp // One of these must differ.
	kind     string
	resource schema.GroupVersionResource
}

const reminderLabel = "reminded"

var oversights = []oversight{
	{
		why:    "upstream's budget does not notice a change of its pods' owners",
		when:   always,
		fields: regexp.MustCompile(`PodDisruptionBudget \S+ \.status\.(expectedPods|desiredHealthy)`),
		kind:   "PodDisruptionBudget", resource: policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets"),
	},
	{
		why: "upstream's DaemonSet does not recount its nodes when a NoSchedule taint comes to one that has its pod, or goes",
		when: func(s situation) bool {
			return s.took(func(a action) bool { return a.To == node.name || a.Do == pressNode })
		},
		fields: regexp.MustCompile(`DaemonSet \S+ \.status\.desiredNumberScheduled`),
		kind:   "DaemonSet", resource: appsv1.SchemeGroupVersion.WithResource("daemonsets"),
	},
}

// remind labels the objects that upstream may have overlooked, and returns the reasons. A second call for the same moment changes nothing.
func remind(upstream *side, s situation, lines []string, moment time.Time) (reasons []string) {
	patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: "%d"}}}`, reminderLabel, moment.UnixMilli())
	for _, o := range oversights {
		if !slices.ContainsFunc(lines, o.fields.MatchString) || !o.when(s) {
			continue
		}
		reasons = append(reasons, o.why)
		for _, object := range witness.All(s.there, func(object witness.Object) bool { return witness.Kind(object) == o.kind }) {
			_, err := upstream.Dynamic.Resource(o.resource).Namespace(upstream.name).Patch(upstream.t.Context(), object.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
			lab.Must(upstream.t, ignoreNotFound(err))
		}
	}
	return reasons
}
