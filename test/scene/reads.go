package scene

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

func byApp(app string) metav1.ListOptions {
	if app == "" {
		return metav1.ListOptions{}
	}
	return metav1.ListOptions{LabelSelector: "app=" + app}
}

// Pods lists the pods labelled with an app. Here and in the other lists, an empty app selects the whole namespace.
func (s Scene) Pods(app string) []corev1.Pod {
	return lab.OK(s.Client.CoreV1().Pods(s.NS).List(s.T.Context(), byApp(app)))(s.T).Items
}

// Pod reads a pod.
func (s Scene) Pod(name string) *corev1.Pod {
	s.T.Helper()
	return lab.OK(s.Client.CoreV1().Pods(s.NS).Get(s.T.Context(), name, metav1.GetOptions{}))(s.T)
}

// ReplicaSets lists an app's ReplicaSets.
func (s Scene) ReplicaSets(app string) []appsv1.ReplicaSet {
	return lab.OK(s.Client.AppsV1().ReplicaSets(s.NS).List(s.T.Context(), byApp(app)))(s.T).Items
}

// Revisions lists an app's ControllerRevisions, oldest first.
func (s Scene) Revisions(app string) []appsv1.ControllerRevision {
	all := lab.OK(s.Client.AppsV1().ControllerRevisions(s.NS).List(s.T.Context(), byApp(app)))(s.T).Items
	slices.SortFunc(all, func(a, b appsv1.ControllerRevision) int { return int(a.Revision - b.Revision) })
	return all
}

// PVCs lists the namespace's PVCs.
func (s Scene) PVCs() []corev1.PersistentVolumeClaim {
	return lab.OK(s.Client.CoreV1().PersistentVolumeClaims(s.NS).List(s.T.Context(), byApp("")))(s.T).Items
}

// Jobs lists an app's Jobs.
func (s Scene) Jobs(app string) []batchv1.Job {
	return lab.OK(s.Client.BatchV1().Jobs(s.NS).List(s.T.Context(), byApp(app)))(s.T).Items
}

// Deployment reads a Deployment.
func (s Scene) Deployment(name string) *appsv1.Deployment {
	return lab.OK(s.Client.AppsV1().Deployments(s.NS).Get(s.T.Context(), name, metav1.GetOptions{}))(s.T)
}

// StatefulSet reads a StatefulSet.
func (s Scene) StatefulSet(name string) *appsv1.StatefulSet {
	return lab.OK(s.Client.AppsV1().StatefulSets(s.NS).Get(s.T.Context(), name, metav1.GetOptions{}))(s.T)
}

// DaemonSet reads a DaemonSet.
func (s Scene) DaemonSet(name string) *appsv1.DaemonSet {
	return lab.OK(s.Client.AppsV1().DaemonSets(s.NS).Get(s.T.Context(), name, metav1.GetOptions{}))(s.T)
}

// Job reads a Job.
func (s Scene) Job(name string) *batchv1.Job {
	return lab.OK(s.Client.BatchV1().Jobs(s.NS).Get(s.T.Context(), name, metav1.GetOptions{}))(s.T)
}

// CronJob reads a CronJob.
func (s Scene) CronJob(name string) *batchv1.CronJob {
	return lab.OK(s.Client.BatchV1().CronJobs(s.NS).Get(s.T.Context(), name, metav1.GetOptions{}))(s.T)
}

// AwaitActive waits until exactly n of the app's pods have neither ended nor been deleted, and returns them.
func (s Scene) AwaitActive(app string, n int) (pods []corev1.Pod) {
	s.T.Helper()
	s.AwaitValue("the number of active pods of "+app, n, func() any {
		pods = Where(s.Pods(app), IsActive)
		return len(pods)
	})
	return pods
}

// IsActive holds for a pod that has neither ended nor been deleted.
func IsActive(p corev1.Pod) bool {
	return p.DeletionTimestamp == nil && p.Status.Phase != corev1.PodSucceeded && p.Status.Phase != corev1.PodFailed
}

// IsServing holds for an active pod that is ready.
func IsServing(p corev1.Pod) bool { return IsActive(p) && lab.PodReady(&p) }

// ImageOf is the image of a pod's first container.
func ImageOf(p corev1.Pod) string { return p.Spec.Containers[0].Image }

// Runs selects the pods of an image.
func Runs(image string) func(corev1.Pod) bool {
	return func(p corev1.Pod) bool { return ImageOf(p) == image }
}

// IndexOf is the completion index of a Job's pod.
func IndexOf(p corev1.Pod) string { return p.Annotations[batchv1.JobCompletionIndexAnnotation] }

// NodeOf is where a pod runs or, for a daemon pod that is not yet scheduled, where it is meant to.
func NodeOf(p corev1.Pod) string {
	if a := p.Spec.Affinity; p.Spec.NodeName == "" && a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		for _, f := range a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchFields {
			return f.Values[0]
		}
	}
	return p.Spec.NodeName
}

// Where returns the items that keep selects.
func Where[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(v T) bool { return !keep(v) })
}

// Words describes each item, sorts the descriptions and joins them with spaces.
func Words[T any](all []T, describe func(T) string) string {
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

// Names names the objects that are not being deleted.
func Names[T any, P object[T]](all []T) string {
	return Words(Living[T, P](all), func(v T) string { return P(&v).GetName() })
}

// Identities is Names with the start of each UID.
func Identities[T any, P object[T]](all []T) string {
	return Words(Living[T, P](all), func(v T) string { return fmt.Sprintf("%s/%.8s", P(&v).GetName(), P(&v).GetUID()) })
}

// Living leaves out the objects that are being deleted.
func Living[T any, P object[T]](all []T) []T {
	return Where(all, func(v T) bool { return P(&v).GetDeletionTimestamp() == nil })
}

// Conditions maps each type in a list of conditions to "Status/Reason".
func Conditions(list any) map[string]string {
	var all []metav1.Condition
	data, _ := json.Marshal(list)
	_ = json.Unmarshal(data, &all)
	out := map[string]string{}
	for _, c := range all {
		out[c.Type] = string(c.Status) + "/" + c.Reason
	}
	return out
}
