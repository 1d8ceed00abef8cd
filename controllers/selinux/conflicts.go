package selinux

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// A user is a pod with the way in which a kubelet would mount a volume for it.
type user struct {
	pod *labelledPod
	mounting
}

// A mounting has a label only under the policy MountOption. Otherwise the container runtime relabels the files.
type mounting struct {
	label  label
	policy corev1.PodSELinuxChangePolicy
}

func mountingOf(target *labelledPod, m mount, takesLabel bool) mounting {
	if !takesLabel || target.policy == corev1.SELinuxChangePolicyRecursive || len(m.labels) != 1 || m.labels[0] == (label{}) {
		return mounting{policy: corev1.SELinuxChangePolicyRecursive}
	}
	return mounting{m.labels[0], corev1.SELinuxChangePolicyMountOption}
}

// A conflict is one property in which a user differs from another.
type conflict struct {
	property          string
	own, other        user
	value, otherValue string
}

func conflictsBetween(own, other user) (conflicts []conflict) {
	if own.pod.UID == other.pod.UID {
		return nil
	}
	if own.policy != other.policy {
		conflicts = append(conflicts, conflict{"SELinuxChangePolicy", own, other, string(own.policy), string(other.policy)})
	}
	if own.label.conflictsWith(other.label) {
		conflicts = append(conflicts, conflict{"SELinuxLabel", own, other, own.label.String(), other.label.String()})
	}
	return conflicts
}

// firstConflicts returns one conflict for each user and property, and names a pod of the user's own namespace if it can.
// It compares each user with one pod of each mounting and namespace, and not with all of their replicas.
func firstConflicts(users []user) (first []conflict) {
	type sort struct {
		mounting
		namespace string
	}
	seen := sets.New[sort]()
	samples := slices.DeleteFunc(slices.Clone(users), func(u user) bool {
		isRepeat := seen.Has(sort{u.mounting, u.pod.Namespace})
		seen.Insert(sort{u.mounting, u.pod.Namespace})
		return isRepeat
	})
	for _, own := range users {
		best := map[string]conflict{}
		for _, other := range samples {
			for _, found := range conflictsBetween(own, other) {
				if known, isKnown := best[found.property]; !isKnown || !known.withinNamespace() && found.withinNamespace() {
					best[found.property] = found
				}
			}
		}
		first = slices.AppendSeq(first, maps.Values(best))
	}
	return first
}

func (c conflict) withinNamespace() bool { return c.own.pod.Namespace == c.other.pod.Namespace }

// String tells nothing about a pod of another namespace.
func (c conflict) String() string {
	other := "a pod of another namespace"
	if c.withinNamespace() {
		other = fmt.Sprintf("the pod %s, which has %q", c.other.pod.Name, c.otherValue)
	}
	return fmt.Sprintf("The %s %q conflicts with that of %s. They share a volume, and only one of them can run on a node at a time",
		c.property, c.value, other)
}

func byPod(a, b user) int {
	return cmp.Or(cmp.Compare(a.pod.Namespace, b.pod.Namespace), cmp.Compare(a.pod.Name, b.pod.Name))
}
