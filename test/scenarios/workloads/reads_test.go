package workloads

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
)

// Reads. An empty app selects everything in the namespace.

func byApp(app string) metav1.ListOptions {
	if app == "" {
		return metav1.ListOptions{}
	}
	return metav1.ListOptions{LabelSelector: "app=" + app}
}

func (s space) pods(app string) []corev1.Pod {
	return lab.OK(s.c.Client.CoreV1().Pods(s.ns).List(s.Context(), byApp(app)))(s.T).Items
}

func (s space) pod(name string) *corev1.Pod {
	s.Helper()
	return lab.OK(s.c.Client.CoreV1().Pods(s.ns).Get(s.Context(), name, metav1.GetOptions{}))(s.T)
}

func (s space) replicaSets(app string) []appsv1.ReplicaSet {
	return lab.OK(s.c.Client.AppsV1().ReplicaSets(s.ns).List(s.Context(), byApp(app)))(s.T).Items
}

// revisions are in order, oldest first.
func (s space) revisions(app string) []appsv1.ControllerRevision {
	all := lab.OK(s.c.Client.AppsV1().ControllerRevisions(s.ns).List(s.Context(), byApp(app)))(s.T).Items
	slices.SortFunc(all, func(a, b appsv1.ControllerRevision) int { return int(a.Revision - b.Revision) })
	return all
}

func (s space) claims() []corev1.PersistentVolumeClaim {
	return lab.OK(s.c.Client.CoreV1().PersistentVolumeClaims(s.ns).List(s.Context(), byApp("")))(s.T).Items
}

func (s space) jobs(app string) []batchv1.Job {
	return lab.OK(s.c.Client.BatchV1().Jobs(s.ns).List(s.Context(), byApp(app)))(s.T).Items
}

func (s space) deployment(name string) *appsv1.Deployment {
	return lab.OK(s.c.Client.AppsV1().Deployments(s.ns).Get(s.Context(), name, metav1.GetOptions{}))(s.T)
}

func (s space) statefulSet(name string) *appsv1.StatefulSet {
	return lab.OK(s.c.Client.AppsV1().StatefulSets(s.ns).Get(s.Context(), name, metav1.GetOptions{}))(s.T)
}

func (s space) daemonSet(name string) *appsv1.DaemonSet {
	return lab.OK(s.c.Client.AppsV1().DaemonSets(s.ns).Get(s.Context(), name, metav1.GetOptions{}))(s.T)
}

func (s space) job(name string) *batchv1.Job {
	return lab.OK(s.c.Client.BatchV1().Jobs(s.ns).Get(s.Context(), name, metav1.GetOptions{}))(s.T)
}

func (s space) cronJob(name string) *batchv1.CronJob {
	return lab.OK(s.c.Client.BatchV1().CronJobs(s.ns).Get(s.Context(), name, metav1.GetOptions{}))(s.T)
}

// active waits until exactly n of the app's pods have neither ended nor been deleted, and returns them.
func (s space) active(app string, n int) (pods []corev1.Pod) {
	s.Helper()
	s.reaches("the number of active pods of "+app, n, func() any {
		pods = where(s.pods(app), isActive)
		return len(pods)
	})
	return pods
}

func isActive(p corev1.Pod) bool {
	return p.DeletionTimestamp == nil && p.Status.Phase != corev1.PodSucceeded && p.Status.Phase != corev1.PodFailed
}

func isServing(p corev1.Pod) bool { return isActive(p) && lab.PodReady(&p) }

func imageOf(p corev1.Pod) string { return p.Spec.Containers[0].Image }

func runs(image string) func(corev1.Pod) bool {
	return func(p corev1.Pod) bool { return imageOf(p) == image }
}

func indexOf(p corev1.Pod) string { return p.Annotations[batchv1.JobCompletionIndexAnnotation] }

// nodeOf is where a pod runs or, for a daemon pod that is not yet scheduled, where it is meant to.
func nodeOf(p corev1.Pod) string {
	if a := p.Spec.Affinity; p.Spec.NodeName == "" && a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		for _, f := range a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchFields {
			return f.Values[0]
		}
	}
	return p.Spec.NodeName
}

func where[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(v T) bool { return !keep(v) })
}

// words describes each item, sorts the descriptions and joins them with spaces.
func words[T any](all []T, describe func(T) string) string {
	var out []string
	for _, v := range all {
		if w := describe(v); w != "" {
			out = append(out, w)
		}
	}
	slices.Sort(out)
	return strings.Join(out, " ")
}

type object[T any] interface {
	*T
	metav1.Object
}

// names and identities leave out whatever is being deleted.
func names[T any, P object[T]](all []T) string {
	return words(living[T, P](all), func(v T) string { return P(&v).GetName() })
}

func identities[T any, P object[T]](all []T) string {
	return words(living[T, P](all), func(v T) string { return fmt.Sprintf("%s/%.8s", P(&v).GetName(), P(&v).GetUID()) })
}

func living[T any, P object[T]](all []T) []T {
	return where(all, func(v T) bool { return P(&v).GetDeletionTimestamp() == nil })
}

// conditions maps each type in a list of conditions to "Status/Reason".
func conditions(list any) map[string]string {
	var all []metav1.Condition
	data, _ := json.Marshal(list)
	_ = json.Unmarshal(data, &all)
	out := map[string]string{}
	for _, c := range all {
		out[c.Type] = string(c.Status) + "/" + c.Reason
	}
	return out
}
