// Package rules reads the annotations by which a test makes something fail on cue.
//
// A rule applies to the object that carries it or, on a Namespace, to the pods and PVCs in it.
// Tests that have a namespace each therefore do not see each other's rules.
package rules

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Prefix begins the key of each annotation that holds a rule. The rest of the key is the test's own name for it.
const Prefix = "simulate.minikcm.io/"

// An Effect is what a rule brings about.
type Effect string

// docs/simulation.md describes each effect.
const (
	CannotPull      Effect = "CannotPull"
	CrashLoop       Effect = "CrashLoop"
	OOMKill         Effect = "OOMKill"
	Exit            Effect = "Exit"
	NeverReady      Effect = "NeverReady"
	SlowToStop      Effect = "SlowToStop"
	CannotProvision Effect = "CannotProvision"
	Silent          Effect = "Silent"
)

// A Rule is an effect, and a description of what it applies to.
type Rule struct {
	// Name is the key of its annotation.
	Name   string
	Effect Effect
	// ExitCode is that of a container which the rule ends.
	ExitCode int32
	// After is how long a container runs before it ends or, for SlowToStop, after it has been told to stop.
	After time.Duration

	selector         labels.Selector
	image, container string
	index            *int
}

// Rules are in the order in which they are tried. The first that matches counts.
type Rules []Rule

// Of returns the rules in an object's annotations, in the order of their names. It leaves out those that are malformed.
func Of(carrier Carrier, annotations map[string]string) (rules Rules) {
	for _, name := range names(annotations) {
		if rule, err := parse(carrier, name, annotations[name]); err == nil {
			rules = append(rules, rule)
		}
	}
	return rules
}

func names(annotations map[string]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(annotations)), func(key string) bool { return !strings.HasPrefix(key, Prefix) })
}

// ForContainer returns the first rule that has one of the effects on a container of a pod.
func (rules Rules) ForContainer(pod *corev1.Pod, c *corev1.Container, effects ...Effect) (Rule, bool) {
	isInit := slices.ContainsFunc(pod.Spec.InitContainers, func(other corev1.Container) bool { return other.Name == c.Name })
	return rules.first(effects, func(r Rule) bool {
		// An init container often has the image of the main one, and a test that ends the main one does not mean it.
		if isInit && r.container == "" && r.Effect != CannotPull {
			return false
		}
		return r.matches(pod.Labels, indexOf(pod)) && r.matchesImage(c.Image) && (r.container == "" || r.container == c.Name)
	})
}

// ForClaim returns the first rule that keeps a PVC from being provisioned.
func (rules Rules) ForClaim(claim *corev1.PersistentVolumeClaim) (Rule, bool) {
	ordinal := claim.Name[strings.LastIndex(claim.Name, "-")+1:]
	return rules.first([]Effect{CannotProvision}, func(r Rule) bool { return r.matches(claim.Labels, ordinal) })
}

// IsSilent reports whether a rule has silenced a node.
func IsSilent(node *corev1.Node) bool { return len(Of(Node, node.Annotations)) > 0 }

func (rules Rules) first(effects []Effect, matches func(Rule) bool) (Rule, bool) {
	for _, r := range rules {
		if slices.Contains(effects, r.Effect) && matches(r) {
			return r, true
		}
	}
	return Rule{}, false
}

func (r Rule) matches(set labels.Set, index string) bool {
	return r.selector.Matches(set) && (r.index == nil || strconv.Itoa(*r.index) == index)
}

func (r Rule) matchesImage(image string) bool {
	if prefix, open := strings.CutSuffix(r.image, "*"); open {
		return strings.HasPrefix(image, prefix)
	}
	return r.image == "" || r.image == image
}

// indexOf returns a pod's completion index or ordinal, or "".
func indexOf(pod *corev1.Pod) string {
	if index, ok := pod.Annotations[batchv1.JobCompletionIndexAnnotation]; ok {
		return index
	}
	return pod.Labels[appsv1.PodIndexLabel]
}
